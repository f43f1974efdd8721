#include "config/arguments.h"

#include "config/spelling.h"
#include "config/value.h"

#include <string.h>

/* The flags that are not keys and take no value. */
static const struct {
    const char *name;
    size_t offset;
} switches[] = {{"help", offsetof(mgs_arguments, help)},
                {"version", offsetof(mgs_arguments, version)},
                {"print_config", offsetof(mgs_arguments, print_config)},
                {"dry_run", offsetof(mgs_arguments, dry_run)},
                {"force", offsetof(mgs_arguments, force)}};

typedef struct parser {
    char *const *next, *const *end;
    const mgs_option *table;
    int rows;
    void *values;             /* which the table describes */
    mgs_arguments *arguments; /* null if there are no flags but the table's */
    const char *const *extra_flags;
    const char *word;     /* the flag in hand, as typed */
    char name[64];        /* its long name, with '_' for '-' */
    const char *attached; /* what followed its '=', or null */
} parser;

static void replace_all(char *text, char from, char to) {
    while ((text = strchr(text, from)))
        *text = to;
}

static const char *long_name(const parser *p, char flag) {
    for (int i = 0; i < p->rows; i++)
        if (p->table[i].flag == flag)
            return p->table[i].key;
    return flag == 'c' ? "config" : flag == 'h' ? "help" : "";
}

static void read_flag(parser *p) {
    const char *word = p->word;
    int length = (int)strcspn(word, "=");
    p->attached = word[length] ? word + length + 1 : NULL;
    if (word[1] == '-')
        snprintf(p->name, sizeof p->name, "%.*s", length - 2, word + 2);
    else
        snprintf(p->name, sizeof p->name, "%s", length == 2 ? long_name(p, word[1]) : "");
    replace_all(p->name, '-', '_');
}

static mgs_code refuse_unknown(const parser *p, mgs_error *error) {
    char flag[sizeof p->name], nearest[sizeof p->name];
    snprintf(flag, sizeof flag, "%.*s", (int)strcspn(p->word, "="), p->word);
    mgs_spelling spelling = {.typed = flag + strspn(flag, "-")};
    for (int i = 0; i < p->rows; i++)
        mgs_spelling_offer(&spelling, p->table[i].key);
    for (int i = 0; p->arguments && i < MGS_COUNT(switches); i++)
        mgs_spelling_offer(&spelling, switches[i].name);
    for (int i = 0; p->extra_flags && p->extra_flags[i]; i++)
        mgs_spelling_offer(&spelling, p->extra_flags[i]);
    if (p->arguments)
        mgs_spelling_offer(&spelling, "config");
    snprintf(nearest, sizeof nearest, "%s", spelling.nearest);
    replace_all(nearest, '_', '-');
    return mgs_error_set(error, MGS_INVALID,
                         "unknown option '%s'; the nearest is '--%s', and --help lists all", flag, nearest);
}

static mgs_code refuse_value(const parser *p, mgs_error *error) {
    if (p->attached)
        return mgs_error_set(error, MGS_INVALID, "%.*s takes no value", (int)strcspn(p->word, "="), p->word);
    return MGS_OK;
}

/* Another long flag is never taken for a value: that would hide a forgotten one. */
static mgs_code take_value(parser *p, const char **value, mgs_error *error) {
    if (!p->attached && (p->next == p->end || strncmp(*p->next, "--", 2) == 0))
        return mgs_error_set(error, MGS_INVALID, "%s needs a value", p->word);
    *value = p->attached ? p->attached : *p->next++;
    return MGS_OK;
}

static mgs_code parse_key(parser *p, mgs_error *error) {
    bool negated = strncmp(p->name, "no_", 3) == 0;
    int row = 0;
    while (row < p->rows && strcmp(p->table[row].key, p->name + (negated ? 3 : 0)) != 0)
        row++;
    const mgs_option *option = &p->table[row];
    if (row == p->rows || (negated && option->type != MGS_OPTION_BOOLEAN))
        return refuse_unknown(p, error);
    const char *value = negated ? "false" : "true";
    bool truth = false;
    bool has_truth = p->attached || (p->next != p->end && mgs_value_parse_boolean(*p->next, &truth));
    if (negated)
        MGS_TRY(refuse_value(p, error));
    else if (option->type != MGS_OPTION_BOOLEAN || has_truth)
        MGS_TRY(take_value(p, &value, error));
    if (p->arguments)
        p->arguments->overrides[row] = value;
    const mgs_code code = mgs_value_set(option, value, p->values, error);
    if (code == MGS_OK || option->type == MGS_OPTION_SWEEP)
        return code;
    return mgs_error_prefix(error, "%.*s", (int)strcspn(p->word, "="), p->word);
}

static mgs_code parse_flag(parser *p, mgs_error *error) {
    mgs_arguments *arguments = p->arguments;
    p->word = *p->next++;
    if (p->word[0] != '-')
        return mgs_error_set(error, MGS_INVALID, "unexpected argument '%s': %s", p->word,
                             arguments ? "files are named by options, such as -c, -A and -b" : "see --help");
    read_flag(p);
    if (!arguments)
        return parse_key(p, error);
    for (int i = 0; p->extra_flags && i < MGS_MAX_EXTRA_FLAGS && p->extra_flags[i]; i++)
        if (strcmp(p->name, p->extra_flags[i]) == 0)
            return take_value(p, &arguments->extra[i], error);
    if (strcmp(p->name, "config") == 0)
        return take_value(p, &arguments->config_path, error);
    for (int i = 0; i < MGS_COUNT(switches); i++)
        if (strcmp(p->name, switches[i].name) == 0) {
            *(bool *)((char *)arguments + switches[i].offset) = true;
            return refuse_value(p, error);
        }
    return parse_key(p, error);
}

mgs_code mgs_arguments_parse(int count, char *const *words, const char *const *extra_flags,
                             mgs_arguments *arguments, mgs_error *error) {
    *arguments = (mgs_arguments){0};
    mgs_config scratch; /* the values are only checked here */
    parser p = {words, words + count, mgs_option_table, mgs_option_count, &scratch, arguments, extra_flags};
    while (p.next != p.end)
        MGS_TRY(parse_flag(&p, error));
    return MGS_OK;
}

mgs_code mgs_options_parse(const mgs_option *table, int rows, int count, char *const *words, void *values,
                           mgs_error *error) {
    for (int i = 0; i < rows; i++)
        if (*table[i].initial)
            MGS_TRY(mgs_value_set(&table[i], table[i].initial, values, error));
    parser p = {words, words + count, table, rows, values};
    while (p.next != p.end)
        MGS_TRY(parse_flag(&p, error));
    return MGS_OK;
}

mgs_code mgs_arguments_apply(const mgs_arguments *arguments, mgs_config *config, mgs_error *error) {
    for (int i = 0; i < mgs_option_count; i++)
        if (arguments->overrides[i])
            MGS_TRY(mgs_value_set(&mgs_option_table[i], arguments->overrides[i], config, error));
    return MGS_OK;
}

/* A configuration file as a layer: settings.c finds a setting, libconfig parses it, value.c checks it. */
#include "config/settings.h"
#include "config/value.h"

#include <libconfig.h>
#include <stdlib.h>
#include <string.h>

/* Numbers are taken as they are written, because libconfig 1.5 wraps those over 32 bits without a word. An
 * array of them becomes a list. */
static void strip_punctuation(char *literal) {
    char *kept = literal;
    for (const char *text = literal; *text; text++)
        if (!strchr("[]()\"L\n", *text))
            *kept++ = *text;
    *kept = '\0';
}

static mgs_code set_parsed(const mgs_option *option, const config_setting_t *parsed, char *literal,
                           mgs_config *config, mgs_error *error) {
    if (config_setting_type(parsed) == CONFIG_TYPE_STRING)
        return mgs_value_set(option, config_setting_get_string(parsed), config, error);
    if (option->type == MGS_OPTION_PATH)
        return mgs_error_set(error, MGS_INVALID, "%s must be a path in double quotes, not %.200s",
                             option->key, literal);
    bool is_list = option->type == MGS_OPTION_CPUS || option->type == MGS_OPTION_DEVICES;
    if (config_setting_is_number(parsed) || is_list)
        strip_punctuation(literal);
    return mgs_value_set(option, literal, config, error);
}

/* Cuts off quotes of a kind that libconfig does not know. */
static char *between(char *text, const char *opening, const char *closing) {
    size_t length = strlen(text), quote = strlen(opening);
    if (length < 2 * quote || strncmp(text, opening, quote) != 0 ||
        strcmp(text + length - quote, closing) != 0)
        return text;
    text[length - quote] = '\0';
    return text + quote;
}

/* Most syntax errors are a word without its quotes; say so only if quotes would cure it. */
static mgs_code explain_syntax(const mgs_option *option, const char *complaint, char *literal,
                               mgs_config *scratch, mgs_error *error) {
    if (strchr(literal, '"'))
        return mgs_error_set(error, MGS_INVALID, "%s in the value of %s: %.200s", complaint, option->key,
                             literal);
    literal = between(between(literal, "'", "'"), "\u201c", "\u201d");
    MGS_TRY(mgs_value_set(option, literal, scratch, error));
    return mgs_error_set(error, MGS_INVALID, "the value needs double quotes: write %s: \"%.200s\"",
                         option->key, literal);
}

/* libconfig 1.5 acts on @include at the start of any line, even within brackets. */
static bool has_directive(const mgs_setting *setting) {
    bool starts_line = false;
    for (int i = 0; i < setting->value_length; i++) {
        const char letter = setting->value[i];
        if (letter == '@' && starts_line)
            return true;
        starts_line = letter == '\n' || (starts_line && (letter == ' ' || letter == '\t'));
    }
    return false;
}

static mgs_code apply_setting(const mgs_option *option, const mgs_setting *setting, mgs_config *config,
                              mgs_error *error) {
    if (has_directive(setting))
        return mgs_error_set(error, MGS_INVALID, "@include is not supported in the value of %s", option->key);
    char *text = NULL;
    if (asprintf(&text, "%s: %.*s", option->key, setting->value_length, setting->value) < 0)
        return mgs_error_memory(error, "the configuration");
    char *literal = text + strlen(option->key) + 2;
    config_t document;
    config_init(&document);
    mgs_code code = MGS_OK;
    if (config_read_string(&document, text) && config_setting_length(config_root_setting(&document)) == 1)
        code = set_parsed(option, config_lookup(&document, option->key), literal, config, error);
    else
        code = explain_syntax(option,
                              config_error_text(&document) ? config_error_text(&document) : "syntax error",
                              literal, config, error);
    config_destroy(&document);
    free(text);
    return code;
}

/* The version comes first, so that a newer file is called that, rather than blamed for its new keys. */
typedef enum file_pass { VERSION_LINE, PLAIN_LINES, SELECTED_LINES } file_pass;

static mgs_code apply_pass(file_pass pass, mgs_setting_cursor *cursor, const mgs_identity *identity,
                           mgs_config *config, mgs_error *error) {
    const mgs_setting *setting = &cursor->setting;
    mgs_config scratch; /* takes the lines that are only checked */
    for (;;) {
        MGS_TRY(mgs_settings_next(cursor, error));
        if (!setting->key[0])
            return MGS_OK;
        if (pass == VERSION_LINE && strcmp(setting->key, "config_version") != 0)
            continue;
        bool selected = false;
        if (setting->selector[0])
            MGS_TRY(mgs_selector_match(setting->selector, identity, &selected, error));
        const mgs_option *option = NULL;
        MGS_TRY(mgs_option_require(setting->key, &option, error));
        if (setting->selector[0] && mgs_option_describes_job(option))
            return mgs_error_set(error, MGS_INVALID,
                                 "%s describes the whole job and cannot differ between ranks: remove '%s'",
                                 option->key, setting->selector);
        bool applies = pass == SELECTED_LINES ? selected : !setting->selector[0];
        MGS_TRY(apply_setting(option, setting, applies ? config : &scratch, error));
    }
}

mgs_code mgs_config_apply_file(mgs_config *config, const char *name, const mgs_bytes *content,
                               const mgs_identity *identity, mgs_error *error) {
    if (content->size == 0)
        return MGS_OK;
    char *text = calloc((size_t)content->size + 1, 1);
    if (!text)
        return mgs_error_memory(error, "the configuration");
    memcpy(text, content->data, (size_t)content->size);
    mgs_setting_cursor cursor;
    mgs_code code = mgs_settings_open(text, content->size, &cursor, error);
    const mgs_setting_cursor start = cursor;
    for (int pass = VERSION_LINE; pass <= SELECTED_LINES && code == MGS_OK; pass++) {
        cursor = start;
        code = apply_pass((file_pass)pass, &cursor, identity, config, error);
    }
    if (code != MGS_OK)
        mgs_error_prefix(error, "%s:%d", name, mgs_settings_line(&cursor));
    free(text);
    return code;
}

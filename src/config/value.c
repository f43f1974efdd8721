#include "config/value.h"

#include "config/list.h"
#include "config/spelling.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A program that links us may have set a locale with a decimal comma, or a dotless i. */
static locale_t enter_c_locale(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

static int find_word(const char *const *words, const char *text) {
    locale_t previous = enter_c_locale();
    int index = 0;
    while (words[index] && strcasecmp(words[index], text) != 0)
        index++;
    leave_c_locale(previous);
    return words[index] ? index : -1;
}

static bool may_be_auto(const mgs_option *option) {
    return option->type != MGS_OPTION_CHOICE && strcmp(option->initial, "auto") == 0;
}

static bool says_auto(const mgs_option *option, const char *text) {
    return may_be_auto(option) && find_word((const char *const[]){"auto", NULL}, text) == 0;
}

bool mgs_value_parse_boolean(const char *text, bool *truth) {
    int index =
        find_word((const char *const[]){"false", "true", "no", "yes", "off", "on", "0", "1", NULL}, text);
    if (index >= 0)
        *truth = index % 2;
    return index >= 0;
}

/* The bytes in a unit such as "M", "MB" or "MiB"; 0 if it is none. */
static int64_t unit_bytes(const char *unit) {
    static const char *const units[] = {"",    "B", "bytes", "K",   "KB", "KiB", "M",   "MB",
                                        "MiB", "G", "GB",    "GiB", "T",  "TB",  "TiB", NULL};
    int index = find_word(units, unit + strspn(unit, " "));
    return index < 0 ? 0 : (int64_t)1 << (10 * (index / 3));
}

/* A long double holds every int64_t, so "5000000000" and "5e9" take one path. */
static bool parse_integer(const mgs_option *option, const char *text, int64_t *integer) {
    char *end = NULL;
    locale_t previous = enter_c_locale();
    long double number = strtold(text, &end);
    leave_c_locale(previous);
    if (end == text || (*end && option->type != MGS_OPTION_BYTES))
        return false;
    int64_t unit = unit_bytes(end);
    if (unit != 1)
        number = floorl(number * (long double)unit);
    if (!unit || number != floorl(number) || number < option->low || number > option->high ||
        number >= 0x1p63L)
        return false;
    *integer = (int64_t)number;
    return true;
}

static bool parse_real(const mgs_option *option, const char *text, double *real) {
    char *end = NULL;
    locale_t previous = enter_c_locale();
    double number = strtod(text, &end);
    leave_c_locale(previous);
    bool in_range = isfinite(number) && number >= option->low && number <= option->high;
    if (end == text || *end || !(in_range || (number == MGS_UNSET && may_be_auto(option))))
        return false;
    *real = number;
    return true;
}

static bool store_text(const mgs_option *option, const char *text, char *field) {
    if (strlen(text) >= option->size)
        return false;
    strncpy(field, text, option->size); /* it pads with NULs, so equal configurations have equal bytes */
    return true;
}

static bool store(const mgs_option *option, const char *text, void *field) {
    switch (option->type) {
    case MGS_OPTION_BOOLEAN:
        return mgs_value_parse_boolean(text, field);
    case MGS_OPTION_INTEGER:
    case MGS_OPTION_BYTES:
        if (!says_auto(option, text))
            return parse_integer(option, text, field);
        *(int64_t *)field = MGS_UNSET;
        return true;
    case MGS_OPTION_REAL:
        return parse_real(option, says_auto(option, text) ? "-1" : text, field);
    case MGS_OPTION_CHOICE: {
        int index = find_word(option->choices, text);
        if (index >= 0)
            memcpy(field, &index, sizeof index);
        return index >= 0;
    }
    case MGS_OPTION_PATH:
        return store_text(option, text, field);
    case MGS_OPTION_CPUS:
        return mgs_list_is_valid(text, MGS_MAX_CPUS - 1, false) && store_text(option, text, field);
    case MGS_OPTION_DEVICES:
        return mgs_list_is_valid(text, INT_MAX, true) && store_text(option, text, field);
    case MGS_OPTION_SWEEP:
        break;
    }
    return false;
}

mgs_code mgs_value_set(const mgs_option *option, const char *text, void *values, mgs_error *error) {
    void *field = (char *)values + option->offset;
    if (option->type == MGS_OPTION_SWEEP)
        return option->read_sweep(option, text, field, error);
    if (store(option, text, field))
        return MGS_OK;
    if (strcmp(option->key, "config_version") == 0 && strtol(text, NULL, 10) > MGS_CONFIG_VERSION)
        return mgs_error_set(error, MGS_INVALID,
                             "config_version %.20s needs a newer mgsolve; this one reads up to version %d",
                             text, MGS_CONFIG_VERSION);
    if (option->size > sizeof(int64_t) && strlen(text) >= option->size)
        return mgs_error_set(error, MGS_INVALID, "%s is longer than the limit of %zu bytes", option->key,
                             option->size - 1);
    char phrase[MGS_PHRASE_BYTES];
    mgs_value_describe(option, phrase);
    if (option->type != MGS_OPTION_CHOICE)
        return mgs_error_set(error, MGS_INVALID, "%s must be %s, not '%.200s'", option->key, phrase, text);
    mgs_spelling spelling = {.typed = text};
    for (const char *const *choice = option->choices; *choice; choice++)
        mgs_spelling_offer(&spelling, *choice);
    return mgs_error_set(error, MGS_INVALID, "%s must be %s, not '%.200s'; the nearest is \"%s\"",
                         option->key, phrase, text, spelling.nearest);
}

mgs_config_value mgs_value_get(const mgs_option *option, const mgs_config *config) {
    const void *field = (const char *)config + option->offset;
    mgs_config_value value = {.type = MGS_VALUE_TEXT, .text = "auto"};
    switch (option->type) {
    case MGS_OPTION_BOOLEAN:
        return (mgs_config_value){.type = MGS_VALUE_BOOLEAN, .boolean = *(const bool *)field};
    case MGS_OPTION_INTEGER:
    case MGS_OPTION_BYTES:
        if (*(const int64_t *)field != MGS_UNSET)
            value = (mgs_config_value){.type = MGS_VALUE_INTEGER, .integer = *(const int64_t *)field};
        break;
    case MGS_OPTION_REAL:
        if (*(const double *)field != MGS_UNSET)
            value = (mgs_config_value){.type = MGS_VALUE_REAL, .real = *(const double *)field};
        break;
    case MGS_OPTION_CHOICE:
        value.text = option->choices[*(const int *)field];
        break;
    case MGS_OPTION_PATH:
    case MGS_OPTION_CPUS:
    case MGS_OPTION_DEVICES:
        value.text = field;
        break;
    case MGS_OPTION_SWEEP:
        break;
    }
    return value;
}

void mgs_value_format_real(double real, char text[MGS_PHRASE_BYTES]) {
    locale_t previous = enter_c_locale();
    snprintf(text, MGS_PHRASE_BYTES, "%.15g", real);
    if (strtod(text, NULL) != real)
        snprintf(text, MGS_PHRASE_BYTES, "%.17g", real);
    leave_c_locale(previous);
}

static void append(char phrase[MGS_PHRASE_BYTES], const char *joint, const char *words) {
    size_t used = strlen(phrase);
    snprintf(phrase + used, MGS_PHRASE_BYTES - used, "%s%s", joint, words);
}

static void describe_range(const mgs_option *option, const char *kind, char phrase[MGS_PHRASE_BYTES]) {
    char low[MGS_PHRASE_BYTES], high[MGS_PHRASE_BYTES];
    mgs_value_format_real(option->low, low);
    mgs_value_format_real(option->high, high);
    if (option->low == option->high) {
        append(phrase, "", low);
        return;
    }
    append(phrase, kind, low);
    if (isinf(option->high))
        append(phrase, " ", "up");
    else
        append(phrase, " to ", high);
}

void mgs_value_describe(const mgs_option *option, char phrase[MGS_PHRASE_BYTES]) {
    static const char *const kinds[] = {
        [MGS_OPTION_BOOLEAN] = "true or false",
        [MGS_OPTION_INTEGER] = "a whole number from ",
        [MGS_OPTION_BYTES] = "a size in bytes such as \"16M\" (K, M, G, T)",
        [MGS_OPTION_REAL] = "a number from ",
        [MGS_OPTION_PATH] = "a path",
        [MGS_OPTION_CPUS] = "a list of CPU numbers such as \"0-3,8\"",
        [MGS_OPTION_DEVICES] = "a list of ordinals or UUID prefixes such as \"2,0-1\" or \"GPU-5f3a\"",
        [MGS_OPTION_SWEEP] = "a list"};
    phrase[0] = '\0';
    if (option->type == MGS_OPTION_CHOICE) {
        append(phrase, "", option->choices[0]);
        for (const char *const *choice = option->choices + 1; *choice; choice++)
            append(phrase, choice[1] ? ", " : " or ", *choice);
    } else if (option->type == MGS_OPTION_INTEGER || option->type == MGS_OPTION_REAL) {
        describe_range(option, kinds[option->type], phrase);
    } else {
        append(phrase, "", kinds[option->type]);
    }
    if (may_be_auto(option))
        append(phrase, ", or ", "auto");
}

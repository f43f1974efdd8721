/* The option table and a configuration's values, in words. */
#include "config/value.h"

#include <inttypes.h>
#include <string.h>

enum { HELP_INDENT = 26, HELP_WIDTH = 100 };

static bool opens_group(const mgs_option *table, int row) {
    return row == 0 || strcmp(table[row].group, table[row - 1].group) != 0;
}

static void write_quoted(const char *text, FILE *stream) {
    fputc('"', stream);
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte == '"' || *byte == '\\')
            fprintf(stream, "\\%c", *byte);
        else if (*byte < ' ' || *byte == 0x7f)
            fprintf(stream, "\\x%02X", *byte);
        else
            fputc(*byte, stream);
    }
    fputc('"', stream);
}

static void write_value(const mgs_config_value *value, FILE *stream) {
    char real[MGS_PHRASE_BYTES];
    switch (value->type) {
    case MGS_VALUE_TEXT:
        write_quoted(value->text, stream);
        break;
    case MGS_VALUE_INTEGER: /* other readers of libconfig files need the L */
        fprintf(stream, "%" PRId64 "%s", value->integer, value->integer > INT32_MAX ? "L" : "");
        break;
    case MGS_VALUE_REAL:
        mgs_value_format_real(value->real, real);
        fprintf(stream, "%s%s", real, strpbrk(real, ".e") ? "" : ".0");
        break;
    case MGS_VALUE_BOOLEAN:
        fputs(value->boolean ? "true" : "false", stream);
        break;
    }
}

void mgs_config_write(const mgs_config *config, FILE *stream) {
    for (int i = 0; i < mgs_option_count; i++) {
        if (opens_group(mgs_option_table, i))
            fprintf(stream, "%s# %s\n", i ? "\n" : "", mgs_option_table[i].group);
        mgs_config_value value = mgs_value_get(&mgs_option_table[i], config);
        fprintf(stream, "%s: ", mgs_option_table[i].key);
        write_value(&value, stream);
        fputc('\n', stream);
    }
}

/* Returns the columns written. */
static int write_flags(const mgs_option *option, FILE *stream) {
    static const char *const placeholders[] = {
        [MGS_OPTION_BOOLEAN] = "",   [MGS_OPTION_INTEGER] = " N",    [MGS_OPTION_BYTES] = " SIZE",
        [MGS_OPTION_REAL] = " X",    [MGS_OPTION_CHOICE] = " WORD",  [MGS_OPTION_PATH] = " PATH",
        [MGS_OPTION_CPUS] = " LIST", [MGS_OPTION_DEVICES] = " LIST", [MGS_OPTION_SWEEP] = " LIST"};
    int columns = option->flag ? fprintf(stream, "  -%c, --", option->flag) : fprintf(stream, "  --");
    if (option->type == MGS_OPTION_BOOLEAN)
        columns += fprintf(stream, "[no-]");
    for (const char *letter = option->key; *letter; letter++, columns++)
        fputc(*letter == '_' ? '-' : *letter, stream);
    return columns + fprintf(stream, "%s", placeholders[option->type]);
}

static void write_wrapped(const char *text, int column, FILE *stream) {
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > HELP_WIDTH) {
            fputc('\n', stream);
            column = 0;
        }
        column += fprintf(stream, "%*s%.*s", (int)mgs_max(HELP_INDENT - column, 1), "", length, text);
        text += length + (text[length] == ' ');
    }
    fputc('\n', stream);
}

void mgs_options_write_help(const mgs_option *table, int rows, FILE *stream) {
    for (int i = 0; i < rows; i++) {
        const mgs_option *option = &table[i];
        if (opens_group(table, i))
            fprintf(stream, "\n%s:\n", option->group);
        char takes[MGS_PHRASE_BYTES], text[4 * MGS_PHRASE_BYTES];
        mgs_value_describe(option, takes);
        if (option->type == MGS_OPTION_PATH && !*option->initial)
            snprintf(text, sizeof text, "%s", option->help);
        else
            snprintf(text, sizeof text, "%s (%s%s%s)", option->help, takes,
                     *option->initial ? "; default " : "", option->initial);
        write_wrapped(text, write_flags(option, stream), stream);
    }
}

void mgs_config_write_reference(FILE *stream) {
    for (int i = 0; i < mgs_option_count; i++) {
        const mgs_option *option = &mgs_option_table[i];
        if (opens_group(mgs_option_table, i))
            fprintf(stream,
                    "\n### %s\n\n| Key | Takes | Default | Per rank | Meaning |\n|---|---|---|---|---|\n",
                    option->group);
        char takes[MGS_PHRASE_BYTES];
        mgs_value_describe(option, takes);
        fprintf(stream, "| `%s`", option->key);
        if (option->flag)
            fprintf(stream, " (`-%c`)", option->flag);
        fprintf(stream, " | %s | %s | %s | ", takes, option->initial,
                mgs_option_describes_job(option) ? "" : "yes");
        for (const char *letter = option->help; *letter; letter++)
            fprintf(stream, "%s%c", *letter == '|' ? "\\" : "", *letter); /* a bare bar would end the cell */
        fputs(" |\n", stream);
    }
}

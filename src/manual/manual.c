/* Run by the build: copies a template, and fills in each @MARK@ from the option table. */
#include "config/value.h"

#include <mgsolve/version.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_TEMPLATE = 1 << 20 };

/* `dash` stands for each underscore and hyphen. */
static void write_flag(const char *prefix, const char *key, const char *dash, FILE *stream) {
    const char *const parts[] = {"--", prefix, key};
    for (int i = 0; i < MGS_COUNT(parts); i++)
        for (const char *letter = parts[i]; *letter; letter++)
            if (*letter == '_' || *letter == '-')
                fputs(dash, stream);
            else
                fputc(*letter, stream);
}

static void write_version(FILE *stream) {
    fputs(MGSOLVE_VERSION, stream);
}

static void write_man_keys(FILE *stream) {
    for (const mgs_option *option = mgs_option_table; option < mgs_option_table + mgs_option_count;
         option++) {
        if (option == mgs_option_table || strcmp(option->group, option[-1].group) != 0)
            fprintf(stream, ".SS %s\n", option->group);
        fputs(".TP\n\\fB", stream);
        if (option->flag)
            fprintf(stream, "\\-%c\\fR, \\fB", option->flag);
        const bool boolean = option->type == MGS_OPTION_BOOLEAN;
        write_flag(boolean ? "[no-]" : "", option->key, "\\-", stream);
        char takes[MGS_PHRASE_BYTES];
        mgs_value_describe(option, takes);
        fprintf(stream, "\\fR%s\n\\&%s.\nTakes %s%s%s.\n", boolean ? "" : " \\fIVALUE\\fR", option->help,
                takes, *option->initial ? "; the default is " : "", option->initial);
    }
}

static void write_flags(FILE *stream) {
    for (const mgs_option *option = mgs_option_table; option < mgs_option_table + mgs_option_count;
         option++) {
        fputs("\n        ", stream);
        write_flag("", option->key, "-", stream);
        if (option->type == MGS_OPTION_BOOLEAN) {
            fputc(' ', stream);
            write_flag("no-", option->key, "-", stream);
        }
    }
}

/* An arm of bash's `case` for each flag that takes a value other than a path. */
static void write_cases(FILE *stream) {
    for (const mgs_option *option = mgs_option_table; option < mgs_option_table + mgs_option_count;
         option++) {
        if (option->type == MGS_OPTION_BOOLEAN || option->type == MGS_OPTION_PATH)
            continue;
        fputs("\n    ", stream);
        write_flag("", option->key, "-", stream);
        fputs(") words='", stream);
        for (int i = 0; option->choices && option->choices[i]; i++)
            fprintf(stream, "%s%s", i ? " " : "", option->choices[i]);
        fputs("' ;;", stream);
    }
}

static void fill_in(const char *text, FILE *stream) {
    static const struct {
        const char *mark;
        void (*write)(FILE *stream);
    } marks[] = {{"@VERSION@", write_version},
                 {"@KEYS@", write_man_keys},
                 {"@FLAGS@", write_flags},
                 {"@CASES@", write_cases}};
    while (*text) {
        int i = 0;
        while (i < MGS_COUNT(marks) && strncmp(text, marks[i].mark, strlen(marks[i].mark)) != 0)
            i++;
        if (i == MGS_COUNT(marks)) {
            fputc(*text++, stream);
        } else {
            marks[i].write(stream);
            text += strlen(marks[i].mark);
        }
    }
}

static mgs_code generate(const char *from, const char *to, mgs_error *error) {
    mgs_bytes text = {0};
    MGS_TRY(mgs_file_load(from, LARGEST_TEMPLATE, &text, error));
    char *filled = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&filled, &bytes);
    if (stream)
        fill_in(text.data, stream);
    const mgs_code code = stream && fclose(stream) == 0 ? mgs_file_save(to, filled, (int64_t)bytes, error)
                                                        : mgs_error_memory(error, to);
    free(filled);
    free(text.data);
    return code;
}

int main(int argc, char **argv) {
    mgs_error error;
    const mgs_code code = argc == 3 ? generate(argv[1], argv[2], &error)
                                    : mgs_error_set(&error, MGS_INVALID, "usage: mgs_manual TEMPLATE OUTPUT");
    if (code != MGS_OK)
        fprintf(stderr, "%s\n", error.message);
    return (int)code;
}

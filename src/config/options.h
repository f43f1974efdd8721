/* The option table. A new key is a row in options.c and a field in config.h. The benchmark describes its own
 * flags by a table of the same kind. */
#ifndef MGS_CONFIG_OPTIONS_H
#define MGS_CONFIG_OPTIONS_H

#include "config/config.h"

#include <stddef.h>
#include <stdio.h>

typedef enum mgs_option_type {
    MGS_OPTION_BOOLEAN,
    MGS_OPTION_INTEGER,
    MGS_OPTION_BYTES, /* an integer that may end in K, M, G or T */
    MGS_OPTION_REAL,
    MGS_OPTION_CHOICE, /* an enum, numbered as `choices` */
    MGS_OPTION_PATH,
    MGS_OPTION_CPUS,
    MGS_OPTION_DEVICES,
    MGS_OPTION_SWEEP /* a list of values, which `read_sweep` stores and names in its errors */
} mgs_option_type;

typedef struct mgs_option {
    const char *key;
    size_t offset, size; /* of its field in mgs_config, or in the struct of its own table */
    mgs_option_type type;
    double low, high;           /* of a number; INFINITY leaves the limit to the field's type */
    const char *const *choices; /* null-terminated */
    const char *initial;        /* the default as text; a number whose default is "auto" may be MGS_UNSET */
    const char *group, *help;
    char flag; /* its short form on the command line, or 0 */
    mgs_code (*read_sweep)(const struct mgs_option *option, const char *text, void *field, mgs_error *error);
} mgs_option;

/* Fills the zeroed `values` from a table's defaults, and then from a command line that has no other flags. */
mgs_code mgs_options_parse(const mgs_option *table, int rows, int count, char *const *words, void *values,
                           mgs_error *error);

/* These write the part of --help that lists a table, a configuration file that reads back to the same values,
 * and the tables of docs/configuration.md. The caller checks the stream for errors. */
void mgs_options_write_help(const mgs_option *table, int rows, FILE *stream);
void mgs_config_write(const mgs_config *config, FILE *stream);
void mgs_config_write_reference(FILE *stream);

extern const mgs_option mgs_option_table[];
extern const int mgs_option_count;

/* Null if there is no such key. */
const mgs_option *mgs_option_find(const char *key);

/* Like mgs_option_find, with an error that offers the nearest key. */
mgs_code mgs_option_require(const char *key, const mgs_option **option, mgs_error *error);

static inline bool mgs_option_describes_job(const mgs_option *option) {
    return option->offset - offsetof(mgs_config, job) < sizeof(mgs_job_options);
}

#endif

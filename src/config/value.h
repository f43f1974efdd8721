/* One key's value, to and from text. Every layer sets values through here. */
#ifndef MGS_CONFIG_VALUE_H
#define MGS_CONFIG_VALUE_H

#include "config/options.h"

enum { MGS_PHRASE_BYTES = 128 };

typedef enum mgs_value_type {
    MGS_VALUE_TEXT,
    MGS_VALUE_INTEGER,
    MGS_VALUE_REAL,
    MGS_VALUE_BOOLEAN
} mgs_value_type;

/* The member that `type` names is set. A key left to choose itself is the text "auto"; reals are finite. */
typedef struct mgs_config_value {
    mgs_value_type type;
    const char *text; /* lives as long as the configuration */
    int64_t integer;
    double real;
    bool boolean;
} mgs_config_value;

/* `values` is the struct of the option's table. On failure it is as it was, and the error names the key and
 * what it takes. */
mgs_code mgs_value_set(const mgs_option *option, const char *text, void *values, mgs_error *error);

mgs_config_value mgs_value_get(const mgs_option *option, const mgs_config *config);

/* What the key takes, such as "a whole number from 1 to 32, or auto". */
void mgs_value_describe(const mgs_option *option, char phrase[MGS_PHRASE_BYTES]);

/* Text that reads back to the same bits. */
void mgs_value_format_real(double real, char text[MGS_PHRASE_BYTES]);

/* False if `text` is no word for true or false. */
bool mgs_value_parse_boolean(const char *text, bool *truth);

#endif

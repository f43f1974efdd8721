/* Cuts a configuration file into its settings. libconfig takes no selectors and no repeated keys, and has
 * traps in comments and @include, so it is given one setting at a time and nothing else. */
#ifndef MGS_CONFIG_SETTINGS_H
#define MGS_CONFIG_SETTINGS_H

#include "config/config.h"

typedef struct mgs_setting {
    char selector[256]; /* empty on a plain line */
    char key[64];       /* empty at the end of the file */
    const char *value;  /* as written, within the cursor's text */
    int value_length;
} mgs_setting;

/* It may be copied to read the file again. */
typedef struct mgs_setting_cursor {
    const char *text;
    const char *next;
    const char *mark; /* the setting last read, or the place of an error */
    mgs_setting setting;
} mgs_setting_cursor;

/* Blanks the comments in `text`, which has a NUL after its `size` bytes and must outlive the cursor. */
mgs_code mgs_settings_open(char *text, int64_t size, mgs_setting_cursor *cursor, mgs_error *error);

mgs_code mgs_settings_next(mgs_setting_cursor *cursor, mgs_error *error);

/* The line of `mark`, counted from 1. */
int mgs_settings_line(const mgs_setting_cursor *cursor);

/* Whether a selector, which starts with '!', names this rank. A malformed one is an error on every rank. */
mgs_code mgs_selector_match(const char *selector, const mgs_identity *identity, bool *matches,
                            mgs_error *error);

#endif

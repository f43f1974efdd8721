/* Errors travel as a code and one message. Nothing below src/job prints or exits. */
#ifndef MGS_BASE_ERROR_H
#define MGS_BASE_ERROR_H

/* The values are the program's exit statuses. */
typedef enum mgs_code {
    MGS_OK = 0,
    MGS_INVALID = 2, /* the user can cure it by changing options or input */
    MGS_FAILED = 3,  /* the machine let us down: memory, disk, GPU or network */
    MGS_STOPPED = 4  /* on request, with nothing wrong */
} mgs_code;

typedef struct mgs_error {
    mgs_code code;
    char message[4096];
} mgs_error;

#define MGS_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Use through mgs_error_set and mgs_error_errno. A nonzero `system_error` appends its text. */
void mgs_error_format(mgs_error *error, mgs_code code, int system_error, const char *format, ...)
    MGS_PRINTF(4);

/* Fill in `error` and evaluate to `code`. They are macros so that analysers see the value. */
#define mgs_error_set(error, code, ...) (mgs_error_format(error, code, 0, __VA_ARGS__), (code))
#define mgs_error_errno(error, code, system_error, ...)                                                      \
    (mgs_error_format(error, code, system_error, __VA_ARGS__), (code))
#define mgs_error_memory(error, what) mgs_error_set(error, MGS_FAILED, "out of memory for %s", what)

/* Puts "CONTEXT: " in front of the message and returns the error's code. */
mgs_code mgs_error_prefix(mgs_error *error, const char *format, ...) MGS_PRINTF(2);

#define MGS_TRY(call)                                                                                        \
    do {                                                                                                     \
        mgs_code tried = (call);                                                                             \
        if (tried != MGS_OK)                                                                                 \
            return tried;                                                                                    \
    } while (0)

#endif

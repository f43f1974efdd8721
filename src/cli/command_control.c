/* The clients that take no job options: jobs, cancel and stop. */
#include "cli/commands.h"

#include "job/console.h"
#include "service/job_file.h"
#include "service/spool.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_NAP_SECONDS 0.1

typedef struct client {
    const char *synopsis, *about;
    int words;
    mgs_code (*run)(const mgs_spool *spool, char **words, const mgs_console *console, mgs_error *error);
} client;

static void show_job(const mgs_spool *spool, int64_t id, const mgs_console *console) {
    mgs_job_state state;
    mgs_error ignored;
    if (mgs_spool_inquire(spool, id, &state, &ignored) != MGS_OK)
        return; /* its folder is being removed */
    char status[16] = "-", options[1024] = "";
    if (mgs_job_has_ended(&state))
        snprintf(status, sizeof status, "%d", state.status);
    mgs_bytes bytes = {0};
    mgs_job_file file;
    if (mgs_spool_load_job_file(spool, id, &bytes, &ignored) == MGS_OK &&
        mgs_job_file_parse(&bytes, &file, &ignored) == MGS_OK)
        for (int i = 0; i < file.flag_count; i++)
            snprintf(options + strlen(options), sizeof options - strlen(options), " %s", file.flags[i]);
    free(bytes.data);
    mgs_console_print(console, 0, "%-6" PRId64 " %-12s %-4s%s", id, mgs_job_phase_name(state.phase), status,
                      options);
}

static mgs_code list_jobs(const mgs_spool *spool, char **words, const mgs_console *console,
                          mgs_error *error) {
    (void)words;
    int64_t *ids = NULL, count = 0;
    MGS_TRY(mgs_spool_list(spool, &ids, &count, error));
    mgs_console_print(console, 0, "id     state        exit options");
    for (int64_t i = 0; i < count; i++)
        show_job(spool, ids[i], console);
    free(ids);
    if (!mgs_spool_is_served(spool))
        fputs("mgsolve: no service is running\n", stderr);
    return MGS_OK;
}

static mgs_code cancel(const mgs_spool *spool, char **words, const mgs_console *console, mgs_error *error) {
    const int64_t id = mgs_folder_number(words[1]);
    if (!id)
        return mgs_error_set(error, MGS_INVALID, "'%s' is not a job's id; mgsolve jobs lists them", words[1]);
    mgs_job_state state;
    MGS_TRY(mgs_spool_inquire(spool, id, &state, error));
    if (!mgs_job_has_ended(&state))
        MGS_TRY(mgs_spool_ask_to_cancel(spool, id, error));
    for (const double start = mgs_clock_now(); !mgs_job_has_ended(&state);) {
        mgs_backoff_sleep(start, LONGEST_NAP_SECONDS);
        MGS_TRY(mgs_spool_inquire(spool, id, &state, error));
    }
    if (state.phase != MGS_PHASE_CANCELLED)
        return mgs_error_set(error, MGS_INVALID, "job %" PRId64 " has already ended (%s, exit status %d)", id,
                             mgs_job_phase_name(state.phase), state.status);
    mgs_console_print(console, 0, "job %" PRId64 " is cancelled", id);
    return MGS_OK;
}

static mgs_code stop(const mgs_spool *spool, char **words, const mgs_console *console, mgs_error *error) {
    if (!mgs_spool_is_served(spool)) {
        mgs_console_print(console, 0, "no service is running on '%s'", words[0]);
        return MGS_OK;
    }
    /* A service that is just starting clears the request, so it is renewed. */
    for (const double start = mgs_clock_now(); mgs_spool_is_served(spool);
         mgs_backoff_sleep(start, LONGEST_NAP_SECONDS))
        if (!mgs_spool_wants_stop(spool))
            MGS_TRY(mgs_spool_ask_to_stop(spool, error));
    mgs_console_print(console, 0, "the service has stopped");
    return MGS_OK;
}

int mgs_service_control(const char *name, int count, char **words) {
    static const client clients[] = {
        {"jobs SPOOL", "Lists the spool's jobs with their states and exit statuses.", 1, list_jobs},
        {"cancel SPOOL ID",
         "Cancels a queued or running job, and returns once it has ended. It writes no outputs.", 2, cancel},
        {"stop SPOOL",
         "Stops the service, and returns once it has. The running job stops at a checkpoint;\n"
         "the next service resumes it and then runs the rest of the queue.",
         1, stop}};
    const client *command = clients;
    while (strncmp(command->synopsis, name, strlen(name)) != 0)
        command++;

    for (int i = 0; i < count; i++) {
        if (strcmp(words[i], "--help") == 0 || strcmp(words[i], "-h") == 0) {
            printf("Usage: mgsolve %s\n\n%s\n", command->synopsis, command->about);
            return MGS_OK;
        }
    }
    mgs_error error;
    if (count != command->words || words[0][0] == '-') {
        mgs_error_format(&error, MGS_INVALID, 0, "usage: mgsolve %s", command->synopsis);
        return mgs_console_fail(stderr, &error);
    }
    mgs_comm alone = {.size = 1};
    mgs_console console;
    mgs_console_open(&console, &alone, 0, stdout, stderr);
    mgs_spool spool;
    mgs_code code = mgs_spool_open(&spool, words[0], false, &error);
    if (code == MGS_OK)
        code = command->run(&spool, words, &console, &error);
    mgs_spool_close(&spool);
    return code == MGS_OK ? MGS_OK : mgs_console_fail(stderr, &error);
}

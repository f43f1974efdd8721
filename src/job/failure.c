#include "job/files.h"

#include <inttypes.h>
#include <stdlib.h>

/* What is left of a failed job's work. Plain data. */
typedef struct remains {
    int64_t saved, systems;
    bool input_has_changed, has_journal;
} remains;

/* Collective, and true on rank 0. */
static remains find_remains(const mgs_files *files, mgs_comm *comm) {
    remains total = {files->checkpoint.saved, files->shape.systems, mgs_files_input_has_changed(files),
                     files->checkpoint.journal.open};
    remains *all = NULL;
    mgs_error ignored; /* the first failure is the one to show */
    if (files->options->distribution == MGS_DISTRIBUTION_LOCAL)
        mgs_comm_collect(comm, &total, sizeof total, (void **)&all, &ignored);
    for (int rank = 1; all && rank < comm->size; rank++) {
        total.saved += all[rank].saved;
        total.systems += all[rank].systems;
        total.input_has_changed |= all[rank].input_has_changed;
    }
    free(all);
    return total;
}

void mgs_files_show_failure(const mgs_files *files, mgs_comm *comm, const mgs_error *error) {
    const remains left = find_remains(files, comm);
    mgs_error shown = *error;
    const bool has_saved = left.saved > 0 && error->code != MGS_INVALID;
    if (has_saved && left.input_has_changed)
        mgs_error_format(&shown, error->code, 0,
                         "%s; what is saved is for the input as it was, and --no-resume starts afresh",
                         error->message);
    else if (has_saved)
        mgs_error_format(
            &shown, error->code, 0,
            "%s; %" PRId64 " of %" PRId64 " systems are saved, and the same command%s resumes the job",
            error->message, left.saved, left.systems, files->options->resume ? "" : " with --resume");
    else if (error->code == MGS_STOPPED)
        mgs_error_format(&shown, error->code, 0, "%s; nothing was saved%s", error->message,
                         left.has_journal ? "" : ", since the job writes no file");
    if (mgs_comm_is_root(comm))
        mgs_console_fail(files->console->err, &shown);
}

#include "job/lock_wait.h"

#include "base/clock.h"
#include "checkpoint/checkpoint.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#define LIFE_SECONDS 0.25    /* between a holder's signs */
#define DYING_SECONDS 1.5    /* mpirun leaves a job's ranks one second, so signs count only after this */
#define SILENT_SECONDS 4.0   /* a holder that is at work has shown itself by then */
#define LOCAL_SECONDS 20.0   /* for a killed process to give up its memory and end */
#define SERVER_SECONDS 300.0 /* longer than NFS and Lustre take by default to give up on a client */
#define LOOK_SECONDS 0.02

void mgs_lock_view_add(mgs_lock_view *view, int fd, bool known_held, const char *name) {
    struct stat file;
    if (fstat(fd, &file) == 0)
        view->changes += (uint64_t)mgs_mark_of(&file).changed_ns;
    mgs_lock_state state = MGS_LOCK_UNKNOWN;
    if (known_held)
        state =
            mgs_file_system_of(fd) == MGS_FILE_SYSTEM_OTHER ? MGS_LOCK_HELD_ANYWHERE : MGS_LOCK_HELD_LOCALLY;
    if (state > view->state) {
        view->state = state;
        view->name = name;
    }
}

mgs_code mgs_lock_wait(mgs_lock_view (*look)(const void *context), const void *context,
                       const mgs_console *console, const mgs_stop_check *stop, const char **in_use,
                       mgs_error *error) {
    static const double patience[] = {[MGS_LOCK_UNKNOWN] = SILENT_SECONDS,
                                      [MGS_LOCK_HELD_LOCALLY] = LOCAL_SECONDS,
                                      [MGS_LOCK_HELD_ANYWHERE] = SERVER_SECONDS};
    const double start = mgs_clock_now();
    mgs_lock_view before = {0};
    *in_use = NULL;
    for (bool told = false;; mgs_clock_sleep(LOOK_SECONDS)) {
        const mgs_lock_view now = look(context);
        const double waited = mgs_clock_now() - start;
        if (now.state == MGS_LOCK_FREE)
            return MGS_OK;
        const bool alive =
            waited > DYING_SECONDS && now.state == before.state && now.changes != before.changes;
        if (alive || waited > patience[now.state]) {
            *in_use = alive || now.state != MGS_LOCK_UNKNOWN ? now.name : NULL;
            return MGS_OK;
        }
        if (waited > SILENT_SECONDS && !told) {
            mgs_console_print(
                console, 1,
                "note: '%s' is locked by a process that shows no sign of life; waiting up to %.0f s "
                "for the lock to end",
                now.name, patience[now.state]);
            told = true;
        }
        MGS_TRY(mgs_stop_check_ask(stop, error));
        before = now;
    }
}

typedef struct path_list {
    const char *const *paths;
    int count;
} path_list;

static mgs_lock_view look_at_partial_files(const void *context) {
    static const char *const suffixes[] = {MGS_PARTIAL_FILE_SUFFIX, MGS_JOURNAL_SUFFIX};
    const path_list *list = context;
    mgs_lock_view view = {0};
    for (int i = 0; i < list->count; i++) {
        for (int j = 0; j < MGS_COUNT(suffixes) && list->paths[i][0]; j++) {
            const int fd = mgs_partial_file_peek(list->paths[i], suffixes[j]);
            if (fd < 0)
                continue;
            if (flock(fd, LOCK_SH | LOCK_NB) != 0)
                mgs_lock_view_add(&view, fd, errno == EWOULDBLOCK, list->paths[i]);
            close(fd);
        }
    }
    return view;
}

mgs_code mgs_lock_wait_for_partial_files(const char *const *paths, int count, const mgs_console *console,
                                         const mgs_stop_check *stop, mgs_error *error) {
    const char *in_use = NULL;
    MGS_TRY(mgs_lock_wait(look_at_partial_files, &(path_list){paths, count}, console, stop, &in_use, error));
    return in_use ? mgs_partial_file_refuse_rival(in_use, error) : MGS_OK;
}

void mgs_lock_show_life(const int *fds, int count, double *shown_at) {
    const double now = mgs_clock_now();
    if (now - *shown_at < LIFE_SECONDS)
        return;
    *shown_at = now;
    for (int i = 0; i < count; i++)
        futimens(fds[i], NULL);
}

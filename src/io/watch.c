#include "io/watch.h"

#include <poll.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

static bool is_in_memory(const mgs_array *array) {
    return array->open && mgs_file_system_of(array->fd) == MGS_FILE_SYSTEM_MEMORY;
}

/* The event comes when a writer's last descriptor or mapping goes. The maker of a memfd, which has no name,
 * counts as no writer. */
static bool add_file(const mgs_watch *watch, int fd) {
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct stat file;
    return watch->open && fstat(fd, &file) == 0 && file.st_nlink > 0 &&
           inotify_add_watch(watch->fd, path, IN_CLOSE_WRITE) >= 0;
}

void mgs_watch_open(mgs_watch *watch, const mgs_input *input) {
    int64_t bytes = 0;
    bool needed = false;
    for (int i = 0; i < MGS_INPUTS; i++) {
        bytes += mgs_input_array(input, i)->mark.bytes;
        needed |= is_in_memory(mgs_input_array(input, i));
    }
    *watch = (mgs_watch){.fd = needed && bytes >= MGS_LEAST_WATCHED_BYTES ? inotify_init1(IN_CLOEXEC) : -1};
    watch->open = watch->fd >= 0;
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(input, i);
        watch->is_blind |= is_in_memory(array) && !add_file(watch, array->fd);
    }
}

/* Present writers are asked about first, since one that leaves has sent its event by then. */
bool mgs_watch_suspects_writer(const mgs_watch *watch, const mgs_input *input) {
    if (watch->is_blind || !watch->open)
        return watch->is_blind;
    for (int i = 0; i < MGS_INPUTS; i++) {
        const mgs_array *array = mgs_input_array(input, i);
        if (is_in_memory(array) && mgs_mark_may_have_writer(array->fd))
            return true;
    }
    return poll(&(struct pollfd){watch->fd, POLLIN}, 1, 0) != 0;
}

void mgs_watch_close(mgs_watch *watch) {
    if (watch->open)
        close(watch->fd);
    *watch = (mgs_watch){0};
}

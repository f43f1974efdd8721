#include "tune/compiler_process.h"

#include "device/nvrtc.h"
#include "tune/compiler_order.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

/* compiler_main.c, linked. It is built in so that no package or copy of the program can lack it. */
extern const char mgs_compiler_program[], mgs_compiler_program_end[];

enum { MOST_PLACES = 8 };

/* Keeps a descriptor clear of those that the compiler is given, even if the caller has closed its stdin. */
static int renumbered(int fd) {
    if (fd < 0 || fd > MGS_PLACE_DESCRIPTOR)
        return fd;
    const int higher = fcntl(fd, F_DUPFD_CLOEXEC, MGS_PLACE_DESCRIPTOR + 1);
    close(fd);
    return higher;
}

/* A place is an abstract socket's name. That needs no folder, and is freed when its holder dies. Nothing
 * listens on it. */
bool mgs_compiler_place_take(uint64_t source_hash, int *place) {
    const uint64_t places = (uint64_t)mgs_clamp(sysconf(_SC_NPROCESSORS_ONLN) / 2, 1, MOST_PLACES);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "mgsolve-compile-%u-%u", (unsigned)geteuid(),
             (unsigned)((source_hash >> 32) % places));
    *place = renumbered(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (*place >= 0 && bind(*place, (const struct sockaddr *)&name, sizeof name) == 0)
        return true;
    if (*place >= 0)
        close(*place);
    return false;
}

static int spawn(int program, int order, int place, pid_t *child) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&files);
    char path[32], name[] = "mgsolve-compile";
    snprintf(path, sizeof path, "/proc/self/fd/%d", program);
    const int cause =
        posix_spawn_file_actions_adddup2(&files, order, MGS_ORDER_DESCRIPTOR) ||
                posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) ||
                posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO) ||
                posix_spawn_file_actions_adddup2(&files, place, MGS_PLACE_DESCRIPTOR)
            ? ENOMEM
            : posix_spawn(child, path, &files, &attributes, (char *[]){name, NULL}, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

static mgs_code run_program(int order, int place, mgs_error *error) {
    int program = memfd_create("mgsolve-compile", MFD_CLOEXEC | MFD_EXEC);
    if (program < 0 && errno == EINVAL) /* before Linux 6.3 */
        program = memfd_create("mgsolve-compile", MFD_CLOEXEC);
    if ((program = renumbered(program)) < 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot make the compiler's program");
    const mgs_code code = mgs_file_write_at(program, "the compiler's program", mgs_compiler_program,
                                            mgs_compiler_program_end - mgs_compiler_program, 0, error);
    pid_t child = 0;
    const int cause = code == MGS_OK ? spawn(program, order, place, &child) : 0;
    close(program);
    MGS_TRY(code);
    if (cause)
        return mgs_error_errno(error, MGS_FAILED, cause, "cannot start the compiler");
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR) /* it only starts the real one */
        ;
    return MGS_OK;
}

static mgs_code share_order(int fd, mgs_compiler_order **order, mgs_error *error) {
    struct rlimit limit; /* passing it would raise a signal in the caller */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof **order)
        return mgs_error_set(error, MGS_FAILED, "the limit on file sizes is too low for the compiler");
    void *memory = fd >= 0 && ftruncate(fd, sizeof **order) == 0
                       ? mmap(NULL, sizeof **order, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot share memory with the compiler");
    *order = memory;
    return MGS_OK;
}

mgs_code mgs_compiler_process_start(const char *source, int architecture, const mgs_cache *cache, int place,
                                    mgs_compiler_process **process, mgs_error *error) {
    mgs_nvrtc *nvrtc = NULL;
    MGS_TRY(mgs_nvrtc_open(&nvrtc, error));
    mgs_compiler_order *order = NULL;
    const int fd = renumbered(memfd_create("mgsolve-kernel", MFD_CLOEXEC));
    mgs_code code = share_order(fd, &order, error);
    if (code == MGS_OK) {
        snprintf(order->nvrtc, sizeof order->nvrtc, "%s", nvrtc->path);
        snprintf(order->text, sizeof order->text, "%s", source);
        order->architecture = architecture;
        order->cache = *cache;
        code = run_program(fd, place, error);
    }
    if (fd >= 0)
        close(fd);
    mgs_nvrtc_close(nvrtc);
    if (code == MGS_OK)
        *process = order;
    else
        mgs_compiler_process_close(order);
    return code;
}

bool mgs_compiler_process_has_answered(const mgs_compiler_process *process) {
    return process->answered;
}

mgs_code mgs_compiler_process_answer(const mgs_compiler_process *process, mgs_bytes *image,
                                     mgs_error *error) {
    if (process->image_bytes == 0)
        return mgs_error_set(error, MGS_FAILED, "%s", process->error.message);
    void *copy = malloc((size_t)process->image_bytes);
    if (!copy)
        return mgs_error_memory(error, "a compiled kernel");
    *image = (mgs_bytes){memcpy(copy, process->text, (size_t)process->image_bytes), process->image_bytes};
    return MGS_OK;
}

void mgs_compiler_process_close(mgs_compiler_process *process) {
    if (process)
        munmap(process, sizeof *process);
}

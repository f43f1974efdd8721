/* The program behind compiler_process.h. It compiles one kernel, and never touches a GPU. */
#include "device/nvrtc.h"
#include "tune/compiler_order.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { LONGEST_SECONDS = 600 };

/* It may outlive its parent, whose pipes and locks must then close. */
static void close_inherited_files(void) {
    DIR *list = opendir("/proc/self/fd");
    for (const struct dirent *entry; list && (entry = readdir(list));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > MGS_PLACE_DESCRIPTOR && fd != dirfd(list))
            close(fd);
    }
    if (list)
        closedir(list);
}

static mgs_code compile(mgs_compiler_order *order, mgs_error *error) {
    if (!dlopen(order->nvrtc, RTLD_NOW)) /* the one that the parent found, which is then found by name */
        return mgs_error_set(error, MGS_FAILED, "%s", dlerror());
    const mgs_cache_key key = mgs_cache_key_of_code(order->text);
    mgs_nvrtc *nvrtc = NULL;
    mgs_bytes image;
    MGS_TRY(mgs_nvrtc_open(&nvrtc, error));
    MGS_TRY(mgs_nvrtc_compile(nvrtc, order->text, order->architecture, &image, error));
    if (image.size > (int64_t)sizeof order->text)
        return mgs_error_set(error, MGS_FAILED, "its code is too large");
    memcpy(order->text, image.data, (size_t)image.size);
    order->image_bytes = image.size;
    /* The parent made the folder. If that is gone, it was a temporary one. */
    if (access(order->cache.folder, W_OK) == 0 &&
        mgs_cache_store(&order->cache, &key, &image, error) == MGS_OK)
        mgs_cache_trim(&order->cache);
    return MGS_OK;
}

int main(void) {
    prctl(PR_SET_NAME, "mgsolve-compile");
    close_inherited_files();
    mgs_compiler_order *order =
        mmap(NULL, sizeof *order, PROT_READ | PROT_WRITE, MAP_SHARED, MGS_ORDER_DESCRIPTOR, 0);
    if (order == MAP_FAILED)
        return EXIT_FAILURE;
    /* The work goes on in a process that nobody need wait for, out of reach of the terminal's signals. */
    setsid();
    const pid_t worker = fork();
    if (worker != 0)
        _exit(worker < 0);
    alarm(LONGEST_SECONDS);
    compile(order, &order->error);
    order->answered = true;
    _exit(EXIT_SUCCESS);
}

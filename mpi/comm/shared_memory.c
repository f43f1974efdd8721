/* MPI's shared windows would end the job where /dev/shm is small, and threads as ranks have none. */
#include "mpi/comm/shared_memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Plain data. */
typedef struct address {
    int process, fd;
    uint64_t device, inode;
    int64_t bytes; /* 0 if there is no memory */
} address;

static address create(int64_t bytes) {
    address made = {getpid(), memfd_create("mgsolve", MFD_CLOEXEC)};
    struct stat file;
    /* Reserved now, since a page that cannot be had later is a SIGBUS. */
    if (made.fd >= 0 && bytes / sysconf(_SC_PAGESIZE) < sysconf(_SC_PHYS_PAGES) &&
        posix_fallocate(made.fd, 0, bytes) == 0 && fstat(made.fd, &file) == 0)
        made = (address){made.process, made.fd, file.st_dev, file.st_ino, bytes};
    return made;
}

static mgs_bytes map(int fd, int64_t bytes) {
    void *data = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    return data == MAP_FAILED ? (mgs_bytes){0} : (mgs_bytes){data, bytes};
}

/* In another container the same number is another process, so the file is checked before it is opened. */
static mgs_bytes join(const address *owners) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", owners->process, owners->fd);
    struct stat file;
    if (stat(path, &file) != 0 || file.st_dev != owners->device || file.st_ino != owners->inode)
        return (mgs_bytes){0};
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return (mgs_bytes){0};
    const mgs_bytes memory = map(fd, owners->bytes);
    close(fd);
    return memory;
}

mgs_code mgs_shared_memory_open(mgs_comm *comm, int owner, int64_t bytes, mgs_bytes *memory,
                                mgs_error *error) {
    *memory = (mgs_bytes){0};
    address *all = calloc((size_t)comm->local_size, sizeof *all);
    const mgs_code code =
        mgs_comm_agree(comm, all ? MGS_OK : mgs_error_memory(error, "the list of a node's ranks"), error);
    if (code == MGS_OK && all) {
        const address mine = owner == comm->local_rank ? create(bytes) : (address){.fd = -1};
        comm->ops->share_on_node(comm, &mine, sizeof mine, all);
        if (owner >= 0 && all[owner].bytes > 0)
            *memory = mine.fd >= 0 ? map(mine.fd, bytes) : join(&all[owner]);
        comm->ops->minimum(comm, 0); /* the owner's descriptor has served */
        if (mine.fd >= 0)
            close(mine.fd);
    }
    free(all);
    return code;
}

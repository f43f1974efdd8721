#include "integrations/sundials/storage.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char *allocate(size_t bytes, void **memory) {
    /* Each solve reads all the factors, and huge pages spare it a miss of the TLB every 4 KiB. */
    enum { LINE = 64, HUGE_PAGE = 2 << 20 };
    if (posix_memalign(memory, bytes < HUGE_PAGE ? LINE : HUGE_PAGE, bytes) != 0)
        return "out of memory";
    if (bytes >= HUGE_PAGE)
        (void)madvise(*memory, bytes, MADV_HUGEPAGE);
    return NULL;
}

static const char *zero(mgs_blocks a) {
    memset(a.data, 0, sizeof *a.data * a.count * a.n * a.n);
    return NULL;
}

static const char *copy(mgs_blocks from, mgs_blocks to) {
    memmove(to.data, from.data, sizeof *to.data * to.count * to.n * to.n);
    return NULL;
}

static const char *scale_add(mgs_real scale, mgs_blocks a, const mgs_real *b) {
    const int64_t entries = a.n * a.n;
    for (int64_t first = 0; first < a.count * entries; first += entries) {
        mgs_real *block = a.data + first;
        for (int64_t i = 0; i < entries; i++)
            block[i] = b ? scale * block[i] + b[first + i] : scale * block[i];
        for (int64_t i = 0; i < entries && !b; i += a.n + 1)
            block[i] += 1;
    }
    return NULL;
}

static const char *multiply(mgs_blocks a, const mgs_real *x, mgs_real *y) {
    const mgs_real *column = a.data;
    memset(y, 0, sizeof *y * a.count * a.n);
    for (int64_t first = 0; first < a.count * a.n; first += a.n)
        for (int64_t j = 0; j < a.n; j++, column += a.n)
            for (int64_t i = 0; i < a.n; i++)
                y[first + i] += column[i] * x[first + j];
    return NULL;
}

static const char *find_failure(mgs_blocks a, const int32_t *status, void *scratch, int64_t *block,
                                int32_t *its_status) {
    (void)scratch;
    int any = 0; /* a loop with no exit becomes vector code */
    for (int64_t i = 0; i < a.count; i++)
        any |= MGS_IS_FAILURE(status[i]);
    *block = any ? 0 : a.count;
    while (any && !MGS_IS_FAILURE(status[*block]))
        ++*block;
    *its_status = any ? status[*block] : 0;
    return NULL;
}

const mgs_storage *mgs_host_storage(void) {
    static const mgs_storage storage = {MGSOLVE_HOST, allocate,  free,     zero,
                                        copy,         scale_add, multiply, find_failure};
    return &storage;
}

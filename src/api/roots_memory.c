#include "api/roots_memory.h"

#include "api/plan.h"
#include "base/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static bool goes(const mgs_operands *operands, mgs_role role, mgs_direction direction) {
    return mgs_problem_bytes_if(&operands->problem, role, direction) > 0 &&
           mgs_operand_is_given(&operands->arrays[role]);
}

void mgs_roots_memory_describe(mgs_roots_memory *roots, const mgs_operands *operands,
                               const mgs_region *regions) {
    memset(roots, 0, sizeof *roots);
    roots->operands = *operands;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_region *region = mgs_region_holding(regions, operands, role);
        roots->tags[role] = region ? region->tag : 0;
        roots->offsets[role] = region ? (char *)operands->arrays[role].data - (char *)region->memory.data : 0;
    }
    roots->process = getpid();
    roots->address = roots;
    roots->time = mgs_clock_now();
}

/* One call moves at most 2 GiB. */
static bool copy(const mgs_roots_memory *roots, mgs_direction direction, char *own, char *theirs,
                 int64_t bytes) {
    for (int64_t done = 0, moved = 0; done < bytes; done += moved) {
        const struct iovec here = {own + done, (size_t)(bytes - done)}, there = {theirs + done, here.iov_len};
        moved = (direction == MGS_READ ? process_vm_readv : process_vm_writev)((pid_t)roots->process, &here,
                                                                               1, &there, 1, 0);
        if (moved <= 0)
            return false;
    }
    return true;
}

static mgs_code copy_arrays(const mgs_roots_memory *roots, mgs_direction direction, mgs_range range,
                            void *const arrays[MGS_ROLES], mgs_error *error) {
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = mgs_problem_bytes(&roots->operands.problem, role);
        if (goes(&roots->operands, role, direction) &&
            !copy(roots, direction, arrays[role],
                  (char *)roots->operands.arrays[role].data + range.first * bytes, range.count * bytes))
            return mgs_error_errno(error, MGS_FAILED, errno, "cannot %s the root's %s",
                                   direction == MGS_READ ? "read" : "write", mgs_role_name(role));
    }
    return MGS_OK;
}

static mgs_code read_arrays(void *roots, mgs_range range, void *const arrays[MGS_ROLES], mgs_error *error) {
    return copy_arrays(roots, MGS_READ, range, arrays, error);
}

static mgs_code write_arrays(void *roots, mgs_range range, void *const arrays[MGS_ROLES], mgs_error *error) {
    return copy_arrays(roots, MGS_WRITTEN, range, arrays, error);
}

/* Gives `own` this rank's addresses for the arrays that go one way, if it maps them all. */
static bool maps(const mgs_roots_memory *roots, const mgs_region *regions, mgs_direction direction,
                 mgs_operands *own) {
    mgs_operands mapped = *own;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        if (!goes(own, role, direction))
            continue;
        const mgs_region *region = mgs_region_with_tag(regions, roots->tags[role]);
        if (!region)
            return false;
        mapped.arrays[role].data = (char *)region->memory.data + roots->offsets[role];
    }
    *own = mapped;
    return true;
}

/* The kernel cannot copy some kinds of memory, such as a driver's, so a byte of each array is tried. */
static bool can_copy(const mgs_roots_memory *roots, mgs_direction direction) {
    const mgs_operands *operands = &roots->operands;
    mgs_roots_memory seen;
    if (!copy(roots, MGS_READ, (char *)&seen, roots->address, sizeof seen) ||
        memcmp((const char *)&seen, (const char *)roots, sizeof seen) != 0)
        return false;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (goes(operands, role, direction) &&
            !(mgs_operand_is_packed(&operands->arrays[role], mgs_block_of(&operands->problem, role),
                                    operands->count) &&
              copy(roots, MGS_READ, (char *)&seen, operands->arrays[role].data, 1)))
            return false;
    return true;
}

void mgs_roots_memory_reach(mgs_roots_memory *roots, const mgs_region *regions, const mgs_prepared_plan *plan,
                            mgs_operands *own, mgs_task *task, bool *fetches, bool *stores) {
    const bool maps_input = maps(roots, regions, MGS_READ, own),
               maps_output = maps(roots, regions, MGS_WRITTEN, own);
    *task = mgs_plan_task(plan, own);
    if (!maps_input)
        task->source = (mgs_source){MGS_SOURCE_READER, read_arrays, roots};
    if (!maps_output)
        task->sink = (mgs_sink){MGS_SINK_WRITER, write_arrays, roots};
    *fetches = !maps_input && !can_copy(roots, MGS_READ);
    *stores = !maps_output && !can_copy(roots, MGS_WRITTEN);
}

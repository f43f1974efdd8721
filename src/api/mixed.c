#include "api/mixed.h"

#include "device/groups.h"

#include <inttypes.h>

#define REFUSE(...) mgs_error_set(error, MGS_INVALID, __VA_ARGS__)
#define MOST_ENTRIES ((int64_t)1 << 56)

mgs_code mgs_read_sizes(mgs_plan_request *request, mgs_error *error) {
    const mgs_problem_spec *spec = &request->spec;
    int64_t rows = 0, entries = 0;
    for (int64_t i = 0; i < spec->size_count; i++) {
        const int64_t n = spec->sizes[i];
        if (n < 0 || n > MGS_MAX_N)
            return REFUSE("sizes[%" PRId64 "] is %" PRId64 ", not from 0 to 1024", i, n);
        rows += n;
        entries += n * n;
    }
    if (rows > MOST_ENTRIES / mgs_max(spec->problem.nrhs, 1))
        return REFUSE("sizes and nrhs %" PRId64 " reach beyond any memory", spec->problem.nrhs);
    request->typical_n = (int32_t)mgs_max(entries / mgs_max(rows, 1), 1);
    return MGS_OK;
}

mgs_code mgs_read_mixed_array(mgs_role role, mgsolve_input given, mgs_operand *operand, mgs_error *error) {
    const bool is_shared = role == MGS_GAMMA && given.stride == MGSOLVE_SHARED;
    if (given.ld || given.inc || given.pointers || (given.stride && !is_shared))
        return REFUSE(
            "%s has an ld, stride, inc or pointers, but with sizes every array is packed: set only its data",
            mgs_role_name(role));
    *operand = (mgs_operand){(void *)given.data, NULL, !is_shared};
    return MGS_OK;
}

mgs_code mgs_read_mixed_batch(mgs_operands *operands, mgs_listed_system total, bool on_device,
                              mgs_batch *whole, mgs_error *error) {
    const mgs_problem *problem = &operands->problem;
    *whole = (mgs_batch){*problem, operands->count};
    uintptr_t starts[MGS_ROLES], ends[MGS_ROLES];
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        mgs_operand *operand = &operands->arrays[role];
        const char *name = mgs_role_name(role);
        const int entry_bytes = mgs_block_of(problem, role).entry_bytes;
        const int unit = on_device || entry_bytes == 4         ? entry_bytes
                         : mgs_dtype_is_double(problem->dtype) ? 8
                                                               : 4;
        int64_t bytes = mgs_groups_bytes(problem, total, role);
        if (bytes == 0)
            *operand = (mgs_operand){0};
        else if (!operand->data)
            return REFUSE("%s is null: give %s.data", name, name);
        else if (operand->batch_stride == 0) {
            whole->shares_gamma = true;
            bytes = entry_bytes;
        }
        whole->arrays[role] = operand->data;
        starts[role] = (uintptr_t)operand->data;
        ends[role] = starts[role] + bytes;
        if (starts[role] % unit)
            return REFUSE("%s is not aligned to %d bytes", name, unit);
        for (mgs_role other = 0; other < role; other++)
            if (starts[role] < ends[other] && starts[other] < ends[role] &&
                (mgs_direction_of(problem->operation, role) == MGS_WRITTEN ||
                 mgs_direction_of(problem->operation, other) == MGS_WRITTEN))
                return REFUSE(
                    "%s overlaps %s, and mixed sizes cannot work in place: give each its own memory", name,
                    mgs_role_name(other));
    }
    return MGS_OK;
}

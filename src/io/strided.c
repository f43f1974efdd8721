#include "io/strided.h"

#include <stddef.h>

static mgs_code move_arrays(const mgs_operands *operands, mgs_range range, void *const arrays[MGS_ROLES],
                            mgs_direction way) {
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        if (mgs_direction_of(operands->problem.operation, role) != way)
            continue;
        if (way == MGS_READ)
            mgs_strided_read(operands, role, range, arrays[role]);
        else
            mgs_strided_write(operands, role, range, arrays[role]);
    }
    return MGS_OK;
}

static mgs_code read_systems(void *operands, mgs_range range, void *const arrays[MGS_ROLES],
                             mgs_error *error) {
    (void)error;
    return move_arrays(operands, range, arrays, MGS_READ);
}

static mgs_code write_results(void *operands, mgs_range range, void *const arrays[MGS_ROLES],
                              mgs_error *error) {
    (void)error;
    return move_arrays(operands, range, arrays, MGS_WRITTEN);
}

static mgs_sink writer(mgs_operands *operands) {
    return (mgs_sink){
        .kind = MGS_SINK_WRITER, .write = write_results, .context = operands, .operands = operands};
}

/* Lists the packed arrays that go one way, and says whether those are all. */
static bool list_packed(const mgs_operands *operands, mgs_direction way, void *arrays[MGS_ROLES]) {
    bool packed = true;
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_operand *operand = &operands->arrays[role];
        if (mgs_direction_of(operands->problem.operation, role) != way || !mgs_operand_is_given(operand))
            continue;
        arrays[role] = mgs_operand_is_packed(operand, mgs_block_of(&operands->problem, role), operands->count)
                           ? operand->data
                           : NULL;
        packed &= arrays[role] != NULL;
    }
    return packed;
}

mgs_source mgs_strided_source(const mgs_operands *operands) {
    mgs_source source = {
        .kind = MGS_SOURCE_READER, .read = read_systems, .context = (void *)operands, .operands = operands};
    if (list_packed(operands, MGS_READ, source.arrays))
        source.kind = MGS_SOURCE_MEMORY;
    return source;
}

/* A kernel may read its input after it has begun to write, so work in place needs a copy of one of them. */
mgs_sink mgs_strided_sink(mgs_operands *operands) {
    mgs_sink sink = {.kind = MGS_SINK_MEMORY, .operands = operands};
    return list_packed(operands, MGS_WRITTEN, sink.arrays) && !mgs_operands_are_in_place(operands)
               ? sink
               : writer(operands);
}

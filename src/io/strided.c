#include "io/strided.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

/* With a constant size, so that an entry is one move. */
#define INLINE static inline __attribute__((always_inline))

INLINE void move(char *packed, char *strided, int64_t bytes, mgs_direction way) {
    memcpy(way == MGS_READ ? packed : strided, way == MGS_READ ? strided : packed, (size_t)bytes);
}

/* `step` is the bytes from one strided entry to the next. */
static void move_line(char *packed, char *strided, int64_t entries, int64_t step, int entry_bytes,
                      mgs_direction way) {
    if (step == entry_bytes)
        move(packed, strided, entries * entry_bytes, way);
    else if (entry_bytes == 4)
        for (int64_t i = 0; i < entries; i++)
            move(packed + 4 * i, strided + step * i, 4, way);
    else if (entry_bytes == 8)
        for (int64_t i = 0; i < entries; i++)
            move(packed + 8 * i, strided + step * i, 8, way);
    else
        for (int64_t i = 0; i < entries; i++)
            move(packed + 16 * i, strided + step * i, 16, way);
}

enum { STREAMS = 8 }; /* entries that go through the systems together */

INLINE void move_streams(char *packed, char *const strided[STREAMS], int64_t systems, int64_t block_bytes,
                         int64_t step, int entry_bytes, mgs_direction way) {
    for (int64_t at = 0; systems-- > 0; packed += block_bytes, at += step) {
        if (way == MGS_READ)
            for (int64_t i = 0; i < STREAMS; i++)
                move(packed + i * entry_bytes, strided[i] + at, entry_bytes, MGS_READ);
        else
            for (int64_t i = 0; i < STREAMS; i++)
                move(packed + i * entry_bytes, strided[i] + at, entry_bytes, MGS_WRITTEN);
    }
}

/* For systems that lie closer than their entries do, where each entry is a stream of its own. The last
 * entries may be moved a second time. */
INLINE void move_interleaved(char *packed, const mgs_operand *operand, mgs_block block, mgs_range range,
                             int entry_bytes, mgs_direction way) {
    const int64_t entries = block.rows * block.columns, step = operand->batch_stride * entry_bytes;
    const bool by_rows = block.column_stride == 1 && block.columns > 1;
    char *first = mgs_operand_system(operand, entry_bytes, range.first);
    for (int64_t next = 0; next < entries; next += STREAMS) {
        const int64_t at = next + STREAMS <= entries ? next : entries - STREAMS;
        char *strided[STREAMS];
        for (int64_t i = 0, e = at; i < STREAMS; i++, e++) {
            const int64_t row = by_rows ? e / block.columns : e % block.rows;
            const int64_t column = by_rows ? e % block.columns : e / block.rows;
            strided[i] = first + (row * operand->row_stride + column * operand->column_stride) * entry_bytes;
        }
        move_streams(packed + at * entry_bytes, strided, range.count, entries * entry_bytes, step,
                     entry_bytes, way);
    }
}

static void move_blocks(const void *blocks, const mgs_operand *operand, mgs_block block, mgs_range range,
                        mgs_direction way) {
    const int64_t entries = block.rows * block.columns, bytes = entries * block.entry_bytes;
    if (entries == 0 || range.count == 0 || !mgs_operand_is_given(operand))
        return;
    char *packed = (char *)blocks;
    if (mgs_operand_is_packed(operand, block, range.count)) {
        char *own = mgs_operand_system(operand, block.entry_bytes, range.first);
        if (own != packed)
            move(packed, own, range.count * bytes, way);
        return;
    }

    if (entries == 1 && !operand->pointers) {
        move_line(packed, mgs_operand_system(operand, block.entry_bytes, range.first), range.count,
                  operand->batch_stride * block.entry_bytes, block.entry_bytes, way);
        return;
    }

    /* A line is a run of the packed block. */
    const bool dense = mgs_operand_is_dense(operand, block);
    const bool by_rows = block.column_stride == 1 && block.columns > 1;
    const int64_t length = dense ? entries : by_rows ? block.columns : block.rows, lines = entries / length;
    const int64_t along = dense ? 1 : by_rows ? operand->column_stride : operand->row_stride;
    const int64_t across = by_rows ? operand->row_stride : operand->column_stride;
    if (!operand->pointers && entries >= STREAMS && range.count >= STREAMS &&
        llabs(operand->batch_stride) < llabs(along)) {
        if (block.entry_bytes == 4)
            move_interleaved(packed, operand, block, range, 4, way);
        else if (block.entry_bytes == 8)
            move_interleaved(packed, operand, block, range, 8, way);
        else
            move_interleaved(packed, operand, block, range, 16, way);
        return;
    }
    for (int64_t system = range.first; system < range.first + range.count; system++) {
        char *strided = mgs_operand_system(operand, block.entry_bytes, system);
        for (int64_t line = 0; line < lines; line++, packed += length * block.entry_bytes)
            move_line(packed, strided + line * across * block.entry_bytes, length, along * block.entry_bytes,
                      block.entry_bytes, way);
    }
}

void mgs_strided_read(const mgs_operands *operands, mgs_role role, mgs_range range, void *packed) {
    move_blocks(packed, &operands->arrays[role], mgs_block_of(&operands->problem, role), range, MGS_READ);
}

void mgs_strided_write(const mgs_operands *operands, mgs_role role, mgs_range range, const void *packed) {
    move_blocks(packed, &operands->arrays[role], mgs_block_of(&operands->problem, role), range, MGS_WRITTEN);
}

static mgs_code move_arrays(const mgs_operands *operands, mgs_range range, void *const arrays[MGS_ROLES],
                            mgs_direction way) {
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_direction_of(operands->problem.operation, role) == way)
            move_blocks(arrays[role], &operands->arrays[role], mgs_block_of(&operands->problem, role), range,
                        way);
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

/* Copies between a caller's array, however it lies, and packed blocks. */
#include "io/strided.h"

#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>

/* With a constant size and direction, so that an entry is one move. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")

enum {
    VECTOR_BYTES = 16, /* which every CPU has */
    LINE_BYTES = 64,
    SHORT_RUN_BYTES = 128, /* to here, calling memcpy costs more than the copy */
    STREAMS = 8,           /* entries that go through the systems together */
    LEAD_BYTES = 4096      /* of the prefetches, in all streams together */
};

typedef uint32_t vector __attribute__((vector_size(VECTOR_BYTES)));

/* A block in the packed order, as `lines` of `length` entries. Distances are bytes where it lies. */
typedef struct walk {
    int64_t lines, length, across, along;
} walk;

static walk walk_of(const mgs_operand *operand, mgs_block block) {
    const int64_t down = operand->row_stride * block.entry_bytes,
                  right = operand->column_stride * block.entry_bytes;
    if (mgs_operand_is_dense(operand, block))
        return (walk){1, block.rows * block.columns, 0, block.entry_bytes};
    if (block.column_stride == 1 && block.columns > 1)
        return (walk){block.rows, block.columns, down, right};
    return (walk){block.columns, block.rows, right, down};
}

INLINE void move(char *packed, char *strided, int64_t bytes, mgs_direction way) {
    memcpy(way == MGS_READ ? packed : strided, way == MGS_READ ? strided : packed, (size_t)bytes);
}

INLINE void move_line(char *packed, char *strided, walk block, int entry_bytes, mgs_direction way) {
    const int64_t bytes = block.length * entry_bytes;
    if (block.along != entry_bytes || bytes < VECTOR_BYTES) {
        for (int64_t i = 0; i < block.length; i++)
            move(packed + i * entry_bytes, strided + i * block.along, entry_bytes, way);
    } else if (bytes <= SHORT_RUN_BYTES) {
        for (int64_t next = 0; next < bytes; next += VECTOR_BYTES) {
            const int64_t at = mgs_min(next, bytes - VECTOR_BYTES);
            move(packed + at, strided + at, VECTOR_BYTES, way);
        }
    } else {
        move(packed, strided, bytes, way);
    }
}

INLINE void move_systems(char *packed, const mgs_operand *shared, walk block, mgs_range range,
                         int entry_bytes, mgs_direction way) {
    const mgs_operand operand = *shared; /* which no move can change */
    for (int64_t system = range.first; system < range.first + range.count; system++) {
        char *strided = mgs_operand_system(&operand, entry_bytes, system);
        for (int64_t line = 0; line < block.lines; line++, packed += block.length * entry_bytes)
            move_line(packed, strided + line * block.across, block, entry_bytes, way);
    }
}

/* Half of the entries of a and of b, in turn. */
INLINE vector zip(vector a, vector b, int half, int entry_bytes) {
    const int at = 2 * half;
    return entry_bytes == 4 ? (vector){a[at], b[at], a[at + 1], b[at + 1]}
                            : (vector){a[at], a[at + 1], b[at], b[at + 1]};
}

/* Transposes each square: as many vectors as one has entries. */
INLINE void transpose(vector squares[STREAMS], int entry_bytes) {
    const int side = VECTOR_BYTES / entry_bytes;
    UNROLL
    for (int round = 1; round < side; round *= 2) {
        vector zipped[STREAMS];
        UNROLL
        for (int i = 0; i < STREAMS; i++) {
            const int upper = i - i % side + i % side / 2;
            zipped[i] = zip(squares[upper], squares[upper + side / 2], i % 2, entry_bytes);
        }
        UNROLL
        for (int i = 0; i < STREAMS; i++)
            squares[i] = zipped[i];
    }
}

/* Moves one vector of each stream. A block's part is moved at once, since all blocks may compete for one set
 * of the cache. */
INLINE void move_squares(char *packed, char *const streams[STREAMS], int64_t at, int64_t block_bytes,
                         int entry_bytes, mgs_direction way) {
    const int side = VECTOR_BYTES / entry_bytes;
    vector squares[STREAMS];
    if (way == MGS_READ) {
        UNROLL
        for (int i = 0; i < STREAMS; i++)
            memcpy(&squares[i], streams[i] + at, VECTOR_BYTES);
        transpose(squares, entry_bytes);
    }
    UNROLL
    for (int64_t system = 0; system < side; system++) {
        UNROLL
        for (int64_t i = 0; i < STREAMS; i += side)
            move(packed + system * block_bytes + i * entry_bytes, (char *)&squares[i + system], VECTOR_BYTES,
                 way);
    }
    if (way == MGS_WRITTEN) {
        transpose(squares, entry_bytes);
        UNROLL
        for (int i = 0; i < STREAMS; i++)
            memcpy(streams[i] + at, &squares[i], VECTOR_BYTES);
    }
}

INLINE void prefetch_streams(char *const streams[STREAMS], int64_t at) {
    UNROLL
    for (int i = 0; i < STREAMS; i++)
        __builtin_prefetch((const void *)((uintptr_t)streams[i] + at));
}

/* Where the system that begins at `start` has its entries from `first` on. */
INLINE void find_streams(char *start, walk block, int64_t first, char *streams[STREAMS]) {
    int64_t line = first / block.length, place = first % block.length;
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = start + line * block.across + place * block.along;
        if (++place == block.length)
            place = 0, line++;
    }
}

/* For systems that are neighbours. Returns how many it has moved. The hardware does not foresee streams that
 * are many and short, so for each line that it moves it prefetches one from `later`. */
INLINE int64_t move_neighbours(char *packed, char *const streams[STREAMS], char *const later[STREAMS],
                               int64_t count, int64_t block_bytes, int entry_bytes, mgs_direction way) {
    const int side = VECTOR_BYTES / entry_bytes;
    int64_t system = 0;
    for (; system + side <= count; system += side) {
        const int64_t at = system * entry_bytes;
        if (at % LINE_BYTES == 0)
            prefetch_streams(later, at);
        move_squares(packed + system * block_bytes, streams, at, block_bytes, entry_bytes, way);
    }
    prefetch_streams(later, count * entry_bytes - 1); /* a stream may begin anywhere in a line */
    return system;
}

/* For systems that lie closer than their entries do, where each entry is a stream of its own. The last
 * entries may be moved a second time. */
INLINE void move_interleaved(char *packed, const mgs_operand *operand, walk block, mgs_range range,
                             int entry_bytes, mgs_direction way) {
    const int64_t entries = block.lines * block.length, block_bytes = entries * entry_bytes,
                  step = operand->batch_stride * entry_bytes, run_bytes = range.count * entry_bytes;
    const int64_t lead = LEAD_BYTES / STREAMS,
                  streams_ahead = STREAMS * (1 + lead / mgs_max(run_bytes, LINE_BYTES));
    char *const start = mgs_operand_system(operand, entry_bytes, range.first);
    for (int64_t next = 0; next < entries; next += STREAMS) {
        const int64_t first = mgs_min(next, entries - STREAMS);
        char *streams[STREAMS], *later[STREAMS], *const blocks = packed + first * entry_bytes;
        find_streams(start, block, first, streams);
        if (run_bytes > 2 * lead)
            find_streams(start + lead, block, first, later);
        else
            find_streams(start, block, mgs_min(first + streams_ahead, entries - STREAMS), later);
        int64_t system = step == entry_bytes ? move_neighbours(blocks, streams, later, range.count,
                                                               block_bytes, entry_bytes, way)
                                             : 0;
        for (; system < range.count; system++) {
            UNROLL
            for (int64_t i = 0; i < STREAMS; i++)
                move(blocks + system * block_bytes + i * entry_bytes, streams[i] + system * step, entry_bytes,
                     way);
        }
    }
}

INLINE void move_unpacked(char *packed, const mgs_operand *operand, walk block, mgs_range range,
                          int entry_bytes, mgs_direction way) {
    const int64_t entries = block.lines * block.length, step = operand->batch_stride * entry_bytes;
    if (!operand->pointers && entries == 1)
        move_line(packed, mgs_operand_system(operand, entry_bytes, range.first),
                  (walk){1, range.count, 0, step}, entry_bytes, way);
    else if (!operand->pointers && entries >= STREAMS && range.count > 1 && step != 0 &&
             llabs(step) < llabs(block.along))
        move_interleaved(packed, operand, block, range, entry_bytes, way);
    else
        move_systems(packed, operand, block, range, entry_bytes, way);
}

INLINE void move_array(char *packed, const mgs_operands *operands, mgs_role role, mgs_range range,
                       mgs_direction way) {
    const mgs_operand *operand = &operands->arrays[role];
    const mgs_block block = mgs_block_of(&operands->problem, role);
    const int64_t bytes = range.count * block.rows * block.columns * block.entry_bytes;
    if (bytes == 0 || !mgs_operand_is_given(operand))
        return;
    if (mgs_operand_is_packed(operand, block, range.count)) {
        char *own = mgs_operand_system(operand, block.entry_bytes, range.first);
        if (own != packed)
            move(packed, own, bytes, way);
    } else if (block.entry_bytes == 4) {
        move_unpacked(packed, operand, walk_of(operand, block), range, 4, way);
    } else if (block.entry_bytes == 8) {
        move_unpacked(packed, operand, walk_of(operand, block), range, 8, way);
    } else {
        move_unpacked(packed, operand, walk_of(operand, block), range, 16, way);
    }
}

void mgs_strided_read(const mgs_operands *operands, mgs_role role, mgs_range range, void *packed) {
    move_array(packed, operands, role, range, MGS_READ);
}

void mgs_strided_write(const mgs_operands *operands, mgs_role role, mgs_range range, const void *packed) {
    move_array((char *)packed, operands, role, range, MGS_WRITTEN);
}

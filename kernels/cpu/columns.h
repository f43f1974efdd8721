/* For the kernels that take a system `alone`, with adjacent columns in a vector, and share their code with
 * those that have a system in each lane. */
#ifndef MGS_KERNELS_CPU_COLUMNS_H
#define MGS_KERNELS_CPU_COLUMNS_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/workspace.h"

/* The real part of an entry in a row of a system alone. Its imaginary part is LANES further. */
INLINE real *lone_entry(const pack *row, unsigned column) {
    return (real *)(row + column / LANES) + column % LANES;
}

INLINE pack entry_in_row(const pack *row, int column, bool alone) {
    return alone ? splat_pack(lone_entry(row, column), LANES) : row[column];
}

/* Where entry (0, column) of a system lies in a packed array, in real numbers. */
static int64_t column_start(mgs_block block, int64_t system, int64_t column) {
    return (system * block.rows * block.columns + column * block.column_stride) * PARTS;
}

/* Takes up to LANES columns of `rows` rows from `top` on, into a pack for each row. Lanes past the last
 * column get zeros. */
NOINLINE void load_columns(pack *to, const real *array, mgs_block block, int64_t system, int64_t column,
                           int top, int rows) {
    const real *from = array + column_start(block, system, column) + top * block.row_stride * PARTS;
    const int64_t lanes = smaller(LANES, block.columns - column);
    memset(to, 0, sizeof(pack) * rows);
    for (int64_t lane = 0; lane < lanes; lane++)
        for (int64_t i = 0; i < rows; i++)
            for (int part = 0; part < PARTS; part++)
                to[i].part[part][lane] =
                    from[(i * block.row_stride + lane * block.column_stride) * PARTS + part];
}

NOINLINE void store_columns(real *array, const pack *from, mgs_block block, int64_t system, int64_t column) {
    real *to = array + column_start(block, system, column);
    for (int64_t lane = 0; lane < smaller(LANES, block.columns - column); lane++)
        for (int64_t i = 0; i < block.rows; i++)
            for (int part = 0; part < PARTS; part++)
                to[(i * block.row_stride + lane * block.column_stride) * PARTS + part] =
                    from[i].part[part][lane];
}

#endif

/* Inverts the scaled matrix in place by Gauss-Jordan elimination. No row or column moves, so entry (j, i) of
 * the inverse ends at (pivot_row[j], pivot_column[i]).
 *
 * A step subtracts the product of a column and a row. A few steps stay pending and are then applied together,
 * which spares memory traffic; meanwhile an entry is brought up to date when it is needed. */
#ifndef MGS_KERNELS_GUARD_INVERSION_H
#define MGS_KERNELS_GUARD_INVERSION_H

#include "kernels/determinant.h"
#include "kernels/guard/state.h"

#ifdef __CUDACC__
#define INDEPENDENT_ITERATIONS RETRY_LOOP
#elif defined(__clang__)
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

/* For the few lanes that share a small system on a GPU, bringing entries up to date costs more than it saves.
 */
#ifdef __CUDACC__
#define IS_EAGER(s) (team_size((s)->threads) < 32)
#else
#define IS_EAGER(s) 0
#endif

/* All but the depth are powers of two. */
enum {
    DEPTH = MGS_RETRY_PENDING / PLANES,
    MATCHED_BONUS_BITS = 2, /* keeping to the matching keeps the zeros of a triangular matrix */
    ROW_EXCESS_BITS = 6,    /* by which an entry of the pivot's row may exceed the pivot */
    RUNAWAY_BITS = 300      /* growth at which a complex pivot's square nears overflow */
};

/* What the elimination has found. */
typedef struct elimination {
    int32_t status;
    int weakest_column;       /* that of the smallest pivot */
    uint32_t weakest, growth; /* the bits of that pivot, and of the largest entry of U */
    mgs_determinant determinant;
    uint32_t damaged; /* this thread wrote a factor that the problem's precision cannot hold */
} elimination;

RETRY_STAGE void load_scaled(const retry *s) {
    const table_share share = share_table(s);
    const int by_rows = s->layout == MGS_ROW_MAJOR;
    FOR_OWN_ENTRIES(outer, inner, share, s->n) {
        const int i = by_rows ? outer : inner, j = by_rows ? inner : outer;
        set_matrix(s, i, j, scaled_input_at(s, i, j));
    }
    FOR_OWN(j, s->n, s) {
        s->pivot_row[j] = s->pivot_column[j] = NO_INDEX;
        for (int i = s->n; i < s->rows; i++)
            set_matrix(s, i, j, wide_of(0, 0));
    }
    FOR_OWN(step, s->rows < DEPTH ? s->rows : (int)DEPTH, s) {
        for (int i = s->n; i < s->rows; i++)
            set_vector(s, s->pending_columns, step, i, wide_of(0, 0));
    }
    team_sync(s->threads);
}

WIDE_INLINE wide current_at(const retry *s, int pending, int i, int j) {
    wide entry = matrix_at(s, i, j);
    WIDE_UNROLL
    for (int step = 0; step < DEPTH - 1; step++)
        if (step < pending)
            entry = wide_minus_product(entry, vector_at(s, s->pending_columns, step, i),
                                       vector_at(s, s->pending_rows, step, j));
    return entry;
}

/* Applies `steps` pending steps from `first` on. Their number must be known when compiling. */
WIDE_INLINE void apply_steps(const retry *shared, int first, int steps) {
    const retry copy = *shared, *s = &copy; /* no store can change the copy */
    const table_share share = share_table(s);
    RETRY_LOOP
    for (int top = share.row * MGS_RETRY_TILE_ROWS; top < s->n; top += share.row_step * MGS_RETRY_TILE_ROWS) {
        wide column[MGS_RETRY_TILE_ROWS][DEPTH];
        WIDE_UNROLL
        for (int i = 0; i < MGS_RETRY_TILE_ROWS; i++) {
            WIDE_UNROLL
            for (int step = 0; step < steps; step++)
                column[i][step] = vector_at(s, s->pending_columns, first + step, top + i);
        }
        INDEPENDENT_ITERATIONS
        for (int j = share.column; j < s->n; j += share.column_step) {
            wide entries[MGS_RETRY_TILE_ROWS];
            WIDE_UNROLL
            for (int i = 0; i < MGS_RETRY_TILE_ROWS; i++)
                entries[i] = matrix_at(s, top + i, j);
            WIDE_UNROLL
            for (int step = 0; step < steps; step++) {
                const wide u = vector_at(s, s->pending_rows, first + step, j);
                WIDE_UNROLL
                for (int i = 0; i < MGS_RETRY_TILE_ROWS; i++)
                    entries[i] = wide_minus_product(entries[i], column[i][step], u);
            }
            WIDE_UNROLL
            for (int i = 0; i < MGS_RETRY_TILE_ROWS; i++)
                set_matrix(s, top + i, j, entries[i]);
        }
    }
}

RETRY_STAGE void apply_pending(const retry *s, int pending) {
    if (pending == DEPTH) {
        apply_steps(s, 0, DEPTH);
    } else {
        RETRY_LOOP
        for (int step = 0; step < pending; step++)
            apply_steps(s, step, 1);
    }
    team_sync(s->threads);
}

WIDE_INLINE uint32_t key_of(uint32_t bits, int index) {
    return (bits | MGS_ROW_TAG_MASK) - (uint32_t)index;
}

WIDE_INLINE int index_of(uint32_t key) {
    return MGS_ROW_TAG_MASK - (int)(key & MGS_ROW_TAG_MASK);
}

/* Makes a column the next pending one, and returns the best of its unused rows. */
RETRY_STAGE int take_column(const retry *s, int pending, int column) {
    uint32_t best = 0;
    FOR_OWN(i, s->n, s) {
        const wide entry = current_at(s, pending, i, column);
        const uint32_t bonus = i == s->matched_row[column] ? OCTAVE * MATCHED_BONUS_BITS : 0;
        set_vector(s, s->pending_columns, pending, i, entry);
        best = larger_bits(best, s->pivot_column[i] == NO_INDEX ? key_of(wide_bits(entry) + bonus, i) : 0);
    }
    return index_of(team_max(s->threads, best));
}

/* Makes a row the next pending one, and returns the key of its largest entry in an unused column. */
RETRY_STAGE uint32_t take_row(const retry *s, int pending, int row) {
    uint32_t best = 0;
    FOR_OWN(j, s->n, s) {
        const wide entry = current_at(s, pending, row, j);
        set_vector(s, s->pending_rows, pending, j, entry);
        best = larger_bits(best, s->pivot_row[j] == NO_INDEX ? key_of(wide_bits(entry), j) : 0);
    }
    return team_max(s->threads, best);
}

/* Writes a scaled factor without its scale. True if that loses more than rounding would. */
WIDE_INLINE uint32_t write_factor(const retry *s, real *factors, int i, int j, wide value, int shift) {
    const wide written =
        wide_write(factors, mgs_place(s->layout, s->n, s->n, i, j), wide_scaled(value, shift));
    const int exponent = wide_exponent(written), least = IS_DOUBLE ? -1022 : -126;
    const int is_pivot = s->pivot_row[j] == i;
    const int underflows =
        exponent < least && (is_pivot || (shift < least && wide_exponent(value) > -(IS_DOUBLE ? 54 : 25)));
    return (uint32_t)(underflows || exponent >= NONFINITE_EXPONENT);
}

/* Writes a step's part of L and U, with each row where it stands in A. */
RETRY_STAGE uint32_t write_step(const retry *s, real *factors, int pending, int row, int column,
                                wide inverse) {
    uint32_t damaged = 0;
    FOR_OWN(k, s->n, s) {
        if (k >= column)
            damaged |= write_factor(s, factors, row, k, vector_at(s, s->pending_rows, pending, k),
                                    -s->row_shift[row] - s->column_shift[k]);
        if (s->pivot_column[k] == NO_INDEX)
            damaged |= write_factor(s, factors, k, column,
                                    wide_product(vector_at(s, s->pending_columns, pending, k), inverse),
                                    s->row_shift[row] - s->row_shift[k]);
    }
    return damaged;
}

/* Writes a step's row of Cholesky's U, or its column of L. A square root cannot leave the range. */
RETRY_STAGE void write_definite_step(const retry *s, real *factor, int pending, int step, wide pivot) {
    const double root = sqrt(pivot.part[0].high);
    const int is_lower = s->triangle == MGS_LOWER;
    FOR_OWN(k, s->n, s) {
        const wide u = vector_at(s, s->pending_rows, pending, k);
        const double re = u.part[0].high / root, im = u.part[IS_COMPLEX].high / root;
        const wide entry = k > step ? wide_of(re, is_lower ? -im : im) : wide_of(k == step ? root : 0, 0);
        wide_write(factor, mgs_place(s->layout, s->n, s->n, is_lower ? k : step, is_lower ? step : k),
                   wide_scaled(entry, -s->column_shift[k]));
    }
}

/* Turns the pending column and row into a step. The pivot's row and column start again from zero. */
RETRY_STAGE void end_step(const retry *s, int pending, int row, int column, wide inverse) {
    const wide zero = wide_of(0, 0);
    FOR_OWN(k, s->n, s) {
        const wide entry = vector_at(s, s->pending_rows, pending, k);
        set_vector(s, s->pending_rows, pending, k, k == column ? inverse : wide_product(entry, inverse));
        if (k != column)
            set_matrix(s, row, k, zero);
        set_matrix(s, k, column, zero);
        if (k == row)
            set_vector(s, s->pending_columns, pending, row, wide_of(-1, 0));
        if (k < pending) {
            set_vector(s, s->pending_columns, k, row, zero);
            set_vector(s, s->pending_rows, k, column, zero);
        }
    }
    team_sync(s->threads);
}

/* Takes the columns in order, but passes over one for the time being if its pivot's row holds a much larger
 * entry, which bounds growth. With `factors` it cannot do that, and writes L and U there as it goes. The
 * pivots of a definite matrix are its diagonal, in order, and must be positive. */
RETRY_STAGE elimination invert(const retry *s, real *factors, int wants_determinant) {
    elimination found = {MGS_STATUS_SOLVED, 0, UINT32_MAX, 0, {1, 0, 0}, 0};
    load_scaled(s);
    RETRY_LOOP
    for (int step = 0, pending = 0, first_unused = 0; step < s->n; step++) {
        while (s->pivot_row[first_unused] != NO_INDEX)
            first_unused++;
        int column = first_unused, row;
        uint32_t largest;
        wide pivot;
        RETRY_LOOP
        for (;; column = index_of(largest)) {
            row = take_column(s, pending, column);
            row = s->is_definite ? column : row;
            pivot = vector_at(s, s->pending_columns, pending, row);
            if (IS_COMPLEX && s->is_definite)
                pivot.part[IS_COMPLEX] = wide_real_of(0);
            if (s->is_definite ? !(pivot.part[0].high >= power_of_two(-SINGULAR_BITS))
                               : wide_bits(pivot) < wide_bits_of_power(-SINGULAR_BITS)) {
                found.status = column + 1;
                return found;
            }
            largest = take_row(s, pending, row);
            if (factors || s->is_definite || largest < wide_bits(pivot) + OCTAVE * ROW_EXCESS_BITS)
                break;
        }
        found.growth = larger_bits(found.growth, largest);
        if (!s->is_definite && found.growth >= wide_bits_of_power(RUNAWAY_BITS)) {
            found.status = MGS_STATUS_INACCURATE;
            return found;
        }
        if (wide_bits(pivot) < found.weakest) {
            found.weakest = wide_bits(pivot);
            found.weakest_column = column;
        }
        if (wants_determinant)
            found.determinant = mgs_determinant_times(found.determinant, pivot.part[0].high,
                                                      pivot.part[IS_COMPLEX].high, IS_COMPLEX);
        if (team_rank(s->threads) == 0) {
            s->pivot_row[column] = row;
            s->pivot_column[row] = column;
        }
        const wide inverse = wide_reciprocal(pivot);
        if (factors && s->is_definite) {
            write_definite_step(s, factors, pending, step, pivot);
        } else if (factors) {
            team_sync(s->threads);
            found.damaged |= write_step(s, factors, pending, row, column, inverse);
        }
        end_step(s, pending, row, column, inverse);
        if (++pending == DEPTH || step == s->n - 1 || IS_EAGER(s)) {
            apply_pending(s, pending);
            pending = 0;
        }
    }
    return found;
}

/* The sum of |a(i, j)| |inverse(j, i)|: by how much relative changes in the entries of A are magnified in its
 * determinant. No scaling of rows or columns changes it. Ends with a barrier. */
RETRY_STAGE double condition_of(const retry *s) {
    double *const sums = s->pending_rows, condition = 0;
    FOR_OWN(j, s->n, s) {
        double sum = 0;
        RETRY_OVERLAP
        for (int k = 0; k < s->n; k++)
            sum = fma(wide_absolute(scaled_input_at(s, s->pivot_row[k], j)),
                      wide_absolute(matrix_at(s, s->pivot_row[j], k)), sum);
        sums[j] = sum;
    }
    team_sync(s->threads);
    for (int j = 0; j < s->n; j++)
        condition += sums[j];
    team_sync(s->threads);
    return condition;
}

#endif

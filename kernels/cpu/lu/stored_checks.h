/* Reads the pivots of stored factors, and finds the systems whose solve must be flagged, one system a lane.
 */
#ifndef MGS_KERNELS_CPU_LU_STORED_CHECKS_H
#define MGS_KERNELS_CPU_LU_STORED_CHECKS_H

#include "kernels/cpu/lu/listed.h"
#include "kernels/cpu/stored_screen.h"
#include "kernels/cpu/transpose.h"

enum { STORED_PIVOTS = sizeof(piece) / sizeof(int32_t) }; /* that are fetched together */

/* rows[k][lane] becomes pivot k of that lane. */
INLINE void stored_gather_pivots(int n, real *const pivots[LANES], words *rows) {
    enum { PER_WORD = 1 + IS_DOUBLE };
    for (int next = 0; next < n; next += STORED_PIVOTS) {
        const int at = next + STORED_PIVOTS <= n ? next : n - STORED_PIVOTS;
        const real *runs[LANES];
        vector fetched[PIECE_LANES];
        UNROLL
        for (int64_t lane = 0; lane < LANES; lane++)
            runs[lane] = (const void *)((const int32_t *)pivots[lane] + at);
        gather_tile(runs, 0, PIECE_LANES, fetched);
        UNROLL
        for (int e = 0; e < STORED_PIVOTS; e++)
            rows[at + e] = ((words)fetched[e / PER_WORD] >> e % PER_WORD * 32) & (word)UINT32_MAX;
    }
}

/* Makes the pivots count from 0. Returns the lanes that have one out of range, which exchange nothing there.
 */
INLINE mask stored_check_pivots(int n, words *rows) {
    mask any_outside = {0};
    UNROLL_4
    for (int k = 0; k < n; k++) {
        const mask outside = greater(splat_word(k + 1), rows[k]) | greater(rows[k], splat_word(n));
        rows[k] = choose_words(outside, splat_word(k + 1), rows[k]) - 1;
        any_outside |= outside;
    }
    return any_outside;
}

/* The rare group that may hold a flagged system. Makes x NaN where it has failed, and marks the others
 * for screen_stored_solve. */
NOINLINE __attribute__((cold)) words stored_flag(const mgs_batch *batch, int64_t first, mask bad_pivots,
                                                 pack *x) {
    const int n = batch->problem.n;
    real *factors[LANES];
    find_runs(batch, MGS_A, first, mgs_problem_matrix_bytes(&batch->problem), factors);
    const words none = {0}, nonfinite = splat_word(MGS_STATUS_NONFINITE);
    words widest = none;
    for (int k = 0; k < n; k++)
        widest = widest_exponent(widest, x[k]);
    words status = choose_words(is_nonfinite(widest), nonfinite, none);
    for (int64_t k = n - 1; k >= 0; k--) {
        pack pivot = zero_pack();
        for (int64_t lane = 0; lane < LANES; lane++)
            for (int part = 0; part < PARTS; part++)
                pivot.part[part][lane] = factors[lane][k * (n + 1) * PARTS + part];
        status = pivot_status(pivot, (int)k, status);
    }
    status = choose_words(bad_pivots, nonfinite, status);
    for (int k = 0; k < n; k++)
        x[k] = choose_pack(equal(status, none), x[k], nan_pack());
    return choose_words(equal(status, none), splat_word(MGS_STATUS_SUSPECT), status);
}

/* The range of the exponents that decide whether stored_flag is needed. */
typedef struct exponent_range {
    words least_pivot, widest_pivot, widest_x;
} exponent_range;

INLINE pack stored_reciprocal(exponent_range *seen, pack pivot) {
    seen->least_pivot = smaller_key(seen->least_pivot, magnitude_bits(pivot, EXPONENT_BITS));
    seen->widest_pivot = widest_exponent(seen->widest_pivot, pivot);
    return reciprocal(pivot);
}

INLINE bool stored_may_be_flagged(exponent_range seen, mask otherwise) {
    return any(otherwise | is_nonfinite(larger_key(seen.widest_pivot, seen.widest_x)) |
               equal(seen.least_pivot, splat_word(0)) |
               may_have_underflowed(level_of_bits(seen.least_pivot), seen.widest_x));
}

#endif

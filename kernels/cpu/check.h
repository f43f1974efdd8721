/* The residual check, one right-hand side a lane. Only solved systems count. Their A, b and x are finite, so
 * a sum may overflow but is never NaN, and a plain maximum loses nothing. */
#ifndef MGS_KERNELS_CPU_CHECK_H
#define MGS_KERNELS_CPU_CHECK_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/reference/reference.h"

enum { CHECK_ROWS = 4 / PARTS };

/* Follows one call through its batch. */
typedef struct checker {
    const mgs_batch *batch;
    int64_t next; /* the next system that is due; past the end if there is no check */
    int64_t period;
    double tolerance;
    double unit; /* n eps */
    real safe;   /* ratios under this surely pass */
    vector worst;
} checker;

static checker start_checker(const mgs_check *check, const mgs_batch *batch) {
    checker result = {.batch = batch,
                      .next = INT64_MAX,
                      .unit = (double)batch->problem.n * BY_PRECISION(FLT_EPSILON, DBL_EPSILON)};
    if (check) {
        const int64_t past = check->first % check->period;
        result.next = past == 0 ? 0 : check->period - past;
        result.period = check->period;
        result.tolerance = check->tolerance;
        result.safe = (real)fmin(fmax(check->tolerance * result.unit / 2, 0), 1);
    }
    return result;
}

static double worst_residual(const checker *check) {
    return largest(check->worst) / check->unit;
}

INLINE void pass_system(checker *check) {
    if (__builtin_add_overflow(check->next, check->period, &check->next))
        check->next = INT64_MAX;
}

/* The status of a solved system, whose x is written. Only the reference can scale a residual that overflows.
 */
static int32_t judge_system(checker *check, int64_t system, real ratio, int32_t status) {
    if (isinf(ratio))
        ratio = (real)mgs_reference_residual_ratio(check->batch, system);
    check->worst = larger(check->worst, splat(ratio));
    return ratio / check->unit > check->tolerance ? MGS_STATUS_INACCURATE : status;
}

INLINE vector capped(vector value) {
    return -larger(-value, splat(-BY_PRECISION(FLT_MAX, DBL_MAX)));
}

/* The scaled residual times n eps. */
INLINE vector residual_ratio(vector r_norm, vector a_norm, vector x_norm, vector b_norm) {
    const vector least = splat(BY_PRECISION(FLT_MIN, DBL_MIN));
    return r_norm / larger(capped(fused(capped(a_norm), larger(x_norm, least), b_norm)), least);
}

/* The ratio for one right-hand side of a different system in each lane. A lies by rows. Several rows at once
 * hide the latency of their sums; the last may be taken again, which changes no maximum. */
INLINE vector lanes_ratio_by(int rows, int n, const pack *a, int64_t a_stride, const pack *b, const pack *x,
                             int64_t stride) {
    vector r_norm = {0}, a_norm = {0}, x_norm = {0}, b_norm = {0};
    for (int top = 0; top < n; top += rows) {
        const pack *row[CHECK_ROWS];
        pack r[CHECK_ROWS];
        vector sum[CHECK_ROWS];
        UNROLL
        for (int i = 0; i < rows; i++) {
            const int64_t at = top + i < n ? top + i : n - 1;
            row[i] = a + at * a_stride;
            r[i] = b[at * stride];
            sum[i] = absolute(row[i][0]);
            b_norm = larger(b_norm, absolute(r[i]));
            x_norm = larger(x_norm, absolute(x[at * stride]));
            r[i] = minus_product(r[i], row[i][0], x[0]);
        }
        for (int64_t j = 1; j < n; j++) {
            UNROLL
            for (int i = 0; i < rows; i++) {
                const pack entry = held_pack(row[i][j]);
                sum[i] += absolute(entry);
                r[i] = minus_product(r[i], entry, x[j * stride]);
            }
        }
        UNROLL
        for (int i = 0; i < rows; i++) {
            a_norm = larger(a_norm, sum[i]);
            r_norm = larger(r_norm, absolute(r[i]));
        }
    }
    return residual_ratio(r_norm, a_norm, x_norm, b_norm);
}

NOINLINE vector lanes_ratio(int n, const pack *a, int64_t a_stride, const pack *b, const pack *x,
                            int64_t stride) {
    return lanes_ratio_by(CHECK_ROWS, n, a, a_stride, b, x, stride);
}

/* Applies the ratios of systems first .. first + LANES - 1 to their status. */
INLINE words judge_lanes(checker *check, int64_t first, vector ratio, words status) {
    words due = splat_word(-1);
    if (check->period == 1) {
        check->next += LANES;
    } else {
        for (due = (words){0}; check->next < first + LANES; pass_system(check))
            due |= lane_numbers() == (word)(check->next - first);
    }
    const mask counts = equal(status | ~due, (words){0});
    ratio = choose(counts, ratio, splat(-1));
    /* Numbers that are not negative are ordered as their bits are. */
    if (__builtin_expect(!any(greater((words)ratio, (words)splat(check->safe) - 1)), 1))
        check->worst = larger(check->worst, ratio);
    else
        for (int lane = 0; lane < LANES; lane++)
            if (ratio[lane] >= 0)
                status[lane] = judge_system(check, first + lane, ratio[lane], MGS_STATUS_SOLVED);
    return status;
}

#endif

/* I - gamma A, one system a lane. */
#ifndef MGS_KERNELS_CPU_LU_SHIFT_H
#define MGS_KERNELS_CPU_LU_SHIFT_H

#include "kernels/cpu/transpose.h"

INLINE const real *gamma_of(const mgs_batch *batch, int64_t system) {
    return (const real *)batch->gamma + mgs_start_of(batch, MGS_GAMMA, system, 1) * PARTS;
}

INLINE pack shifted(bool on_diagonal, pack gamma, pack entry) {
    pack identity = zero_pack();
    identity.part[0] = splat(on_diagonal);
    return minus_product(identity, gamma, entry);
}

/* Of the systems from `first` on. */
NOINLINE pack gamma_of_lanes(const mgs_batch *batch, int64_t first) {
    pack gamma = zero_pack();
    if (!batch->shares_gamma && !mgs_problem_is_listed(&batch->problem)) {
        gather_packed(gamma_of(batch, first), PARTS, gamma.part);
        return gamma;
    }
    for (int lane = 0; lane < LANES; lane++)
        for (int part = 0; part < PARTS; part++)
            gamma.part[part][lane] = gamma_of(batch, first + lane)[part];
    return gamma;
}

/* A lies by rows. */
NOINLINE void shift_lanes(const mgs_batch *batch, int64_t first, pack *a, int64_t stride) {
    const pack gamma = gamma_of_lanes(batch, first);
    for (int i = 0, n = batch->problem.n; i < n; i++, a += stride) {
        const pack diagonal = shifted(true, gamma, a[i]);
        UNROLL_4
        for (int j = 0; j < n; j++)
            a[j] = shifted(false, gamma, a[j]);
        a[i] = diagonal;
    }
}

#endif

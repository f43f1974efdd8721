/* What every kernel is given. Compiled as C, as CUDA C++ and by NVRTC. */
#ifndef MGS_KERNELS_BATCH_H
#define MGS_KERNELS_BATCH_H

#ifndef __CUDACC_RTC__
#include "kernels/operation.h"
#endif

/* A positive status k says that the matrix is singular: pivot k, counted from 1, is zero. */
enum {
    MGS_STATUS_SOLVED = 0,
    MGS_STATUS_NONFINITE = -1,
    MGS_STATUS_INACCURATE = -2,
    MGS_STATUS_NEARLY_SINGULAR = -3 /* no failure: x is right for A as given */
};

MGS_INLINE int mgs_status_is_solved(int32_t status) {
    return status == MGS_STATUS_SOLVED || status == MGS_STATUS_NEARLY_SINGULAR;
}

/* A system among others of any size: how many come before it, and the sums of their n and of their n^2. */
typedef struct mgs_listed_system {
    int64_t index, rows, entries;
} mgs_listed_system;

/* Systems packed end to end. Inputs are only read, outputs are wholly written, and no two overlap. An array
 * of no bytes may be null. Code that moves arrays goes through the list; kernels call them by name. */
typedef struct mgs_batch {
    mgs_problem problem;
    int64_t count;
#ifdef __CUDACC_RTC__ /* NVRTC 12.1 has no anonymous structs */
    const void *a, *b;
    void *x;
    int32_t *status, *pivots;
    const void *gamma, *damp;
    void *residual_norms;
#else
    union {
        void *arrays[MGS_ROLES];
        struct { /* in the order of mgs_role */
            const void *a, *b;
            void *x;
            int32_t *status, *pivots;
            const void *gamma, *damp;
            void *residual_norms;
        };
    };
#endif
    /* If the problem is listed, the arrays hold systems of other sizes too, and the batch has only these. */
    const mgs_listed_system *list;
    int32_t shares_gamma; /* its first entry serves every system */
} mgs_batch;

/* The entry at which a listed system's part of an array begins. */
MGS_INLINE int64_t mgs_listed_start(const mgs_problem *problem, const mgs_listed_system *listed,
                                    mgs_role role) {
    const mgs_operation operation = problem->operation;
    if (role == MGS_STATUS || role == MGS_GAMMA)
        return listed->index;
    if (role == MGS_PIVOTS)
        return listed->rows;
    return role == MGS_A || operation == MGS_OPERATION_INVERSE || operation == MGS_OPERATION_LU_FACTOR
               ? listed->entries
               : listed->rows * problem->nrhs;
}

/* The same for any system of a batch. `each` is the number of entries in its part. */
MGS_INLINE int64_t mgs_start_of(const mgs_batch *batch, mgs_role role, int64_t system, int64_t each) {
    if (role == MGS_GAMMA && batch->shares_gamma)
        return 0;
    return mgs_problem_is_listed(&batch->problem)
               ? mgs_listed_start(&batch->problem, batch->list + system, role)
               : system * each;
}

MGS_INLINE int32_t *mgs_status_of(const mgs_batch *batch, int64_t system) {
    return batch->status + mgs_start_of(batch, MGS_STATUS, system, 1);
}

/* Moves each array that is there on to a later system. */
MGS_INLINE void mgs_arrays_skip(const mgs_problem *problem, int64_t systems, void *arrays[MGS_ROLES]) {
    for (int role = 0; role < MGS_ROLES; role++)
        if (arrays[role])
            arrays[role] = (char *)arrays[role] + systems * mgs_problem_bytes(problem, (mgs_role)role);
}

/* Lays the inputs of `count` systems end to end in `memory`. */
MGS_INLINE void mgs_arrays_place_inputs(const mgs_problem *problem, int64_t count, char *memory,
                                        void *arrays[MGS_ROLES]) {
    for (int role = 0; role < MGS_ROLES; role++) {
        const int64_t bytes = count * mgs_problem_bytes_if(problem, (mgs_role)role, MGS_READ);
        arrays[role] = bytes > 0 ? memory : 0;
        memory += bytes;
    }
}

/* Checks the solved systems whose index in the job is a multiple of `period`. */
typedef struct mgs_check {
    double tolerance;
    int64_t period;
    int64_t first; /* index in the job of the batch's first system */
} mgs_check;

/* A residual that overflows is taken again with b and x scaled so that x is at most this. */
#define MGS_CHECK_SHRINK (1.0 / 4096)

typedef enum mgs_generator_kind {
    MGS_GENERATOR_UNIFORM,
    MGS_GENERATOR_NORMAL,
    MGS_GENERATOR_DOMINANT,
    MGS_GENERATOR_CONDITIONED
} mgs_generator_kind;

/* With a system's index, this fixes every entry of its A and b, whatever the layout. */
typedef struct mgs_generator {
    mgs_generator_kind kind;
    uint64_t seed;
    double cond; /* 2-norm condition number of the conditioned kind */
} mgs_generator;

#endif

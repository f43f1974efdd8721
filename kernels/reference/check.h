/* The residual check. Part of typed.h. */

static REAL TYPED(capped)(REAL value) {
    return value < LIMIT(MAX) ? value : LIMIT(MAX);
}

typedef struct {
    REAL a, b, x, r;
} TYPED(norms);

/* For one right-hand side, with b and x multiplied by `factor`. */
static TYPED(norms) TYPED(norms_of)(const mgs_batch *batch, int64_t system, int64_t column, REAL factor) {
    TYPED(norms) norms = {0};
    for (int i = 0; i < batch->problem.n; i++) {
        SCALAR r = TYPED(scaled)(TYPED(b_at)(batch, system, i, column), factor);
        REAL sum = 0;
        norms.b = TYPED(larger)(norms.b, TYPED(absolute)(r));
        norms.x = TYPED(larger)(
            norms.x, TYPED(absolute)(TYPED(scaled)(*TYPED(x_at)(batch, system, i, column), factor)));
        for (int j = 0; j < batch->problem.n; j++) {
            const SCALAR a = TYPED(a_at)(batch, system, i, j);
            sum += TYPED(absolute)(a);
            r = TYPED(minus_product)(r, a, TYPED(scaled)(*TYPED(x_at)(batch, system, j, column), factor));
        }
        norms.a = TYPED(larger)(norms.a, sum);
        norms.r = TYPED(larger)(norms.r, TYPED(absolute)(r));
    }
    return norms;
}

/* The largest scaled residual over one system's right-hand sides, times n eps. */
static double TYPED(residual_ratio)(const mgs_batch *batch, int64_t system) {
    REAL worst = 0;
    for (int64_t column = 0; column < mgs_problem_columns(&batch->problem); column++) {
        TYPED(norms) norms = TYPED(norms_of)(batch, system, column, 1);
        if (isinf(norms.r))
            norms = TYPED(norms_of)(batch, system, column,
                                    (REAL)MGS_CHECK_SHRINK / TYPED(larger)(TYPED(capped)(norms.x), 1));
        const REAL scale = MATH(fma)(TYPED(capped)(norms.a), TYPED(larger)(norms.x, LIMIT(MIN)), norms.b);
        worst = TYPED(larger)(worst, norms.r / TYPED(larger)(TYPED(capped)(scale), LIMIT(MIN)));
    }
    return isnan(worst) ? INFINITY : worst;
}

/* The first attempt of the operations that rest on Cholesky's factorization. Part of typed.h. */

/* Turns the upper triangle of the row-major `u` into U, where A is U* D^-1 U and D is the diagonal of U. A
 * pivot that is not a positive normal number leaves junk, and fails the screen. */
static void TYPED(eliminate_definite)(int64_t n, SCALAR *u) {
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            const SCALAR multiplier = TYPED(scaled)(TYPED(conjugate)(u[k * n + i]), 1 / u[k * n + k].part[0]);
            for (int j = i; j < n; j++)
                u[i * n + j] = TYPED(minus_product)(u[i * n + j], multiplier, u[k * n + j]);
        }
}

/* With a stored factor, `u` is that factor, and y keeps the quotients. */
static void TYPED(definite_forward)(int64_t n, const SCALAR *u, SCALAR *y, int is_stored) {
    for (int k = 0; k < n; k++) {
        const SCALAR t = TYPED(scaled)(y[k], 1 / u[k * n + k].part[0]);
        y[k] = is_stored ? t : y[k];
        for (int i = k + 1; i < n; i++)
            y[i] = TYPED(minus_product)(y[i], TYPED(conjugate)(u[k * n + i]), t);
    }
}

static void TYPED(definite_back)(int64_t n, const SCALAR *u, SCALAR *y) {
    for (int64_t k = n - 1; k >= 0; k--) {
        y[k] = TYPED(scaled)(y[k], 1 / u[k * n + k].part[0]);
        for (int i = 0; i < k; i++)
            y[i] = TYPED(minus_product)(y[i], u[i * n + k], y[k]);
    }
}

/* Solves for the probe, and screens the factor with it. `ratios` gets the weight of each row. */
static mgs_screen TYPED(screen_definite)(const mgs_batch *batch, int64_t system, const SCALAR *u,
                                         int32_t *ratios) {
    const int64_t n = batch->problem.n;
    uint32_t scales[MGS_MAX_N];
    SCALAR z[MGS_MAX_N];
    for (int i = 0; i < n; i++) {
        scales[i] = mgs_definite_scale(TYPED(leading_bits)(TYPED(a_at)(batch, system, i, i)), IS_DOUBLE);
        z[i] = TYPED(number)(TYPED(of_leading_bits)(scales[i] | mgs_probe_pattern(i, IS_DOUBLE)), 0);
    }
    TYPED(definite_forward)(n, u, z, 0);
    for (int k = 0; k < n; k++)
        z[k].part[0] +=
            z[k].part[0] < 0 ? -TYPED(of_leading_bits)(scales[k]) : TYPED(of_leading_bits)(scales[k]);
    TYPED(definite_back)(n, u, z);

    mgs_screen screen = {0};
    for (int k = 0; k < n; k++) {
        const uint32_t pivot = (uint32_t)(TYPED(bits)(u[k * n + k].part[0]) >> (IS_DOUBLE ? 32 : 0));
        mgs_screen_add_definite_step(&screen, pivot, scales[k], TYPED(leading_bits)(z[k]), IS_DOUBLE);
        ratios[k] = mgs_scale_ratio(scales[k], IS_DOUBLE);
    }
    return screen;
}

static void TYPED(refine_definite)(const mgs_batch *batch, int64_t system, int64_t column, const SCALAR *u,
                                   SCALAR *y) {
    const int n = batch->problem.n;
    for (int pass = 0; pass < mgs_cholesky_passes(&batch->problem); pass++) {
        SCALAR correction[MGS_MAX_N];
        for (int i = 0; i < n; i++)
            correction[i] = TYPED(precise_residual)(batch, system, i, column, y);
        TYPED(definite_forward)(n, u, correction, 0);
        TYPED(definite_back)(n, u, correction);
        for (int i = 0; i < n; i++)
            y[i] = TYPED(sum)(y[i], correction[i]);
    }
}

static int32_t TYPED(solve_with_factor)(const mgs_batch *batch, int64_t system, const SCALAR *u) {
    const int n = batch->problem.n;
    int32_t status = TYPED(diagonal_status)(n, u);
    for (int64_t column = 0; column < batch->problem.nrhs && status == MGS_STATUS_SOLVED; column++) {
        SCALAR y[MGS_MAX_N];
        for (int i = 0; i < n; i++)
            y[i] = TYPED(b_at)(batch, system, i, column);
        TYPED(definite_forward)(n, u, y, 1);
        TYPED(definite_back)(n, u, y);
        if (!TYPED(write_solution)(batch, system, column, y))
            status = MGS_STATUS_NONFINITE;
    }
    return TYPED(flag_stored)(batch, system, u, status);
}

static void TYPED(write_definite_factor)(const mgs_batch *batch, int64_t system, const SCALAR *u) {
    const int64_t n = batch->problem.n;
    const int is_lower = batch->problem.triangle == MGS_LOWER;
    for (int k = 0; k < n; k++) {
        const REAL root = MATH(sqrt)(u[k * n + k].part[0]);
        for (int j = 0; j < n; j++) {
            const SCALAR entry =
                j > k ? TYPED(scaled)(u[k * n + j], 1 / root) : TYPED(number)(j == k ? root : 0, 0);
            ((SCALAR *)batch
                 ->x)[system * n * n + position(&batch->problem, n, is_lower ? j : k, is_lower ? k : j)] =
                TYPED(tidy)(is_lower ? TYPED(conjugate)(entry) : entry);
        }
    }
}

static void TYPED(write_definite_logdet)(int64_t n, const SCALAR *u, SCALAR *x) {
    mgs_determinant product = {1, 0, 0};
    for (int k = 0; k < n; k++)
        product = mgs_determinant_times(product, u[k * n + k].part[0], 0, 0);
    x[0] = TYPED(number)(1, 0);
    x[1] = TYPED(number)(mgs_determinant_log(product.re, product.exponent), 0);
}

/* The results of a suspect are junk. */
static int32_t TYPED(cholesky)(const mgs_batch *batch, int64_t system, void *workspace) {
    const mgs_problem *problem = &batch->problem;
    const int n = problem->n;
    SCALAR *u = workspace;
    for (int i = 0; i < n; i++)
        for (int j = i; j < n; j++)
            u[i * n + j] = TYPED(a_at)(batch, system, i, j);
    if (mgs_operation_reads_factors(problem->operation))
        return TYPED(solve_with_factor)(batch, system, u);

    int32_t *ratios = (int32_t *)(u + (int64_t)n * n);
    TYPED(eliminate_definite)(n, u);
    mgs_screen screen = TYPED(screen_definite)(batch, system, u, ratios);
    for (int64_t column = 0; column < problem->nrhs; column++) {
        SCALAR y[MGS_MAX_N];
        mgs_screen_column solution = {0};
        for (int i = 0; i < n; i++)
            y[i] = TYPED(b_at)(batch, system, i, column);
        TYPED(definite_forward)(n, u, y, 0);
        TYPED(definite_back)(n, u, y);
        for (int k = 0; k < n; k++)
            mgs_screen_add_entry(&solution, ratios[k], TYPED(leading_bits)(y[k]));
        if (!mgs_rhs_is_zero(batch, system, column))
            mgs_screen_add_solution(&screen, solution, IS_DOUBLE);
        TYPED(refine_definite)(batch, system, column, u, y);
        if (!TYPED(write_solution)(batch, system, column, y))
            return MGS_STATUS_SUSPECT;
    }
    if (!mgs_screen_passes(&screen, n, IS_DOUBLE))
        return MGS_STATUS_SUSPECT;
    if (problem->operation == MGS_OPERATION_CHOLESKY_FACTOR)
        TYPED(write_definite_factor)(batch, system, u);
    if (problem->operation == MGS_OPERATION_CHOLESKY_LOGDET)
        TYPED(write_definite_logdet)(n, u, (SCALAR *)batch->x + 2 * system);
    return mgs_screen_passed_status(&screen, n, problem->operation, IS_DOUBLE);
}

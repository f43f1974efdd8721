/* The first attempt of the operations that rest on LU factors. Part of typed.h. */

static uint32_t TYPED(pivot_key)(SCALAR a, int original_row) {
    return (TYPED(leading_bits)(a) | MGS_ROW_TAG_MASK) - (uint32_t)original_row;
}

/* Factors the row-major `lu` in place. A pivot that is not a normal number leaves junk, and fails the screen.
 */
static void TYPED(factor)(int64_t n, SCALAR *lu, int32_t *pivots) {
    int original[MGS_MAX_N];
    for (int i = 0; i < n; i++)
        original[i] = i;
    for (int k = 0; k < n; k++) {
        int best = k;
        for (int i = k + 1; i < n; i++)
            if (TYPED(pivot_key)(lu[i * n + k], original[i]) >
                TYPED(pivot_key)(lu[best * n + k], original[best]))
                best = i;
        for (int j = 0; j < n; j++)
            TYPED(swap)(&lu[k * n + j], &lu[best * n + j]);
        original[best] = original[k];
        pivots[k] = best + 1;

        SCALAR reciprocal = TYPED(reciprocal)(lu[k * n + k]);
        for (int i = k + 1; i < n; i++) {
            SCALAR multiplier = lu[i * n + k] = TYPED(product)(lu[i * n + k], reciprocal);
            for (int j = k + 1; j < n; j++)
                lu[i * n + j] = TYPED(minus_product)(lu[i * n + j], multiplier, lu[k * n + j]);
        }
    }
}

static int32_t TYPED(stored_status)(int64_t n, const SCALAR *lu, const int32_t *pivots) {
    for (int k = 0; k < n; k++)
        if (pivots[k] <= k || pivots[k] > n)
            return MGS_STATUS_NONFINITE;
    return TYPED(diagonal_status)(n, lu);
}

static void TYPED(substitute_forward)(int64_t n, const SCALAR *lu, const int32_t *pivots, SCALAR *y) {
    for (int64_t k = 0; k < n; k++)
        TYPED(swap)(&y[k], &y[pivots[k] - 1]);
    for (int64_t i = 1; i < n; i++)
        for (int64_t k = 0; k < i; k++)
            y[i] = TYPED(minus_product)(y[i], lu[i * n + k], y[k]);
}

static void TYPED(substitute_back)(int64_t n, const SCALAR *lu, SCALAR *y) {
    for (int64_t i = n - 1; i >= 0; i--) {
        for (int64_t k = n - 1; k > i; k--)
            y[i] = TYPED(minus_product)(y[i], lu[i * n + k], y[k]);
        y[i] = TYPED(product)(y[i], TYPED(reciprocal)(lu[i * n + i]));
    }
}

static void TYPED(substitute_transposed)(int64_t n, const SCALAR *lu, const int32_t *pivots, SCALAR *y) {
    for (int64_t k = 0; k < n; k++) {
        y[k] = TYPED(product)(y[k], TYPED(reciprocal)(lu[k * n + k]));
        for (int64_t i = k + 1; i < n; i++)
            y[i] = TYPED(minus_product)(y[i], lu[k * n + i], y[k]);
    }
    for (int64_t k = n - 1; k > 0; k--)
        for (int64_t i = 0; i < k; i++)
            y[i] = TYPED(minus_product)(y[i], lu[k * n + i], y[k]);
    for (int64_t k = n - 1; k >= 0; k--)
        TYPED(swap)(&y[k], &y[pivots[k] - 1]);
}

static void TYPED(solve_column)(const mgs_batch *batch, int64_t system, int64_t column, const SCALAR *lu,
                                const int32_t *pivots, SCALAR *y) {
    const int n = batch->problem.n;
    for (int i = 0; i < n; i++)
        y[i] = TYPED(b_at)(batch, system, i, column);
    if (batch->problem.transpose != MGS_NOT_TRANSPOSED) {
        TYPED(substitute_transposed)(n, lu, pivots, y);
    } else {
        TYPED(substitute_forward)(n, lu, pivots, y);
        TYPED(substitute_back)(n, lu, y);
    }
}

/* Improves one solution as the problem asks, and writes it. Returns whether it is finite. */
static int TYPED(write_column)(const mgs_batch *batch, int64_t system, int64_t column, const SCALAR *lu,
                               const int32_t *pivots, SCALAR *y) {
    const int n = batch->problem.n;
    if (mgs_problem_corrects_quotient(&batch->problem)) {
        const SCALAR remainder = TYPED(minus_product)(TYPED(b_at)(batch, system, 0, column), lu[0], y[0]);
        const SCALAR quotient = TYPED(sum)(y[0], TYPED(product)(remainder, TYPED(reciprocal)(lu[0])));
        y[0] = isfinite(TYPED(magnitude)(quotient)) ? quotient : y[0];
    }
    for (int pass = 0; pass < batch->problem.refine; pass++) {
        SCALAR correction[MGS_MAX_N];
        for (int i = 0; i < n; i++)
            correction[i] = TYPED(precise_residual)(batch, system, i, column, y);
        TYPED(substitute_forward)(n, lu, pivots, correction);
        TYPED(substitute_back)(n, lu, correction);
        for (int i = 0; i < n; i++)
            y[i] = TYPED(sum)(y[i], correction[i]);
    }
    return TYPED(write_solution)(batch, system, column, y);
}

static int32_t TYPED(solve_stored)(const mgs_batch *batch, int64_t system, const SCALAR *lu) {
    const int n = batch->problem.n;
    const int32_t *pivots = batch->pivots + mgs_start_of(batch, MGS_PIVOTS, system, n);
    int32_t status = TYPED(stored_status)(n, lu, pivots);
    for (int64_t column = 0; column < batch->problem.nrhs && status == MGS_STATUS_SOLVED; column++) {
        SCALAR y[MGS_MAX_N];
        TYPED(solve_column)(batch, system, column, lu, pivots, y);
        if (!TYPED(write_column)(batch, system, column, lu, pivots, y))
            status = MGS_STATUS_NONFINITE;
    }
    return TYPED(flag_stored)(batch, system, lu, status);
}

static void TYPED(write_factors)(const mgs_batch *batch, int64_t system, const SCALAR *lu,
                                 const int32_t *pivots) {
    const int64_t n = batch->problem.n;
    SCALAR *x = (SCALAR *)batch->x + mgs_start_of(batch, MGS_X, system, n * n);
    for (int i = 0; i < n; i++) {
        batch->pivots[mgs_start_of(batch, MGS_PIVOTS, system, n) + i] = pivots[i];
        for (int j = 0; j < n; j++)
            x[position(&batch->problem, n, i, j)] = TYPED(tidy)(lu[i * n + j]);
    }
}

static void TYPED(write_determinant)(const mgs_batch *batch, int64_t system, const SCALAR *lu,
                                     const int32_t *pivots) {
    const int64_t n = batch->problem.n;
    SCALAR *x = batch->x;
    mgs_determinant product = {1, 0, 0};
    int swaps = 0;
    for (int k = 0; k < n; k++) {
        const SCALAR pivot = lu[k * n + k];
        product = mgs_determinant_times(product, pivot.part[0], pivot.part[IS_COMPLEX], IS_COMPLEX);
        swaps += pivots[k] != k + 1;
    }
    if (batch->problem.operation == MGS_OPERATION_DET) {
        const mgs_determinant value = mgs_determinant_value(product, swaps);
        x[system] = TYPED(tidy)(TYPED(number)(value.re, value.im));
        return;
    }
    const mgs_logdet result = mgs_determinant_finish(product, swaps, IS_COMPLEX);
    x[2 * system] = TYPED(tidy)(TYPED(number)(result.sign_re, result.sign_im));
    x[2 * system + 1] = TYPED(number)(result.log, 0);
}

static REAL TYPED(sum_of_moduli)(int n, const SCALAR *column) {
    REAL sum = 0;
    for (int i = 0; i < n; i++)
        sum += TYPED(modulus)(column[i]);
    return sum;
}

/* Returns whether the condition number is finite. */
static int TYPED(write_rcond)(const mgs_batch *batch, int64_t system, REAL inverse_norm) {
    const int n = batch->problem.n;
    REAL norm = 0;
    for (int j = 0; j < n; j++) {
        SCALAR column[MGS_MAX_N];
        for (int i = 0; i < n; i++)
            column[i] = TYPED(a_at)(batch, system, i, j);
        norm = TYPED(larger)(norm, TYPED(sum_of_moduli)(n, column));
    }
    ((REAL *)batch->x)[system] = 1 / TYPED(larger)(norm * inverse_norm, 1);
    return isfinite(norm * inverse_norm) != 0;
}

/* Solves for the probe, and screens the factors with it. `ratios` gets each pivot's ratio to its row's size.
 */
static mgs_screen TYPED(screen_factors)(const mgs_batch *batch, int64_t system, const SCALAR *lu,
                                        const int32_t *pivots, int32_t *ratios) {
    const int n = batch->problem.n;
    SCALAR sizes[MGS_MAX_N], z[MGS_MAX_N];
    for (int i = 0; i < n; i++) {
        uint32_t size = 0;
        for (int j = 0; j < n; j++) {
            const uint32_t exponent =
                TYPED(leading_bits)(TYPED(a_at)(batch, system, i, j)) & mgs_exponent_bits(IS_DOUBLE);
            size = exponent > size ? exponent : size;
        }
        sizes[i] = TYPED(number)(TYPED(of_leading_bits)(size), 0);
        z[i] = TYPED(number)(TYPED(of_leading_bits)(size | mgs_probe_pattern(i, IS_DOUBLE)), 0);
    }
    for (int k = 0; k < n; k++)
        TYPED(swap)(&sizes[k], &sizes[pivots[k] - 1]);
    TYPED(substitute_forward)(n, lu, pivots, z);
    for (int k = 0; k < n; k++)
        z[k].part[0] += z[k].part[0] < 0 ? -sizes[k].part[0] : sizes[k].part[0];
    TYPED(substitute_back)(n, lu, z);

    mgs_screen screen = {0};
    for (int64_t k = 0; k < n; k++) {
        const uint32_t pivot = TYPED(leading_bits)(lu[k * n + k]), size = TYPED(leading_bits)(sizes[k]);
        mgs_screen_add_step(&screen, pivot, size, TYPED(leading_bits)(z[k]), IS_DOUBLE);
        ratios[k] = mgs_pivot_ratio(pivot, size);
    }
    return screen;
}

/* The first attempt. The results of a suspect are junk. */
static int32_t TYPED(lu)(const mgs_batch *batch, int64_t system, void *workspace) {
    const mgs_problem *problem = &batch->problem;
    const int n = problem->n;
    SCALAR *lu = workspace;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            const SCALAR entry = TYPED(a_at)(batch, system, i, j);
            lu[i * n + j] = problem->transpose == MGS_ADJOINT ? TYPED(conjugate)(entry) : entry;
        }
    if (mgs_operation_reads_factors(problem->operation))
        return TYPED(solve_stored)(batch, system, lu);

    int32_t *pivots = (int32_t *)(lu + (int64_t)n * n), *ratios = pivots + n;
    TYPED(factor)(n, lu, pivots);
    mgs_screen screen = TYPED(screen_factors)(batch, system, lu, pivots, ratios);
    const int is_rcond = problem->operation == MGS_OPERATION_RCOND;
    REAL inverse_norm = 0;
    for (int64_t column = 0; column < mgs_problem_columns(problem); column++) {
        SCALAR y[MGS_MAX_N];
        mgs_screen_column solution = {0};
        TYPED(solve_column)(batch, system, column, lu, pivots, y);
        for (int k = 0; k < n; k++)
            mgs_screen_add_entry(&solution, ratios[k], TYPED(leading_bits)(y[k]));
        if (!mgs_rhs_is_zero(batch, system, column))
            mgs_screen_add_solution(&screen, solution, IS_DOUBLE);
        if (is_rcond)
            inverse_norm = TYPED(larger)(inverse_norm, TYPED(sum_of_moduli)(n, y));
        else if (!TYPED(write_column)(batch, system, column, lu, pivots, y))
            return MGS_STATUS_SUSPECT;
    }
    if (!mgs_screen_passes(&screen, n, IS_DOUBLE) ||
        (is_rcond && !TYPED(write_rcond)(batch, system, inverse_norm)))
        return MGS_STATUS_SUSPECT;
    if (problem->operation == MGS_OPERATION_LU_FACTOR)
        TYPED(write_factors)(batch, system, lu, pivots);
    if (mgs_operation_multiplies_pivots(problem->operation))
        TYPED(write_determinant)(batch, system, lu, pivots);
    return mgs_screen_passed_status(&screen, n, problem->operation, IS_DOUBLE);
}

/* One system's entries, and its precise residual. Part of typed.h. */

static SCALAR TYPED(b_at)(const mgs_batch *batch, int64_t system, int row, int64_t column) {
    const mgs_problem *problem = &batch->problem;
    if (mgs_operation_inverts(problem->operation))
        return TYPED(number)(row == column, 0);
    const SCALAR *b =
        (const SCALAR *)batch->b + mgs_start_of(batch, MGS_B, system, problem->n * problem->nrhs);
    return b[position(problem, problem->nrhs, row, column)];
}

static SCALAR TYPED(a_at)(const mgs_batch *batch, int64_t system, int row, int column) {
    const int64_t n = batch->problem.n;
    const SCALAR *a = (const SCALAR *)batch->a + mgs_start_of(batch, MGS_A, system, n * n);
    const SCALAR entry = a[position(&batch->problem, n, row, column)];
    if (mgs_problem_has(&batch->problem, MGS_GAMMA))
        return TYPED(minus_product)(TYPED(number)(row == column, 0),
                                    ((const SCALAR *)batch->gamma)[mgs_start_of(batch, MGS_GAMMA, system, 1)],
                                    entry);
    if (!mgs_problem_is_definite(&batch->problem))
        return entry;
    if (mgs_is_mirrored(batch->problem.triangle, row, column))
        return TYPED(conjugate)(a[position(&batch->problem, n, column, row)]);
    return row == column ? TYPED(number)(entry.part[0], 0) : entry;
}

static SCALAR *TYPED(x_at)(const mgs_batch *batch, int64_t system, int row, int64_t column) {
    const int64_t columns = mgs_problem_columns(&batch->problem);
    return (SCALAR *)batch->x + mgs_start_of(batch, MGS_X, system, batch->problem.n * columns) +
           position(&batch->problem, columns, row, column);
}

/* Takes a x from `sum`, and adds to `lost` all that rounding drops. */
static void TYPED(subtract_exactly)(REAL *sum, REAL *lost, REAL a, REAL x) {
    const REAL product = a * x, rounded = *sum - product, taken = *sum - rounded;
    *lost += ((*sum - (rounded + taken)) + (taken - product)) - MATH(fma)(a, x, -product);
    *sum = rounded;
}

/* One row of b - A x, summed in twice the precision. */
static SCALAR TYPED(precise_residual)(const mgs_batch *batch, int64_t system, int row, int64_t column,
                                      const SCALAR *x) {
    SCALAR sum = TYPED(b_at)(batch, system, row, column), lost = {{0}};
    for (int j = 0; j < batch->problem.n; j++) {
        const SCALAR a = TYPED(a_at)(batch, system, row, j);
        for (int part = 0; part <= IS_COMPLEX; part++) {
            TYPED(subtract_exactly)(&sum.part[part], &lost.part[part], a.part[0], x[j].part[part]);
            if (IS_COMPLEX)
                TYPED(subtract_exactly)
            (&sum.part[part], &lost.part[part], part ? a.part[IS_COMPLEX] : -a.part[IS_COMPLEX],
             x[j].part[IS_COMPLEX - part]);
        }
    }
    return TYPED(sum)(sum, lost);
}

/* Returns whether it is finite. */
static int TYPED(write_solution)(const mgs_batch *batch, int64_t system, int64_t column, const SCALAR *y) {
    int finite = 1;
    for (int i = 0; i < batch->problem.n; i++) {
        *TYPED(x_at)(batch, system, i, column) = TYPED(tidy)(y[i]);
        finite &= isfinite(TYPED(magnitude)(y[i])) != 0;
    }
    return finite;
}

/* The status that the diagonal of stored factors gives. */
static int32_t TYPED(diagonal_status)(int64_t n, const SCALAR *factors) {
    for (int k = 0; k < n; k++) {
        const REAL size = TYPED(magnitude)(factors[k * n + k]);
        if (!isnormal(size))
            return size == 0 ? k + 1 : MGS_STATUS_NONFINITE;
    }
    return MGS_STATUS_SOLVED;
}

static int TYPED(is_doubtful)(const mgs_batch *batch, int64_t system, const SCALAR *factors) {
    const int64_t n = batch->problem.n;
    const int is_definite = mgs_problem_is_definite(&batch->problem);
    int32_t least = MGS_LEVEL_TOP, largest = -MGS_LEVEL_TOP;
    for (int k = 0; k < n; k++) {
        const int32_t pivot =
            mgs_stored_pivot(TYPED(leading_bits)(factors[k * n + k]), is_definite, IS_DOUBLE);
        least = pivot < least ? pivot : least;
        largest = mgs_larger_level(largest, pivot);
    }
    int doubtful = batch->problem.transpose != MGS_NOT_TRANSPOSED &&
                   largest - least > mgs_transposed_spread_limit(IS_DOUBLE);
    for (int64_t column = 0; column < batch->problem.nrhs; column++) {
        int32_t size = 0;
        for (int i = 0; i < n; i++) {
            const SCALAR x = *TYPED(x_at)(batch, system, i, column);
            if (TYPED(magnitude)(x) != 0)
                size = mgs_larger_level(size, mgs_nonzero_size(TYPED(leading_bits)(x), IS_DOUBLE));
        }
        doubtful |= mgs_underflow_matters(least, size, IS_DOUBLE);
    }
    return doubtful;
}

/* A solve with stored factors has no second attempt, which would write NaN for it. Returns the status. */
static int32_t TYPED(flag_stored)(const mgs_batch *batch, int64_t system, const SCALAR *factors,
                                  int32_t status) {
    if (status == MGS_STATUS_SOLVED)
        return TYPED(is_doubtful)(batch, system, factors) ? MGS_STATUS_NEARLY_SINGULAR : status;
    for (int64_t column = 0; column < batch->problem.nrhs; column++)
        for (int i = 0; i < batch->problem.n; i++)
            *TYPED(x_at)(batch, system, i, column) = TYPED(number)(NAN, NAN);
    return status;
}

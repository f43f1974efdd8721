/* The first attempt of least squares. Part of typed.h. */

/* Row k of R, and then the chunk's rows, are `width` entries each: those of A, and one of b. */
typedef struct {
    int64_t n, width;
    SCALAR *r, *chunk;
} TYPED(qr);

/* Minus the dot product of two of the chunk's columns. */
static SCALAR TYPED(minus_dot)(const TYPED(qr) * qr, int rows, int k, int j) {
    SCALAR sum = TYPED(number)(0, 0);
    for (int i = 0; i < rows; i++)
        sum = TYPED(minus_product)(sum, TYPED(conjugate)(qr->chunk[i * qr->width + k]),
                                   qr->chunk[i * qr->width + j]);
    return sum;
}

/* Householder's reflection that folds column k of the chunk into the diagonal of R, which stays real. */
static void TYPED(reflect)(const TYPED(qr) * qr, int rows, int k) {
    SCALAR *top = qr->r + k * qr->width;
    const REAL before = top[k].part[0], squares = -TYPED(minus_dot)(qr, rows, k, k).part[0];
    const int is_idle = before == 0 && squares < (REAL)mgs_qr_least_square(IS_DOUBLE);
    const REAL after = is_idle ? 0 : MATH(sqrt)(MATH(fma)(before, before, squares));
    const REAL over_after = is_idle ? 0 : 1 / after, over_sum = is_idle ? 0 : 1 / (before + after);
    top[k].part[0] = after;
    for (int j = k + 1; j < qr->width; j++) {
        const SCALAR old = top[j], dot = TYPED(minus_dot)(qr, rows, k, j);
        for (int part = 0; part <= IS_COMPLEX; part++)
            top[j].part[part] = MATH(fma)(before, old.part[part], -dot.part[part]) * over_after;
        const SCALAR factor = TYPED(scaled)(TYPED(sum)(old, top[j]), over_sum);
        for (int i = 0; i < rows; i++)
            qr->chunk[i * qr->width + j] =
                TYPED(minus_product)(qr->chunk[i * qr->width + j], qr->chunk[i * qr->width + k], factor);
    }
}

/* Factors A beside one column of b, or beside zeros if there is none. Returns the residual's norm. */
static REAL TYPED(factor_qr)(const TYPED(qr) * qr, const mgs_batch *batch, int64_t system, int64_t column) {
    const mgs_problem *problem = &batch->problem;
    const int m = problem->m, n = problem->n, most = mgs_qr_chunk_rows(m);
    const SCALAR *a = batch->a, *b = batch->b;
    for (int k = 0; k < n; k++)
        for (int j = 0; j <= n; j++)
            qr->r[k * qr->width + j] = TYPED(number)(j == k ? mgs_qr_start(batch, system, IS_DOUBLE) : 0, 0);
    REAL squares = 0;
    for (int top = 0; top < m; top += most) {
        const int rows = m - top < most ? m - top : most;
        for (int i = 0; i < rows; i++) {
            for (int j = 0; j < n; j++)
                qr->chunk[i * qr->width + j] =
                    a[system * m * n + mgs_place(problem->layout, m, n, top + i, j)];
            qr->chunk[i * qr->width + n] =
                column < problem->nrhs ? b[system * m * problem->nrhs +
                                           mgs_place(problem->layout, m, problem->nrhs, top + i, column)]
                                       : TYPED(number)(0, 0);
        }
        for (int k = 0; k < n; k++)
            TYPED(reflect)(qr, rows, k);
        squares -= TYPED(minus_dot)(qr, rows, n, n).part[0];
    }
    return MATH(sqrt)(squares);
}

/* Substitutes back. `sizes` has the level of each column of R. */
static mgs_screen_column TYPED(substitute_qr)(const TYPED(qr) * qr, const int32_t *sizes, SCALAR *y) {
    mgs_screen_column seen = {0};
    for (int64_t i = qr->n - 1; i >= 0; i--) {
        for (int64_t k = qr->n - 1; k > i; k--)
            y[i] = TYPED(minus_product)(y[i], qr->r[i * qr->width + k], y[k]);
        y[i] = TYPED(scaled)(y[i], 1 / qr->r[i * qr->width + i].part[0]);
        mgs_screen_add_entry(&seen, sizes[i], TYPED(leading_bits)(y[i]));
    }
    return seen;
}

/* The results of a suspect are junk. */
static int32_t TYPED(least_squares)(const mgs_batch *batch, int64_t system, void *workspace) {
    const mgs_problem *problem = &batch->problem;
    const int n = problem->n;
    const TYPED(qr) qr = {n, n + 1, workspace, (SCALAR *)workspace + (int64_t)n * (n + 1)};
    int passes = 1;
    for (int64_t column = 0; column == 0 || column < problem->nrhs; column++) {
        const REAL norm = TYPED(factor_qr)(&qr, batch, system, column);
        mgs_qr_screen screen = {0, MGS_LEVEL_TOP, {0, 0}};
        int32_t sizes[MGS_MAX_FITTED] = {0};
        SCALAR y[MGS_MAX_FITTED];
        for (int j = 0; j < n; j++) {
            for (int k = 0; k <= j; k++)
                sizes[j] = mgs_larger_level(sizes[j], mgs_level(TYPED(leading_bits)(qr.r[k * qr.width + j])));
            screen.largest_column = mgs_larger_level(screen.largest_column, sizes[j]);
            screen.least_diagonal = -mgs_larger_level(
                -screen.least_diagonal, -mgs_level(TYPED(leading_bits)(qr.r[j * qr.width + j])));
            y[j] = TYPED(number)(TYPED(of_leading_bits)(mgs_qr_probe_bits(j, IS_DOUBLE)), 0);
        }
        screen.probe = TYPED(substitute_qr)(&qr, sizes, y);
        passes &= mgs_qr_matrix_passes(&screen, problem->m, IS_DOUBLE);
        if (problem->nrhs == 0)
            break;

        for (int i = 0; i < n; i++)
            y[i] = qr.r[i * qr.width + n];
        const mgs_screen_column x = TYPED(substitute_qr)(&qr, sizes, y);
        passes &= mgs_qr_solution_passes(&screen, x, mgs_level(TYPED(leading_bits)(TYPED(number)(norm, 0))),
                                         problem->m, IS_DOUBLE) ||
                  mgs_rhs_is_zero(batch, system, column);
        TYPED(write_solution)(batch, system, column, y);
        if (mgs_problem_has(problem, MGS_RESIDUAL_NORMS))
            ((REAL *)batch->residual_norms)[system * problem->nrhs + column] = norm;
    }
    return passes ? MGS_STATUS_SOLVED : MGS_STATUS_SUSPECT;
}

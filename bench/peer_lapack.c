/* OpenBLAS's gesv, through the Fortran interface: LAPACKE would add a scan for NaN. */
#include "bench/peer.h"

#include <stdlib.h>
#include <string.h>

typedef void gesv(const int *n, const int *nrhs, void *a, const int *lda, int *pivots, void *b,
                  const int *ldb, int *info);
gesv sgesv_, dgesv_, cgesv_, zgesv_;
typedef void posv(const char *triangle, const int *n, const int *nrhs, void *a, const int *lda, void *b,
                  const int *ldb, int *info, size_t triangle_length);
posv sposv_, dposv_, cposv_, zposv_;
typedef void gels(const char *transposed, const int *m, const int *n, const int *nrhs, void *a,
                  const int *lda, void *b, const int *ldb, void *work, const int *work_length, int *info,
                  size_t transposed_length);
gels sgels_, dgels_, cgels_, zgels_;
void openblas_set_num_threads(int threads);

static bool prepare(const mgs_problem *problem) {
    openblas_set_num_threads(1);
    return problem->nrhs > 0 && problem->nrhs <= INT32_MAX;
}

static void solve(const mgs_batch *share) {
    static gesv *const by_type[] = {sgesv_, dgesv_, cgesv_, zgesv_};
    const mgs_problem *problem = &share->problem;
    const int n = problem->n, nrhs = (int)problem->nrhs;
    const int64_t a_bytes = mgs_problem_matrix_bytes(problem), x_bytes = mgs_problem_rhs_bytes(problem);
    int pivots[MGS_MAX_N];
    for (int64_t system = 0; system < share->count; system++)
        by_type[problem->dtype](&n, &nrhs, (char *)share->a + system * a_bytes, &n, pivots,
                                (char *)share->x + system * x_bytes, &n, &share->status[system]);
}

const mgs_host_peer mgs_peer_lapack = {.in_place = true, .prepare = prepare, .solve = solve};

static void solve_definite(const mgs_batch *share) {
    static posv *const by_type[] = {sposv_, dposv_, cposv_, zposv_};
    const mgs_problem *problem = &share->problem;
    const int n = problem->n, nrhs = (int)problem->nrhs;
    const int64_t a_bytes = mgs_problem_matrix_bytes(problem), x_bytes = mgs_problem_rhs_bytes(problem);
    for (int64_t system = 0; system < share->count; system++)
        by_type[problem->dtype]("L", &n, &nrhs, (char *)share->a + system * a_bytes, &n,
                                (char *)share->x + system * x_bytes, &n, &share->status[system], 1);
}

/* gels leaves x at the top of b, so each b is copied, and x is not kept. The statuses stay unwritten without
 * memory. */
static void fit(const mgs_batch *share) {
    static gels *const by_type[] = {sgels_, dgels_, cgels_, zgels_};
    const mgs_problem *problem = &share->problem;
    const int m = problem->m, n = problem->n, nrhs = (int)problem->nrhs, length = 64 * (n + nrhs + 65);
    const int64_t a_bytes = mgs_problem_matrix_bytes(problem), b_bytes = mgs_problem_rhs_bytes(problem);
    char *b = malloc((size_t)(b_bytes + (int64_t)length * mgs_dtype_bytes(problem->dtype)));
    for (int64_t system = 0; b && system < share->count; system++) {
        memcpy(b, (const char *)share->b + system * b_bytes, (size_t)b_bytes);
        by_type[problem->dtype]("N", &m, &n, &nrhs, (char *)share->a + system * a_bytes, &m, b, &m,
                                b + b_bytes, &length, &share->status[system], 1);
    }
    free(b);
}

const mgs_host_peer mgs_peer_posv = {.in_place = true, .prepare = prepare, .solve = solve_definite};
const mgs_host_peer mgs_peer_gels = {.in_place = true, .prepare = prepare, .solve = fit};

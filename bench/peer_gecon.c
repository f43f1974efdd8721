/* LAPACK's estimate of rcond: lange, getrf and gecon, through the Fortran interface. */
#include "bench/peer.h"

#include <stddef.h>

typedef void getrf(const int *m, const int *n, void *a, const int *lda, int *pivots, int *info);
typedef void gecon(const char *norm, const int *n, const void *a, const int *lda, const void *a_norm,
                   void *rcond, void *work, void *more_work, int *info, size_t norm_length);
typedef float single_lange(const char *norm, const int *m, const int *n, const void *a, const int *lda,
                           void *work, size_t norm_length);
typedef double double_lange(const char *norm, const int *m, const int *n, const void *a, const int *lda,
                            void *work, size_t norm_length);
getrf sgetrf_, dgetrf_, cgetrf_, zgetrf_;
gecon sgecon_, dgecon_, cgecon_, zgecon_;
single_lange slange_, clange_;
double_lange dlange_, zlange_;
void openblas_set_num_threads(int threads);

static bool prepare(const mgs_problem *problem) {
    (void)problem;
    openblas_set_num_threads(1);
    return true;
}

static void solve(const mgs_batch *share) {
    static getrf *const factor[] = {sgetrf_, dgetrf_, cgetrf_, zgetrf_};
    static gecon *const estimate[] = {sgecon_, dgecon_, cgecon_, zgecon_};
    const mgs_problem *problem = &share->problem;
    const int n = problem->n, is_complex = mgs_dtype_is_complex(problem->dtype);
    const int64_t a_bytes = mgs_problem_matrix_bytes(problem), x_bytes = mgs_problem_result_bytes(problem);
    double work[4 * MGS_MAX_N], more_work[2 * MGS_MAX_N];
    int pivots[MGS_MAX_N];
    for (int64_t system = 0; system < share->count; system++) {
        void *a = (char *)share->a + system * a_bytes;
        int *info = &share->status[system];
        union {
            float in_single;
            double in_double;
        } norm;
        if (mgs_dtype_is_double(problem->dtype))
            norm.in_double = (is_complex ? zlange_ : dlange_)("1", &n, &n, a, &n, work, 1);
        else
            norm.in_single = (is_complex ? clange_ : slange_)("1", &n, &n, a, &n, work, 1);
        factor[problem->dtype](&n, &n, a, &n, pivots, info);
        if (*info == 0)
            estimate[problem->dtype]("1", &n, a, &n, &norm, (char *)share->x + system * x_bytes, work,
                                     more_work, info, 1);
    }
}

const mgs_host_peer mgs_peer_gecon = {.in_place = true, .prepare = prepare, .solve = solve};

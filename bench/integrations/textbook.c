/* LU with partial pivoting as a simulation code would write it, by columns and in place. */
#include "bench/integrations/sundials.h"

#include <math.h>

static inline void subtract(int64_t from, int64_t end, double scale, const double *restrict column,
                            double *restrict y) {
    for (int64_t i = from; i < end; i++)
        y[i] -= scale * column[i];
}

static inline void swap(double *a, double *b) {
    const double first = *a;
    *a = *b;
    *b = first;
}

bool mgs_textbook_factor(int64_t cells, int64_t n, double *a, int32_t *pivots) {
    for (int64_t cell = 0; cell < cells; cell++, a += n * n, pivots += n)
        for (int64_t k = 0; k < n; k++) {
            double *column = a + k * n;
            int64_t best = k;
            for (int64_t i = k + 1; i < n; i++)
                best = fabs(column[i]) > fabs(column[best]) ? i : best;
            if (column[best] == 0)
                return false;
            pivots[k] = (int32_t)best;
            for (int64_t j = 0; j < n && best != k; j++)
                swap(&a[j * n + k], &a[j * n + best]);
            const double reciprocal = 1 / column[k];
            for (int64_t i = k + 1; i < n; i++)
                column[i] *= reciprocal;
            for (int64_t j = k + 1; j < n; j++)
                subtract(k + 1, n, a[j * n + k], column, a + j * n);
        }
    return true;
}

void mgs_textbook_solve(int64_t cells, int64_t n, const double *a, const int32_t *pivots, const double *b,
                        double *x) {
    for (int64_t cell = 0; cell < cells; cell++, a += n * n, pivots += n, b += n, x += n) {
        for (int64_t k = 0; k < n; k++)
            x[k] = b[k];
        for (int64_t k = 0; k < n; k++)
            if (pivots[k] != k)
                swap(&x[k], &x[pivots[k]]);
        for (int64_t k = 0; k < n; k++)
            subtract(k + 1, n, x[k], a + k * n, x);
        for (int64_t k = n - 1; k >= 0; k--) {
            x[k] /= a[k * n + k];
            subtract(0, k, x[k], a + k * n, x);
        }
    }
}

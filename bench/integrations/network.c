/* A stiff network: five reversible reactions A + B <-> C + D for each species, with rates from 1 to 10^8. */
#include "bench/integrations/sundials.h"

#include <cvode/cvode.h>
#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 16, REACTIONS_PER_SPECIES = 5 };

/* Adds up dy, the Jacobian or both. */
static void react(int64_t n, const double *y, double *dy, double *jacobian) {
    unsigned short seed[3] = {1, 2, 3};
    for (int64_t reaction = 0; reaction < REACTIONS_PER_SPECIES * n; reaction++) {
        const double rate = pow(10, 8 * erand48(seed));
        int64_t species[4];
        for (int i = 0; i < 4; i++)
            species[i] = nrand48(seed) % n;
        for (int64_t first = 0; first < CELLS * n; first += n)
            for (int j = 0; j < 4; j++) {
                const double slope = (j < 2 ? rate : -rate) * y[first + species[j ^ 1]];
                for (int i = 0; i < 4; i++) {
                    const double signed_slope = i < 2 ? -slope : slope;
                    if (dy)
                        dy[first + species[i]] += signed_slope * y[first + species[j]] / 2;
                    if (jacobian)
                        jacobian[(first + species[j]) * n + species[i]] += signed_slope;
                }
            }
    }
}

static int change(double time, N_Vector y, N_Vector dy, void *n) {
    (void)time;
    N_VConst(0, dy);
    react(*(int64_t *)n, N_VGetArrayPointer(y), N_VGetArrayPointer(dy), NULL);
    return 0;
}

static int differentiate(double time, N_Vector y, N_Vector dy, SUNMatrix jacobian, void *n, N_Vector spare1,
                         N_Vector spare2, N_Vector spare3) {
    (void)time, (void)dy, (void)spare1, (void)spare2, (void)spare3;
    react(*(int64_t *)n, N_VGetArrayPointer(y), NULL, mgsolve_sundials_data(jacobian));
    return 0;
}

void mgs_network_record(mgs_newton_work *work, SUNContext sundials) {
    const int64_t n = work->n;
    N_Vector y = N_VNew_Serial(CELLS * n, sundials);
    SUNMatrix matrix = mgsolve_sundials_matrix(CELLS, n, MGSOLVE_HOST, NULL, sundials);
    SUNLinearSolver solver = matrix ? mgsolve_sundials_solver(NULL, y, matrix, sundials) : NULL;
    mgs_require(solver, mgsolve_sundials_message());
    unsigned short seed[3] = {4, 5, 6};
    for (int64_t i = 0; i < CELLS * n; i++)
        N_VGetArrayPointer(y)[i] = pow(10, -4 * erand48(seed));

    void *cvode = CVodeCreate(CV_BDF, sundials);
    double reached = 0;
    long setups = 0, solves = 0;
    mgs_require(cvode && !CVodeInit(cvode, change, 0, y) && !CVodeSStolerances(cvode, 1e-6, 1e-12) &&
                    !CVodeSetUserData(cvode, &work->n) && !CVodeSetMaxNumSteps(cvode, 10000) &&
                    !CVodeSetLinearSolver(cvode, solver, matrix) && !CVodeSetJacFn(cvode, differentiate) &&
                    !CVode(cvode, 1e-3, y, &reached, CV_NORMAL) &&
                    !CVodeGetNumLinSolvSetups(cvode, &setups) && !CVodeGetNumNonlinSolvIters(cvode, &solves),
                "CVODE failed");
    work->solves = (int)lround((double)solves / (double)setups);
    for (int64_t cell = 0; cell < work->cells; cell++) {
        memcpy(work->matrices + cell * n * n, mgsolve_sundials_data(matrix) + cell % CELLS * n * n,
               sizeof(double) * n * n);
        memcpy(work->rhs + cell * n, N_VGetArrayPointer(y) + cell % CELLS * n, sizeof(double) * n);
    }
    CVodeFree(&cvode);
    SUNLinSolFree(solver);
    SUNMatDestroy(matrix);
    N_VDestroy(y);
}

/* mgsolve as the linear solver of CVODE, on thousands of cells of Robertson's stiff kinetics.
 *
 * The cells are independent, so the Jacobian is block-diagonal. The run is repeated with CVODE's own band
 * solver, and compared. */
#include <cvode/cvode.h>
#include <math.h>
#include <mgsolve/sundials.h>
#include <nvector/nvector_serial.h>
#include <stdio.h>
#include <stdlib.h>
#include <sunlinsol/sunlinsol_band.h>
#include <sunmatrix/sunmatrix_band.h>

#if SUNDIALS_VERSION_MAJOR < 7
#define SUN_COMM_NULL NULL
#endif

enum { SPECIES = 3, CELLS = 2048, UNKNOWNS = SPECIES * CELLS };

#define END_TIME 4000.0
#define RELATIVE_TOLERANCE 1e-7
#define ABSOLUTE_TOLERANCE 1e-13

static double warmth_of(int cell) {
    return 0.5 + 1.5 * cell / CELLS;
}

static int react(double time, N_Vector state, N_Vector change, void *user) {
    (void)time, (void)user;
    for (int cell = 0; cell < CELLS; cell++) {
        const double *y = N_VGetArrayPointer(state) + SPECIES * cell, warmth = warmth_of(cell);
        double *dy = N_VGetArrayPointer(change) + SPECIES * cell;
        const double slow = 0.04 * warmth * y[0], back = 1e4 * y[1] * y[2], fast = 3e7 * warmth * y[1] * y[1];
        dy[0] = back - slow;
        dy[1] = slow - back - fast;
        dy[2] = fast;
    }
    return 0;
}

/* CVODE has zeroed the matrix. column[j][i] is the derivative of dy[i] by y[j]. */
static int differentiate(double time, N_Vector state, N_Vector change, SUNMatrix jacobian, void *user,
                         N_Vector spare1, N_Vector spare2, N_Vector spare3) {
    (void)time, (void)change, (void)user, (void)spare1, (void)spare2, (void)spare3;
    double(*column)[SPECIES] = (double(*)[SPECIES])mgsolve_sundials_data(jacobian);
    for (int cell = 0; cell < CELLS; cell++, column += SPECIES) {
        const double *y = N_VGetArrayPointer(state) + SPECIES * cell, warmth = warmth_of(cell);
        column[0][0] = -0.04 * warmth;
        column[0][1] = 0.04 * warmth;
        column[1][0] = 1e4 * y[2];
        column[1][1] = -1e4 * y[2] - 6e7 * warmth * y[1];
        column[1][2] = 6e7 * warmth * y[1];
        column[2][0] = 1e4 * y[1];
        column[2][1] = -1e4 * y[1];
    }
    return 0;
}

static void require(int succeeded, const char *complaint) {
    if (!succeeded) {
        fprintf(stderr, "%s\n", complaint);
        exit(1);
    }
}

/* Returns the number of steps. Without a function for the Jacobian, CVODE estimates a band matrix itself. */
static long integrate(const char *name, SUNLinearSolver solver, SUNMatrix matrix, CVLsJacFn jacobian,
                      N_Vector y, SUNContext sundials) {
    for (int i = 0; i < UNKNOWNS; i++)
        N_VGetArrayPointer(y)[i] = i % SPECIES == 0;
    void *cvode = CVodeCreate(CV_BDF, sundials);
    double reached = 0;
    require(cvode && !CVodeInit(cvode, react, 0, y) &&
                !CVodeSStolerances(cvode, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE) &&
                !CVodeSetMaxNumSteps(cvode, 5000) && !CVodeSetLinearSolver(cvode, solver, matrix) &&
                !CVodeSetJacFn(cvode, jacobian) && !CVode(cvode, END_TIME, y, &reached, CV_NORMAL),
            "CVODE failed");
    long steps = 0, factorisations = 0, solves = 0;
    CVodeGetNumSteps(cvode, &steps);
    CVodeGetNumLinSolvSetups(cvode, &factorisations);
    CVodeGetNumNonlinSolvIters(cvode, &solves);
    printf("%-12s %ld steps, %ld factorisations, %ld solves\n", name, steps, factorisations, solves);
    CVodeFree(&cvode);
    return steps;
}

int main(void) {
    SUNContext sundials = NULL;
    require(!SUNContext_Create(SUN_COMM_NULL, &sundials), "out of memory");
    N_Vector y = N_VNew_Serial(UNKNOWNS, sundials), expected = N_VNew_Serial(UNKNOWNS, sundials);
    require(y && expected, "out of memory");

    SUNMatrix blocks = mgsolve_sundials_matrix(CELLS, SPECIES, MGSOLVE_HOST, NULL, sundials);
    require(blocks != NULL, mgsolve_sundials_message());
    SUNLinearSolver ours = mgsolve_sundials_solver(NULL, y, blocks, sundials);
    require(ours != NULL, mgsolve_sundials_message());
    const long steps = integrate("mgsolve:", ours, blocks, differentiate, y, sundials);

    SUNMatrix band = SUNBandMatrix(UNKNOWNS, SPECIES - 1, SPECIES - 1, sundials);
    SUNLinearSolver theirs = band ? SUNLinSol_Band(y, band, sundials) : NULL;
    require(theirs != NULL, "out of memory");
    const long band_steps = integrate("band solver:", theirs, band, NULL, expected, sundials);

    int agreeing = 0;
    for (int i = 0; i < UNKNOWNS; i++) {
        const double wanted = N_VGetArrayPointer(expected)[i];
        agreeing += fabs(N_VGetArrayPointer(y)[i] - wanted) <= 100 * RELATIVE_TOLERANCE * fabs(wanted);
    }
    printf("%d of %d concentrations agree\n", agreeing, UNKNOWNS);

    SUNLinSolFree(ours);
    SUNLinSolFree(theirs);
    SUNMatDestroy(blocks);
    SUNMatDestroy(band);
    N_VDestroy(y);
    N_VDestroy(expected);
    SUNContext_Free(&sundials);
    /* Newton's method forgives a poor linear solver, at the price of more steps. */
    return agreeing == UNKNOWNS && steps < band_steps + band_steps / 4 ? 0 : 1;
}

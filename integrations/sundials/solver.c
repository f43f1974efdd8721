#include "integrations/sundials/matrix.h"

#include "api/grouped_factors.h"

#include <stdlib.h>
#include <string.h>

enum { FACTOR_STATUS, SOLVE_STATUS, SCRATCH, FACTORS, PIVOTS, ARRAYS };

typedef struct block_solver {
    mgs_matrix shape; /* without data */
    mgsolve_context *context, *own_context;
    mgs_grouped_factors *grouped; /* where it serves, in place of the plans and their last two arrays */
    mgsolve_plan *factor, *solve;
    void *arrays[ARRAYS];
    bool factored;
    sunindextype last_flag;
} block_solver;

static int free_solver(SUNLinearSolver solver) {
    block_solver *self = solver->content;
    if (self) {
        if (self->grouped)
            mgsolve_private_grouped_destroy(self->grouped);
        mgsolve_plan_destroy(self->factor);
        mgsolve_plan_destroy(self->solve);
        mgsolve_context_destroy(self->own_context);
        for (int i = 0; i < ARRAYS; i++)
            if (self->arrays[i])
                self->shape.storage->release(self->arrays[i]);
    }
    free(self);
    SUNLinSolFreeEmpty(solver);
    return 0;
}

static SUNLinearSolver_Type get_type(SUNLinearSolver solver) {
    (void)solver;
    return SUNLINEARSOLVER_DIRECT;
}

static SUNLinearSolver_ID get_id(SUNLinearSolver solver) {
    (void)solver;
    return SUNLINEARSOLVER_CUSTOM;
}

static sunindextype last_flag(SUNLinearSolver solver) {
    return ((const block_solver *)solver->content)->last_flag;
}

static const char *describe_status(int32_t status) {
    if (status == MGSOLVE_STATUS_NONFINITE)
        return "has or gives NaN or Inf";
    return status > 0 ? "is singular" : "has factors that growth or scaling has spoiled";
}

/* Returns `recoverable` if a block fails. */
static int execute(block_solver *self, mgsolve_plan *plan, mgsolve_batch batch, int recoverable) {
    const mgs_blocks blocks = self->shape.blocks;
    batch.size = sizeof batch;
    batch.count = blocks.count;
    batch.pivots.data = self->arrays[PIVOTS];
    batch.stream = blocks.stream;
    int64_t block = 0;
    int32_t status = 0;
    const mgsolve_code code =
        plan ? mgsolve_plan_execute(plan, &batch) : mgsolve_private_grouped_execute(self->grouped, &batch);
    const char *failure =
        code != MGSOLVE_SUCCESS
            ? mgsolve_context_message(self->context)
            : self->shape.storage->find_failure(blocks, batch.status, self->arrays[SCRATCH], &block, &status);
    if (failure)
        return self->last_flag = mgs_fail(SUNLS_PACKAGE_FAIL_UNREC, "%s", failure);
    self->last_flag = block < blocks.count ? block + 1 : 0;
    return self->last_flag == 0 ? 0
                                : mgs_fail(recoverable, "block %lld, counted from 1, %s",
                                           (long long)block + 1, describe_status(status));
}

static int setup(SUNLinearSolver solver, SUNMatrix matrix) {
    block_solver *self = solver->content;
    const mgs_matrix *a = mgs_matrix_of(matrix, &self->shape);
    self->factored = false;
    if (!a)
        return self->last_flag = SUNLS_ILL_INPUT;
    const mgsolve_batch batch = {
        .a.data = a->blocks.data, .x.data = self->arrays[FACTORS], .status = self->arrays[FACTOR_STATUS]};
    const int code = execute(self, self->factor, batch, SUNLS_LUFACT_FAIL);
    self->factored = code == 0;
    return code;
}

static int solve(SUNLinearSolver solver, SUNMatrix matrix, N_Vector x, N_Vector b, sunrealtype tolerance) {
    (void)matrix, (void)tolerance;
    block_solver *self = solver->content;
    const mgsolve_batch batch = {.a.data = self->arrays[FACTORS],
                                 .b.data = mgs_vector_data(&self->shape, b, "b"),
                                 .x.data = mgs_vector_data(&self->shape, x, "x"),
                                 .status = self->arrays[SOLVE_STATUS]};
    if (!batch.b.data || !batch.x.data)
        return self->last_flag = SUNLS_ILL_INPUT;
    /* Spoiled factors would give a wrong x with no sign of it. */
    if (!self->factored && self->last_flag > 0)
        return mgs_fail(SUNLS_PACKAGE_FAIL_REC, "the last SUNLinSolSetup failed");
    if (!self->factored)
        return self->last_flag =
                   mgs_fail(SUNLS_ILL_INPUT, "no SUNLinSolSetup has succeeded before this solve");
    return execute(self, self->solve, batch, SUNLS_PACKAGE_FAIL_REC);
}

/* Returns the cause of a failure, or null. */
static const char *prepare(block_solver *self, mgsolve_context *context) {
    const mgs_storage *storage = self->shape.storage;
    const size_t count = self->shape.blocks.count, n = self->shape.blocks.n;
    if (!context && mgsolve_context_create(&self->own_context) != MGSOLVE_SUCCESS)
        return "out of memory";
    self->context = context ? context : self->own_context;

    mgsolve_problem factor = {.size = sizeof factor,
                              .operation = MGSOLVE_LU_FACTOR,
                              .dtype = sizeof(mgs_real) == sizeof(float) ? MGSOLVE_FLOAT32 : MGSOLVE_FLOAT64,
                              .layout = MGSOLVE_COLUMN_MAJOR,
                              .memory = storage->memory,
                              .n = (int64_t)n};
    mgsolve_problem stored = factor;
    stored.operation = MGSOLVE_LU_SOLVE;
    stored.nrhs = 1;
    /* Sending the factors over the bus for each solve would cost more than the solve. */
    const bool cpu_alone = !context && storage->memory == MGSOLVE_HOST;
    if (cpu_alone && mgsolve_context_set(self->context, "backend", "cpu") != MGSOLVE_SUCCESS)
        return mgsolve_context_message(self->context);
    if (strcmp(mgsolve_version(), MGSOLVE_VERSION) == 0 &&
        mgsolve_private_grouped_create(self->context, &factor, (int64_t)count, &self->grouped) !=
            MGSOLVE_SUCCESS)
        return mgsolve_context_message(self->context);
    if (!self->grouped &&
        (mgsolve_plan_create(self->context, &factor, (int64_t)count, &self->factor) != MGSOLVE_SUCCESS ||
         mgsolve_plan_create(self->context, &stored, (int64_t)count, &self->solve) != MGSOLVE_SUCCESS))
        return mgsolve_context_message(self->context);

    const size_t bytes[ARRAYS] = {[FACTORS] = sizeof(mgs_real) * count * n * n,
                                  [PIVOTS] = sizeof(int32_t) * count * n,
                                  [FACTOR_STATUS] = sizeof(int32_t) * count,
                                  [SOLVE_STATUS] = sizeof(int32_t) * count,
                                  [SCRATCH] = sizeof(int64_t)};
    for (int i = 0; i < (self->grouped ? FACTORS : ARRAYS); i++) {
        const char *failure = storage->allocate(bytes[i], &self->arrays[i]);
        if (failure)
            return failure;
    }
    return NULL;
}

SUNLinearSolver mgsolve_sundials_solver(mgsolve_context *context, N_Vector y, SUNMatrix matrix,
                                        SUNContext sundials) {
    const mgs_matrix *a = mgs_matrix_of(matrix, NULL);
    if (!a || !mgs_vector_data(a, y, "y"))
        return NULL;
    SUNLinearSolver solver = sundials ? SUNLinSolNewEmpty(sundials) : NULL;
    block_solver *self = solver ? solver->content = calloc(1, sizeof *self) : NULL;
    const char *failure = sundials ? "out of memory" : "the SUNContext is null";
    if (self) {
        self->shape = *a;
        self->shape.blocks.data = NULL;
        failure = prepare(self, context);
    }
    if (failure) {
        mgs_fail(0, "cannot make the solver: %s", failure);
        if (solver)
            free_solver(solver);
        return NULL;
    }
    *solver->ops = (struct _generic_SUNLinearSolver_Ops){.gettype = get_type,
                                                         .getid = get_id,
                                                         .setup = setup,
                                                         .solve = solve,
                                                         .lastflag = last_flag,
                                                         .free = free_solver};
    return solver;
}

const int32_t *mgsolve_sundials_status(SUNLinearSolver solver) {
    if (solver && solver->ops->free == free_solver)
        return ((const block_solver *)solver->content)->arrays[FACTOR_STATUS];
    mgs_fail(0, "the solver was not made by mgsolve_sundials_solver");
    return NULL;
}

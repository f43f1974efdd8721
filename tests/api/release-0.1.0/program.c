/* A program built against the headers of release 0.1.0, which must run on every later library. Neither it nor
 * those headers may change to suit a later one. */
#include <math.h>
#include <mgsolve/compat.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef COLLECTIVE
#include <mgsolve/mgsolve_mpi.h>
#endif

#ifdef MGSOLVE_VERSION_NUMBER
#error "these are not the headers of release 0.1.0"
#endif

#define REQUIRE(condition) require(condition, #condition, __LINE__)

static mgsolve_context *context;

static void require(int holds, const char *condition, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: %s does not hold: %s\n", line, condition, mgsolve_context_message(context));
    exit(1);
}

/* A library that reads beyond `size` finds no zeros there. */
static struct {
    mgsolve_problem problem;
    unsigned char after_problem[256];
    mgsolve_batch batch;
    unsigned char after_batch[256];
} call;

/* Two row-major systems with exact answers. The second is singular. */
static const double a[2][4] = {{1, 4, 2, 4}, {1, 2, 2, 4}}, b[2][2] = {{9, 10}, {1, 1}};
static double x[2][4];
static int32_t status[2];

static void prepare(mgsolve_operation operation, int64_t nrhs) {
    memset(&call, 0xff, sizeof call);
    memset(x, 0, sizeof x);
    call.problem =
        (mgsolve_problem){sizeof call.problem, operation, MGSOLVE_FLOAT64, MGSOLVE_ROW_MAJOR, .n = 2, nrhs};
    call.batch = (mgsolve_batch){sizeof call.batch,         2,           .a.data = a,
                                 .b.data = nrhs ? b : NULL, .x.data = x, .status = status};
}

static int gives(double first, double second) {
    return status[0] == MGSOLVE_STATUS_SOLVED && status[1] == 2 && x[0][0] == first && x[0][1] == second;
}

static int runs(void) {
    return mgsolve_run(context, &call.problem, &call.batch) == MGSOLVE_SUCCESS;
}

static void use_every_operation(void) {
    prepare(MGSOLVE_SOLVE, 1);
    REQUIRE(runs() && gives(1, 2));
    prepare(MGSOLVE_INVERSE, 0);
    REQUIRE(runs() && gives(-1, 1));
    prepare(MGSOLVE_LOGDET, 0);
    REQUIRE(runs() && x[0][0] == -1 && fabs(x[0][1] - log(4)) < 1e-15);

    double factors[2][4];
    int32_t pivots[2][2];
    prepare(MGSOLVE_LU_FACTOR, 0);
    call.batch.pivots.data = pivots;
    REQUIRE(runs() && gives(2, 4) && pivots[0][0] == 2);
    memcpy(factors, x, sizeof factors);
    const mgsolve_operation with_factors[] = {MGSOLVE_LU_SOLVE, MGSOLVE_LU_SOLVE_TRANSPOSE,
                                              MGSOLVE_LU_SOLVE_ADJOINT};
    for (int i = 0; i < 3; i++) {
        prepare(with_factors[i], 1);
        call.batch.a.data = factors;
        call.batch.pivots.data = pivots;
        REQUIRE(runs() && (i == 0 ? gives(1, 2) : gives(-4, 6.5)));
    }
}

static void count_line(void *lines, int level, const char *line) {
    *(int *)lines += level > 0 && *line;
}

static void use_a_plan(void) {
    int lines = 0;
    mgsolve_plan *plan = NULL;
    REQUIRE(!mgsolve_context_set_log(context, count_line, &lines));
    REQUIRE(!mgsolve_context_set(context, "verbose", "2"));
    prepare(MGSOLVE_SOLVE, 1);
    const void *const matrices[] = {a[0], a[1]};
    call.batch.a = (mgsolve_input){.ld = 2, .pointers = matrices};
    call.batch.b.stride = MGSOLVE_SHARED;
    call.batch.x = (mgsolve_output){x, .ld = 1, .stride = 4, .inc = 1};
    REQUIRE(!mgsolve_plan_create(context, &call.problem, 2, &plan));
    REQUIRE(!mgsolve_plan_execute(plan, &call.batch) && gives(1, 2));
    REQUIRE(*mgsolve_plan_describe(plan) && lines > 0);
    mgsolve_plan_destroy(plan);
    REQUIRE(!mgsolve_context_set_log(context, NULL, NULL));
}

static void use_the_short_calls(void) {
    prepare(MGSOLVE_SOLVE, 1);
    REQUIRE(!mgsolve_solve(context, MGSOLVE_FLOAT64, MGSOLVE_ROW_MAJOR, 2, 1, 2, a, b, x, status) &&
            gives(1, 2));
    REQUIRE(mgsolve_context_load(context, NULL) == MGSOLVE_INVALID && *mgsolve_context_message(context));
    float matrix = 4, right_side = 2, answer = 0, *answers = &answer;
    int info = 1;
    REQUIRE(gpuLinearSolverBatched(1, &matrix, &right_side, &answers, &info, 1) == 0 && answer == 0.5F);
}

int main(void) {
    REQUIRE(*mgsolve_version() && !mgsolve_context_create(&context));
    use_every_operation();
    use_a_plan();
    use_the_short_calls();
#ifdef COLLECTIVE
    int provided = 0, rank = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    REQUIRE(mgsolve_mpi_load(context, NULL, 0, MPI_COMM_WORLD) == MGSOLVE_INVALID);
    prepare(MGSOLVE_SOLVE, 1);
    REQUIRE(!mgsolve_mpi_run(context, &call.problem, &call.batch, 0, MPI_COMM_WORLD) &&
            (rank != 0 || gives(1, 2)));
    MPI_Finalize();
#endif
    mgsolve_context_destroy(context);
    return 0;
}

/* Rank 0 holds a batch, and all ranks solve it.
 *     mpicc mpi.c $(pkg-config --cflags --libs mgsolve_mpi) -lm && mpirun -n 4 ./a.out [solver.conf] */
#include <math.h>
#include <mgsolve/mgsolve_mpi.h>
#include <stdio.h>

enum { N = 16, COUNT = 5000, ROOT = 0 };

typedef struct arrays {
    double a[COUNT][N][N], b[COUNT][N], x[COUNT][N];
    int32_t status[COUNT];
} arrays;

/* Every entry of system s's solution is s. */
static void fill(arrays *data) {
    for (int s = 0; s < COUNT; s++)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) {
                data->a[s][i][j] = i == j ? 2 * N : sin(s + i * j);
                data->b[s][i] += data->a[s][i][j] * s;
            }
}

static int count_right(const arrays *data) {
    int right = 0;
    for (int s = 0; s < COUNT; s++) {
        double error = 0;
        for (int i = 0; i < N; i++)
            error += fabs(data->x[s][i] - s);
        right += data->status[s] == MGSOLVE_STATUS_SOLVED && error < 1e-8;
    }
    return right;
}

int main(int argc, char **argv) {
    int provided = 0, rank = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mgsolve_context *context = NULL;
    mgsolve_context_create(&context); /* if that fails on one rank, the next call fails on all */

    /* Any memory would do, but the ranks of the root's node solve this in place. It goes with the context. */
    void *memory = NULL;
    int failed = (argc > 1 && mgsolve_mpi_load(context, argv[1], ROOT, MPI_COMM_WORLD)) ||
                 mgsolve_mpi_alloc(context, sizeof(arrays), &memory, ROOT, MPI_COMM_WORLD);
    arrays *data = memory;
    const mgsolve_problem problem = {
        .size = sizeof problem, .dtype = MGSOLVE_FLOAT64, .layout = MGSOLVE_ROW_MAJOR, .n = N, .nrhs = 1};
    mgsolve_batch batch = {.size = sizeof batch, .count = COUNT};
    if (rank == ROOT && !failed) {
        fill(data);
        batch.a.data = data->a;
        batch.b.data = data->b;
        batch.x.data = data->x;
        batch.status = data->status;
    }
    failed = failed || mgsolve_mpi_run(context, &problem, &batch, ROOT, MPI_COMM_WORLD);

    if (rank == ROOT && failed) {
        fprintf(stderr, "%s\n", mgsolve_context_message(context));
    } else if (rank == ROOT) {
        const int right = count_right(data);
        printf("%d of %d systems solved\n", right, COUNT);
        failed = right != COUNT;
    }
    mgsolve_context_destroy(context);
    MPI_Finalize();
    return failed;
}

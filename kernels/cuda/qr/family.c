/* The least-squares kernels: within a warp, within a block, and for any shape. */
#include "kernels/cuda/family.h"

#include "kernels/cuda/qr/memory.h"
#include "kernels/qr.h"

extern const char mgs_qr_image[];

/* Places in a variant's parameters. */
enum { RHS_COLUMNS = 2, TRIANGLE_IN_SCRATCH };

static bool is_qr(const mgs_problem *problem) {
    return mgs_factorization_of(problem) == MGS_QR;
}

static bool takes_one_pass(const mgs_problem *problem) {
    return is_qr(problem) && problem->n + problem->nrhs <= MGS_QR_MOST_THREADS;
}

static mgs_geometry geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int32_t *parameter = variant->parameter;
    const int element = mgs_dtype_bytes(problem->dtype), n = problem->n, columns = parameter[RHS_COLUMNS];
    const int rows = variant->family == MGS_FAMILY_GENERAL ? MGS_QR_MOST_ROWS : mgs_qr_chunk_rows(problem->m);
    const int systems = parameter[MGS_THREADS] / (n + columns), in_scratch = parameter[TRIANGLE_IN_SCRATCH];
    return (mgs_geometry){
        .threads = parameter[MGS_THREADS],
        .shared_bytes = systems * mgs_qr_system_bytes(element, n, columns, !in_scratch,
                                                      2 * mgs_qr_column_bytes(element, rows)),
        .systems = systems,
        .turns = 1,
        .scratch_bytes = in_scratch ? (int64_t)systems * mgs_qr_triangle_bytes(element, n, columns) : 0,
        .work = {.size = n, .rhs_columns = columns}};
}

/* The smallest block above `after` threads that keeps at least `percent` of them busy, or 0. */
static int next_block(int width, int after, int percent) {
    for (int threads = after + MGS_WARP; threads <= MGS_QR_MOST_THREADS; threads += MGS_WARP)
        if (100 * (threads / width * width) >= percent * threads)
            return threads;
    return 0;
}

static int usual_block(int width) {
    const int threads = next_block(width, 0, 80);
    return threads ? threads : (int)mgs_round_up(width, MGS_WARP);
}

static void offer(mgs_candidates *self) {
    const mgs_problem *problem = self->problem;
    const int nrhs = (int)problem->nrhs, width = problem->n + nrhs,
              words = mgs_qr_chunk_rows(problem->m) * mgs_words_of(problem);
    const int registers = 36 + 6 * mgs_words_of(problem) + (words <= 32 ? 2 * words : words);
    const int blocks[] = {usual_block(width), next_block(width, usual_block(width), 90),
                          (int)mgs_round_up(width, MGS_WARP)};
    for (int i = 0; i < MGS_COUNT(blocks); i++)
        if (blocks[i])
            mgs_offer(self, (mgs_variant){MGS_FAMILY_LEAST_SQUARES, {blocks[i], 0, nrhs}}, registers);
}

static void write_name(const mgs_problem *problem, const mgs_variant *variant,
                       char name[MGS_VARIANT_NAME_BYTES]) {
    snprintf(name, MGS_VARIANT_NAME_BYTES, "qr m=%d n=%d blocks=%dx%d", problem->m, problem->n,
             variant->parameter[MGS_BLOCKS], variant->parameter[MGS_THREADS]);
}

static void write_type(const mgs_problem *problem, const mgs_variant *variant,
                       char type[MGS_KERNEL_TYPE_BYTES]) {
    snprintf(type, MGS_KERNEL_TYPE_BYTES, "LeastSquares<%s, %d, %d, %d, %d, mgs_layout(%d), %d>",
             mgs_dtype_name(problem->dtype), mgs_qr_chunk_rows(problem->m), problem->m, problem->n,
             (int)problem->nrhs, (int)problem->layout, variant->parameter[MGS_THREADS]);
}

static void offer_general(mgs_candidates *self) {
    const int n = self->problem->n, columns = (int)mgs_min(self->problem->nrhs, MGS_QR_MOST_THREADS - n);
    mgs_variant variant = {MGS_FAMILY_GENERAL, {usual_block(n + columns), 0, columns}};
    variant.parameter[TRIANGLE_IN_SCRATCH] = mgs_blocks_by_shared(self, &variant) == 0;
    self->variants[self->count++] = variant;
}

static mgs_geometry lanes_geometry(const mgs_problem *problem, const mgs_variant *variant) {
    const int element = mgs_dtype_bytes(problem->dtype), n = problem->n, nrhs = (int)problem->nrhs;
    const int lanes = variant->parameter[MGS_LANES], systems = MGS_WARP / lanes;
    const int chunk =
        mgs_qr_chunk_entries(element, problem->layout, mgs_qr_chunk_rows(problem->m), n + nrhs, lanes);
    return (mgs_geometry){.threads = MGS_WARP,
                          .shared_bytes = mgs_whole_vectors(systems * chunk * element) +
                                          systems * mgs_qr_system_bytes(element, n, nrhs, true, 0),
                          .systems = systems,
                          .turns = 4};
}

/* Registers for a chunk of that many columns. */
static int chunk_words(const mgs_problem *problem, int columns) {
    return columns * mgs_qr_chunk_rows(problem->m) * mgs_words_of(problem);
}

static int lanes_for(const mgs_problem *problem, int columns) {
    return (int)mgs_max(mgs_divide_up(problem->n + problem->nrhs, columns), problem->nrhs + 1);
}

static void offer_columns(mgs_candidates *self, int columns) {
    const mgs_problem *problem = self->problem;
    if (columns < 1 || lanes_for(problem, columns) > MGS_WARP)
        return;
    const int lanes = lanes_for(problem, columns),
              held = (int)mgs_divide_up(problem->n + problem->nrhs, lanes);
    const int registers = chunk_words(problem, held + 1) + 36 + (6 + 2 * held) * mgs_words_of(problem);
    mgs_offer(self, (mgs_variant){MGS_FAMILY_LEAST_SQUARES_IN_LANES, {MGS_WARP, 0, lanes}},
              (int)mgs_min(registers, MGS_MOST_REGISTERS));
}

/* The default gives a lane the most columns that leave room to keep the reflection's. It does without that
 * room where a warp would have fewer than four systems. */
static void offer_lanes(mgs_candidates *self) {
    const int room = MGS_QR_MOST_HELD_BYTES / 4 / chunk_words(self->problem, 1), most = (int)mgs_min(room, 5);
    if (room > 1 && lanes_for(self->problem, room - 1) <= MGS_WARP / 4)
        offer_columns(self, (int)mgs_min(room - 1, most));
    for (int columns = most; columns > most - 3; columns--)
        offer_columns(self, columns);
}

static void write_lanes_name(const mgs_problem *problem, const mgs_variant *variant,
                             char name[MGS_VARIANT_NAME_BYTES]) {
    snprintf(name, MGS_VARIANT_NAME_BYTES, "qr m=%d n=%d lanes=%d blocks=%d", problem->m, problem->n,
             variant->parameter[MGS_LANES], variant->parameter[MGS_BLOCKS]);
}

static void write_lanes_type(const mgs_problem *problem, const mgs_variant *variant,
                             char type[MGS_KERNEL_TYPE_BYTES]) {
    snprintf(type, MGS_KERNEL_TYPE_BYTES, "LeastSquaresInLanes<%s, %d, %d, %d, %d, mgs_layout(%d), %d>",
             mgs_dtype_name(problem->dtype), mgs_qr_chunk_rows(problem->m), problem->m, problem->n,
             (int)problem->nrhs, (int)problem->layout, variant->parameter[MGS_LANES]);
}

const mgs_family mgs_family_least_squares_in_lanes = {
    MGS_FAMILY_LEAST_SQUARES_IN_LANES, takes_one_pass,          lanes_geometry, offer_lanes,
    .name = write_lanes_name,          .type = write_lanes_type};
const mgs_family mgs_family_least_squares = {MGS_FAMILY_LEAST_SQUARES, takes_one_pass,    geometry, offer,
                                             .name = write_name,       .type = write_type};
const mgs_family mgs_family_general_least_squares = {MGS_FAMILY_GENERAL, is_qr,        geometry,
                                                     offer_general,      mgs_qr_image, "mgs_solve_qr_"};

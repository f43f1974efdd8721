#include "api/arguments.h"

#include "api/mixed.h"
#include "api/overlap.h"

#include "base/sizes.h"
#include "config/config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define REFUSE(...) mgs_error_set(error, MGS_INVALID, __VA_ARGS__)
#define FARTHEST ((int64_t)1 << 56) /* entries; beyond any address space, and no sum of a few overflows */

/* The structs' sizes in the first release, whose programs every later one serves. */
enum { SMALLEST_PROBLEM = 40, SMALLEST_BATCH = 192, LARGEST_STRUCT = 4096 };

_Static_assert((int)MGSOLVE_INVALID == MGS_INVALID && (int)MGSOLVE_FAILED == MGS_FAILED, "the same codes");
_Static_assert((int)MGSOLVE_STATUS_NONFINITE == MGS_STATUS_NONFINITE &&
                   (int)MGSOLVE_STATUS_INACCURATE == MGS_STATUS_INACCURATE &&
                   (int)MGSOLVE_STATUS_NEARLY_SINGULAR == MGS_STATUS_NEARLY_SINGULAR,
               "the same statuses");

static const mgs_dtype dtypes[] = {[MGSOLVE_FLOAT32] = MGS_FLOAT32,
                                   [MGSOLVE_FLOAT64] = MGS_FLOAT64,
                                   [MGSOLVE_COMPLEX64] = MGS_COMPLEX64,
                                   [MGSOLVE_COMPLEX128] = MGS_COMPLEX128};

/* Members that an earlier header lacks are zero in the copy. A struct from a later header is welcome as long
 * as it asks for nothing new. */
static mgs_code copy_struct(const char *name, const void *given, size_t smallest, void *copy, size_t known,
                            mgs_error *error) {
    if (!given)
        return REFUSE("%s is null", name);
    const size_t size = *(const size_t *)given;
    if (size < smallest || size > LARGEST_STRUCT)
        return REFUSE("%s.size is %zu: set it to sizeof(mgsolve_%s)", name, size, name);
    for (size_t i = known; i < size; i++)
        if (((const char *)given)[i])
            return REFUSE("%s sets a member that mgsolve " MGSOLVE_VERSION " does not have, at byte %zu",
                          name, i);
    memset(copy, 0, known);
    memcpy(copy, given, size < known ? size : known);
    return MGS_OK;
}

static mgs_code check_range(const char *name, int64_t value, int64_t low, int64_t high, const char *takes,
                            mgs_error *error) {
    return low <= value && value <= high ? MGS_OK : REFUSE("%s is %" PRId64 ", not %s", name, value, takes);
}

static mgs_code read_operation(int code, mgs_problem *problem, mgs_error *error) {
    for (mgs_operation operation = 0; operation < MGS_OPERATIONS; operation++) {
        const mgs_operation_row *row = mgs_operation_row_of(operation);
        if (code >= row->public_code &&
            code - row->public_code <= (mgs_operation_transposes(operation) ? MGS_ADJOINT : 0)) {
            problem->operation = operation;
            problem->transpose = (mgs_transpose)(code - row->public_code);
            return MGS_OK;
        }
    }
    return REFUSE("operation is %d, not one of mgsolve_operation", code);
}

mgs_code mgs_read_problem(const mgsolve_problem *callers, mgs_problem *problem, bool *on_device,
                          const int32_t **sizes, mgs_error *error) {
    mgsolve_problem given[1];
    MGS_TRY(copy_struct("problem", callers, SMALLEST_PROBLEM, given, sizeof given, error));
    *problem = (mgs_problem){0};
    MGS_TRY(read_operation((int)given->operation, problem, error));
    MGS_TRY(check_range("dtype", (int)given->dtype, 1, MGS_COUNT(dtypes) - 1, "one of mgsolve_dtype", error));
    MGS_TRY(check_range("layout", (int)given->layout, MGSOLVE_ROW_MAJOR, MGSOLVE_COLUMN_MAJOR,
                        "MGSOLVE_ROW_MAJOR or MGSOLVE_COLUMN_MAJOR", error));
    MGS_TRY(check_range("memory", (int)given->memory, MGSOLVE_HOST, MGSOLVE_DEVICE,
                        "MGSOLVE_HOST or MGSOLVE_DEVICE", error));
    if (given->sizes && !mgs_operation_can_be_listed(problem->operation))
        return REFUSE("sizes is given, but %s takes one size: make a call for each",
                      mgs_operation_name(problem->operation));
    if (given->sizes)
        MGS_TRY(check_range("n", given->n, 0, 0, "0, as it must be beside sizes", error));
    else
        MGS_TRY(check_range("n", given->n, 1, MGS_MAX_N, "from 1 to 1024", error));
    if (mgs_operation_takes_rhs(problem->operation))
        MGS_TRY(check_range("nrhs", given->nrhs, 0, INT32_MAX, "from 0 to 2147483647", error));
    else
        MGS_TRY(check_range("nrhs", given->nrhs, 0, 0, "0, as it must be for an operation with no b", error));
    MGS_TRY(check_range("triangle", (int)given->triangle, 0,
                        mgs_problem_is_definite(problem) ? MGSOLVE_UPPER : 0,
                        "0, or for Cholesky MGSOLVE_UPPER", error));

    for (mgs_role role = MGS_GAMMA; role < MGS_ROLES; role++)
        if (mgs_direction_of(problem->operation, role) != MGS_ABSENT)
            problem->extras |= given->extras & mgs_extra_of(role);
    if (problem->extras != given->extras)
        return REFUSE("extras is %u, which asks for an array that %s does not have", given->extras,
                      mgs_operation_name(problem->operation));
    if (mgs_operation_has_m(problem->operation))
        MGS_TRY(mgs_check_tall_shape(given->m, given->n, mgs_problem_has(problem, MGS_DAMP), error));
    else
        MGS_TRY(check_range("m", given->m, 0, 0, "0, as it must be for square matrices", error));
    problem->m = (int32_t)given->m;

    problem->triangle = given->triangle == MGSOLVE_UPPER ? MGS_UPPER : MGS_LOWER;
    problem->dtype = dtypes[given->dtype];
    problem->layout = given->layout == MGSOLVE_ROW_MAJOR ? MGS_ROW_MAJOR : MGS_COLUMN_MAJOR;
    problem->n = (int32_t)given->n;
    problem->nrhs = given->nrhs;
    problem->extras |= given->sizes ? MGS_EXTRA_LIST : 0;
    *sizes = given->sizes;
    *on_device = given->memory == MGSOLVE_DEVICE;
    return MGS_OK;
}

static bool is_near(int64_t step, int64_t steps) {
    int64_t reach = 0;
    return mgs_multiply(step, mgs_max(steps, 1), &reach) && -FARTHEST <= reach && reach <= FARTHEST;
}

/* `layout` says along which axis `inc` steps. */
static mgs_code read_array(const char *name, mgsolve_input given, mgs_block block, mgs_layout layout,
                           int64_t count, mgs_operand *operand, mgs_error *error) {
    *operand = (mgs_operand){0};
    if (count == 0 || block.rows * block.columns == 0)
        return MGS_OK;
    if (!given.data && !given.pointers)
        return REFUSE("%s is null: give %s.data or %s.pointers", name, name, name);
    if (given.pointers && (given.data || given.stride))
        return REFUSE("%s.pointers takes the place of %s.data and %s.stride, which must be zero", name, name,
                      name);
    if (given.data && !given.stride && (given.ld || given.inc) && count > 1)
        return REFUSE("%s.stride is 0 beside an ld or inc: give the entries from one system to the next, or "
                      "MGSOLVE_SHARED",
                      name);

    const bool by_rows = layout == MGS_ROW_MAJOR;
    const int64_t inner = by_rows ? block.columns : block.rows, outer = by_rows ? block.rows : block.columns;
    const int64_t inc = given.inc ? given.inc : 1;
    if (inc == 1 && given.ld && -inner < given.ld && given.ld < inner)
        return REFUSE("%s.ld is %" PRId64 ", which does not step over the %" PRId64 " entries of a %s", name,
                      given.ld, inner, by_rows ? "row" : "column");
    if (!is_near(inc, inner))
        return REFUSE("%s.inc is %" PRId64 ", which reaches beyond any memory", name, inc);
    const int64_t ld = given.ld ? given.ld : inner * inc;
    if (!is_near(ld, outer))
        return REFUSE("%s.ld is %" PRId64 ", which reaches beyond any memory", name, ld);
    const int64_t packed = given.pointers ? 0 : inner * outer;
    const int64_t stride = given.stride == MGSOLVE_SHARED ? 0 : given.stride ? given.stride : packed;
    if (!is_near(stride, count))
        return REFUSE("count %" PRId64 " and %s.stride %" PRId64 " reach beyond any memory", count, name,
                      stride);
    *operand = (mgs_operand){(void *)given.data, (void *const *)given.pointers, stride, by_rows ? ld : inc,
                             by_rows ? inc : ld};
    return MGS_OK;
}

static mgsolve_input as_input(const mgsolve_output *given) {
    return (mgsolve_input){given->data, given->ld, given->stride, (const void *const *)given->pointers,
                           given->inc};
}

int mgs_list_arguments(const mgs_operands *operands, mgs_argument arguments[MGS_ROLES]) {
    const mgs_problem *problem = &operands->problem;
    int count = 0;
    for (mgs_role role = 0; role < MGS_ROLES; role++)
        if (mgs_operand_is_given(&operands->arrays[role]))
            arguments[count++] =
                (mgs_argument){mgs_role_name(role), &operands->arrays[role], mgs_block_of(problem, role),
                               mgs_direction_of(problem->operation, role) == MGS_WRITTEN};
    return count;
}

static mgs_code check_addresses(const mgs_argument *argument, const mgs_operands *operands, bool on_device,
                                mgs_error *error) {
    const mgs_operand *operand = argument->operand;
    const int unit = argument->block.entry_bytes >= 8 && mgs_dtype_is_double(operands->problem.dtype) ? 8 : 4;
    if ((uintptr_t)operand->data % unit)
        return REFUSE("%s is not aligned to %d bytes", argument->name, unit);
    if ((uintptr_t)operand->pointers % sizeof(void *))
        return REFUSE("%s.pointers is not aligned as an array of pointers", argument->name);
    for (int64_t i = 0; operand->pointers && !on_device && i < operands->count; i++)
        if (!operand->pointers[i] || ((uintptr_t)operand->pointers[i] & (unit - 1)))
            return REFUSE("%s.pointers[%" PRId64 "] is null or not aligned to %d bytes", argument->name, i,
                          unit);
    return MGS_OK;
}

/* Whether each axis steps over all that the axes with shorter steps cover, so that no two entries meet. */
static bool is_nested(const mgs_argument *argument, int64_t count) {
    const mgs_operand *operand = argument->operand;
    const int64_t steps[] = {llabs(operand->batch_stride), llabs(operand->row_stride),
                             llabs(operand->column_stride)};
    const int64_t lengths[] = {operand->pointers ? 1 : count, argument->block.rows, argument->block.columns};
    for (int axis = 0; axis < 3; axis++) {
        int64_t covered = 0;
        for (int other = 0; other < 3; other++)
            if (other != axis && steps[other] <= steps[axis])
                covered += steps[other] * (lengths[other] - 1);
        if (lengths[axis] > 1 && steps[axis] <= covered)
            return false;
    }
    return true;
}

static bool is_same_array(const mgs_argument *one, const mgs_argument *other, int64_t count) {
    const mgs_operand *p = one->operand, *q = other->operand;
    return p->data == q->data && p->pointers == q->pointers && one->block.rows == other->block.rows &&
           one->block.entry_bytes == other->block.entry_bytes && one->block.columns == other->block.columns &&
           (count == 1 || p->batch_stride == q->batch_stride) &&
           (one->block.rows == 1 || p->row_stride == q->row_stride) &&
           (one->block.columns == 1 || p->column_stride == q->column_stride);
}

static mgs_code check_arrays(const mgs_operands *operands, bool on_device, mgs_error *error) {
    mgs_argument arguments[MGS_ROLES];
    const int listed = mgs_list_arguments(operands, arguments);
    for (const mgs_argument *one = arguments; one < arguments + listed; one++) {
        MGS_TRY(check_addresses(one, operands, on_device, error));
        if (one->written && !is_nested(one, operands->count))
            return REFUSE("%s is written, but its stride, ld and inc let entries overlap", one->name);
        for (const mgs_argument *other = arguments; other < one; other++) {
            const bool in_place =
                one->operand == &operands->arrays[MGS_X] && is_same_array(one, other, operands->count);
            if ((one->written || other->written) && !in_place &&
                mgs_arguments_overlap(one, other, operands->count))
                return REFUSE("%s overlaps %s; only an x that is described exactly as a or b may", one->name,
                              other->name);
        }
    }
    return MGS_OK;
}

mgs_code mgs_read_batch(const mgsolve_batch *callers, const mgs_problem *problem, bool on_device,
                        mgs_operands *operands, mgs_error *error) {
    mgsolve_batch given[1];
    MGS_TRY(copy_struct("batch", callers, SMALLEST_BATCH, given, sizeof given, error));
    const int64_t count = given->count;
    MGS_TRY(check_range("count", count, 0, MGS_MOST_SYSTEMS, "a number of systems", error));
    const mgsolve_input arrays[MGS_ROLES] = {[MGS_A] = given->a,
                                             [MGS_B] = given->b,
                                             [MGS_X] = as_input(&given->x),
                                             [MGS_STATUS] = {given->status},
                                             [MGS_PIVOTS] = as_input(&given->pivots),
                                             [MGS_GAMMA] = given->gamma,
                                             [MGS_DAMP] = given->damp,
                                             [MGS_RESIDUAL_NORMS] = as_input(&given->residual_norms)};
    if (mgs_operation_takes_rhs(problem->operation) && problem->nrhs == 0 &&
        (given->b.data || given->b.pointers || given->x.data || given->x.pointers))
        return REFUSE("nrhs is 0, but b or x is given: set nrhs to the columns of b");
    if (given->stream && !on_device)
        return REFUSE("stream is given, but the problem's memory is MGSOLVE_HOST");
    if (!given->status && count > 0)
        return REFUSE("status is null");

    *operands = (mgs_operands){.problem = *problem, .count = count};
    for (mgs_role role = 0; role < MGS_ROLES; role++) {
        const mgs_array_form form = mgs_operation_row_of(problem->operation)->arrays[role];
        const bool is_given = arrays[role].data || arrays[role].pointers;
        if (is_given && form.direction == MGS_ABSENT)
            return REFUSE("%s is given, but this operation has none", mgs_role_name(role));
        if (is_given && role >= MGS_GAMMA && !mgs_problem_has(problem, role))
            return REFUSE("%s is given, but the problem's extras lack its MGSOLVE_WITH_ value",
                          mgs_role_name(role));
        if (mgs_problem_is_listed(problem)) {
            MGS_TRY(mgs_read_mixed_array(role, arrays[role], &operands->arrays[role], error));
            continue;
        }
        MGS_TRY(read_array(mgs_role_name(role), arrays[role], mgs_block_of(problem, role),
                           form.columns == MGS_NO_AXIS ? MGS_COLUMN_MAJOR : problem->layout, count,
                           &operands->arrays[role], error));
    }
    return mgs_problem_is_listed(problem) ? MGS_OK : check_arrays(operands, on_device, error);
}

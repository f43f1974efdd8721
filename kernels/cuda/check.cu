// The residual check of docs/numerics.md. One lane sums a whole row, which fixes the order and so the bits;
// only maxima cross lanes.
#include "kernels/cuda/auxiliary.h"

#include <float.h>

namespace {

// While other items of a system may still read its status, "inaccurate" is spelt this way, so that they can
// tell it from a system that came in flagged.
constexpr int32_t found_inaccurate = INT32_MIN;
constexpr int warp_lanes = 32;

template <typename Real, int parts> struct Scalar { Real part[parts]; };

template <typename Real> __device__ Real absolute(Scalar<Real, 1> a) {
    return fabs(a.part[0]);
}

template <typename Real> __device__ Real absolute(Scalar<Real, 2> a) {
    return fabs(a.part[0]) + fabs(a.part[1]);
}

template <typename Real>
__device__ Scalar<Real, 1> minus_product(Scalar<Real, 1> c, Scalar<Real, 1> l, Scalar<Real, 1> u) {
    return {{fma(-l.part[0], u.part[0], c.part[0])}};
}

template <typename Real>
__device__ Scalar<Real, 2> minus_product(Scalar<Real, 2> c, Scalar<Real, 2> l, Scalar<Real, 2> u) {
    return {{fma(l.part[1], u.part[1], fma(-l.part[0], u.part[0], c.part[0])),
             fma(-l.part[1], u.part[0], fma(-l.part[0], u.part[1], c.part[1]))}};
}

template <typename Real, int parts>
__device__ Scalar<Real, parts> scaled(Scalar<Real, parts> a, Real factor) {
    for (Real &part : a.part)
        part *= factor;
    return a;
}

// Unlike fmax, this keeps a NaN.
template <typename Real> __device__ Real larger(Real a, Real b) {
    return a > b || a != a ? a : b;
}

template <typename Real> __device__ Real capped(Real value) {
    const Real most = sizeof(Real) == 8 ? (Real)DBL_MAX : (Real)FLT_MAX;
    return value < most ? value : most;
}

// Raises each value to its largest within the group, in the group's first lane. The whole block calls this.
template <typename Real, int count> __device__ void reduce(Real (&values)[count], int lanes) {
#pragma unroll 1
    for (int distance = min(lanes, warp_lanes) / 2; distance > 0; distance /= 2)
        for (Real &value : values)
            value = larger(value, __shfl_xor_sync(~0U, value, distance));
    if (lanes <= warp_lanes)
        return;
    __shared__ Real of_warp[MGS_AUXILIARY_THREADS / warp_lanes][count];
    const int warp = threadIdx.x / warp_lanes;
    if (threadIdx.x % warp_lanes == 0)
        for (int i = 0; i < count; i++)
            of_warp[warp][i] = values[i];
    __syncthreads();
    if ((threadIdx.x & (lanes - 1)) == 0)
#pragma unroll 1
        for (int other = warp + 1; other < warp + lanes / warp_lanes; other++)
            for (int i = 0; i < count; i++)
                values[i] = larger(values[i], of_warp[other][i]);
    __syncthreads();
}

template <typename Real, int parts, int columns> struct Norms {
    using Entry = Scalar<Real, parts>;
    static constexpr int per_load = 16 / sizeof(Entry);
    struct alignas(16) Load {
        Entry entry[per_load];
    };

    // |A|, then |r|, |x| and |b| for each column.
    Real value[1 + 3 * columns] = {};
    __device__ Real &r(int column) {
        return value[1 + 3 * column];
    }
    __device__ Real &x(int column) {
        return value[2 + 3 * column];
    }
    __device__ Real &b(int column) {
        return value[3 + 3 * column];
    }

    // One system's part of an array, whose complex numbers may be aligned only as their parts are.
    struct Array {
        const Real *start;
        int64_t row_step, column_step;

        __device__ Array(const mgs_gpu_batch &batch, mgs_role role, int64_t system)
            : start((const Real *)mgs_gpu_system(&batch, role, sizeof(Entry), system)),
              row_step(batch.arrays[role].row_stride * parts),
              column_step(batch.arrays[role].column_stride * parts) {}

        __device__ const Entry &operator()(int64_t row, int64_t column) const {
            return *(const Entry *)(start + row * row_step + column * column_step);
        }
    };

    static __device__ Entry a_at(const mgs_gpu_batch &batch, int64_t system, const Array &a, int i, int j) {
        const mgs_problem &problem = batch.problem;
        const bool definite = mgs_problem_is_definite(&problem);
        const bool mirrored = definite && mgs_is_mirrored(problem.triangle, i, j);
        Entry entry = a(mirrored ? j : i, mirrored ? i : j);
        if (mgs_problem_has(&problem, MGS_GAMMA))
            return minus_product(Entry{{Real(i == j)}}, Array(batch, MGS_GAMMA, system)(0, 0), entry);
        if (parts == 2 && definite && (mirrored || i == j))
            entry.part[parts - 1] = mirrored ? -entry.part[parts - 1] : 0;
        return entry;
    }

    // Takes in the rows lane, lane + lanes, ... A last item repeats the last column to fill itself.
    __device__ void add_rows(const mgs_gpu_batch &batch, int64_t system, int64_t first_column, int lane,
                             int lanes) {
        const int n = batch.problem.n;
        const int64_t nrhs = columns == 1 ? 1 : mgs_problem_columns(&batch.problem);
        const bool inverse = columns > 1 && mgs_problem_equals_identity(&batch.problem);
        const Array a(batch, MGS_A, system), xs(batch, MGS_X, system), bs(batch, MGS_B, system);
        int64_t own[columns];
        for (int c = 0; c < columns; c++)
            own[c] = min(first_column + c, nrhs - 1);
        // Lanes a row apart meet in the same cache banks, which wide loads make up for.
        const bool wide = a.column_step == parts && n % per_load == 0 &&
                          ((size_t)a.start | a.row_step * sizeof(Real)) % sizeof(Load) == 0;

#pragma unroll 1
        for (int i = lane; i < n; i += lanes) {
            Real sum = 0;
            Entry residual[columns];
            for (int c = 0; c < columns; c++) {
                residual[c] = inverse ? Entry{{Real(i == own[c])}} : bs(i, own[c]);
                b(c) = larger(b(c), absolute(residual[c]));
                x(c) = larger(x(c), absolute(xs(i, own[c])));
            }
            const auto take = [&](Entry entry, int j) {
                sum += absolute(entry);
                for (int c = 0; c < columns; c++)
                    residual[c] = minus_product(residual[c], entry, xs(j, own[c]));
            };
            if (mgs_problem_is_definite(&batch.problem) || mgs_problem_has(&batch.problem, MGS_GAMMA)) {
#pragma unroll 1
                for (int j = 0; j < n; j++)
                    take(a_at(batch, system, a, i, j), j);
            } else if (wide) {
#pragma unroll(columns == 1 ? 2 : 1)
                for (int j = 0; j < n; j += per_load) {
                    const Load load = *(const Load *)(&a(i, 0) + j);
                    for (int k = 0; k < per_load; k++)
                        take(load.entry[k], j + k);
                }
            } else {
#pragma unroll(columns == 1 ? 4 : 1)
                for (int j = 0; j < n; j++)
                    take(a(i, j), j);
            }
            value[0] = larger(value[0], sum);
            for (int c = 0; c < columns; c++)
                r(c) = larger(r(c), absolute(residual[c]));
        }
    }

    // Takes a column's norms again, by one thread, with b and x scaled down.
    __device__ void shrink(const mgs_gpu_batch &batch, int64_t system, int64_t column, int c) {
        const int n = batch.problem.n;
        const Real factor = Real(MGS_CHECK_SHRINK) / larger(capped(x(c)), Real(1));
        const Array a(batch, MGS_A, system), xs(batch, MGS_X, system), bs(batch, MGS_B, system);
        r(c) = x(c) = b(c) = 0;
#pragma unroll 1
        for (int i = 0; i < n; i++) {
            Entry residual = scaled(mgs_problem_equals_identity(&batch.problem) ? Entry{{Real(i == column)}}
                                                                                : bs(i, column),
                                    factor);
            b(c) = larger(b(c), absolute(residual));
            x(c) = larger(x(c), absolute(scaled(xs(i, column), factor)));
#pragma unroll 1
            for (int j = 0; j < n; j++)
                residual =
                    minus_product(residual, a_at(batch, system, a, i, j), scaled(xs(j, column), factor));
            r(c) = larger(r(c), absolute(residual));
        }
    }

    __device__ double scaled_residual(const mgs_gpu_batch &batch, int64_t system, int64_t first_column) {
        const int n = batch.problem.n;
        const Real least = sizeof(Real) == 8 ? (Real)DBL_MIN : (Real)FLT_MIN;
        Real worst = 0;
#pragma unroll
        for (int c = 0; c < columns; c++) {
            if (isinf(r(c)))
                shrink(batch, system, min(first_column + c, mgs_problem_columns(&batch.problem) - 1), c);
            const Real scale = capped(fma(capped(value[0]), larger(x(c), least), b(c)));
            worst = larger(worst, r(c) / larger(scale, least));
        }
        return worst != worst ? (double)INFINITY
                              : worst / (n * (sizeof(Real) == 8 ? DBL_EPSILON : FLT_EPSILON));
    }
};

template <typename Real, int parts, int columns> __device__ void check(const mgs_check_arguments &arguments) {
    const mgs_gpu_batch &batch = arguments.batch;
    mgs_check_cut cut = mgs_check_cut_batch(&batch, &arguments.check);
    const mgs_suspects *const listed = arguments.listed;
    const bool is_listed = listed && listed->last_count < mgs_suspects_room(batch.count);
    if (is_listed)
        cut.items = listed->last_count * cut.items_per_system;
    const int groups = MGS_AUXILIARY_THREADS / cut.lanes, group = threadIdx.x / cut.lanes;
    const int lane = threadIdx.x % cut.lanes;
    double worst[1] = {0};

    for (int64_t base = (int64_t)blockIdx.x * groups; base < cut.items; base += (int64_t)gridDim.x * groups) {
        const int64_t item = min(base + group, cut.items - 1);
        const int64_t sample = columns == 1 ? item : item / cut.items_per_system;
        const int64_t system =
            is_listed ? listed->systems[sample] : cut.first_system + sample * arguments.check.period;
        const bool exists = base + group < cut.items && system >= 0 && system < batch.count;
        int32_t *const place = mgs_gpu_status(&batch, exists ? system : 0);
        const int32_t status = exists ? *place : MGS_STATUS_NONFINITE;
        const bool wanted = mgs_status_is_solved(status) || status == found_inaccurate;

        const int64_t first_column = (item - sample * cut.items_per_system) * columns;
        Norms<Real, parts, columns> norms;
        if (wanted)
            norms.add_rows(batch, system, first_column, lane, cut.lanes);
        reduce(norms.value, cut.lanes);
        if (wanted && lane == 0) {
            const double residual = norms.scaled_residual(batch, system, first_column);
            if (residual > arguments.check.tolerance)
                *place = cut.items_per_system > 1 ? found_inaccurate : MGS_STATUS_INACCURATE;
            worst[0] = larger(worst[0], residual);
        }
    }
    reduce(worst, MGS_AUXILIARY_THREADS);
    // Doubles that are not negative are ordered as their bits are.
    if (threadIdx.x == 0 && worst[0] > 0)
        atomicMax((unsigned long long *)arguments.worst, (unsigned long long)__double_as_longlong(worst[0]));
}

} // namespace

#define CHECK_KERNEL(name, ...)                                                                              \
    extern "C" __global__ void __launch_bounds__(MGS_AUXILIARY_THREADS)                                      \
        name(const mgs_check_arguments arguments) {                                                          \
        check<__VA_ARGS__>(arguments);                                                                       \
    }

CHECK_KERNEL(mgs_check_one_float32, float, 1, 1)
CHECK_KERNEL(mgs_check_one_float64, double, 1, 1)
CHECK_KERNEL(mgs_check_one_complex64, float, 2, 1)
CHECK_KERNEL(mgs_check_one_complex128, double, 2, 1)
CHECK_KERNEL(mgs_check_many_float32, float, 1, MGS_CHECK_COLUMNS)
CHECK_KERNEL(mgs_check_many_float64, double, 1, MGS_CHECK_COLUMNS)
CHECK_KERNEL(mgs_check_many_complex64, float, 2, MGS_CHECK_COLUMNS)
CHECK_KERNEL(mgs_check_many_complex128, double, 2, MGS_CHECK_COLUMNS)

// Follows a check in which systems had several items.
extern "C" __global__ void mgs_check_settle(const mgs_check_arguments arguments) {
    for (int64_t system = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; system < arguments.batch.count;
         system += (int64_t)gridDim.x * blockDim.x) {
        // With two calls here, the compiler of CUDA 12.1 never finishes.
        int32_t *const status = mgs_gpu_status(&arguments.batch, system);
        if (*status == found_inaccurate)
            *status = MGS_STATUS_INACCURATE;
    }
}

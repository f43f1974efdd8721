#include "tests/support/systems.hpp"

#include <cmath>
#include <cstring>
#include <random>

extern "C" {
#include "kernels/operand.h"
#include "kernels/problem_key.h"
#include "kernels/reference/reference.h"
}

namespace mgs_test {
namespace {

using Value = Systems::Value;
using Random = std::mt19937_64;

int64_t offset_of(const mgs_problem &problem, int64_t columns, int64_t system, int row, int64_t column) {
    const int rows = mgs_problem_rows(&problem);
    int64_t within = problem.layout == MGS_ROW_MAJOR ? row * columns + column : column * rows + row;
    return (system * rows * columns + within) * mgs_dtype_bytes(problem.dtype);
}

template <class Real> Value load_as(const char *from, mgs_dtype dtype) {
    Real parts[2] = {};
    std::memcpy(parts, from, mgs_dtype_bytes(dtype));
    return {parts[0], parts[1]};
}

template <class Real> void store_as(char *to, mgs_dtype dtype, Value value) {
    Real parts[2] = {static_cast<Real>(value.real()), static_cast<Real>(value.imag())};
    std::memcpy(to, parts, mgs_dtype_bytes(dtype));
}

Value load(const char *from, mgs_dtype dtype) {
    return mgs_dtype_is_double(dtype) ? load_as<double>(from, dtype) : load_as<float>(from, dtype);
}

void store(char *to, mgs_dtype dtype, Value value) {
    mgs_dtype_is_double(dtype) ? store_as<double>(to, dtype, value) : store_as<float>(to, dtype, value);
}

double uniform(Random &random) {
    return static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63;
}

template <class Entry> void set_matrix(Systems &systems, int64_t system, Entry entry) {
    for (int i = 0; i < mgs_problem_rows(&systems.problem); i++)
        for (int j = 0; j < systems.problem.n; j++)
            systems.set_a(system, i, j, entry(i, j));
}

void make_awkward(Systems &systems, int64_t system, Random &random) {
    const int n = systems.problem.n;
    const int64_t nrhs = systems.problem.nrhs;
    const bool wide = mgs_dtype_is_double(systems.problem.dtype);
    const int row = static_cast<int>(random() % n), column = static_cast<int>(random() % n);
    auto old = [&](int i, int j) { return systems.a_at(system, i, j); };
    auto small_integer = [&] { return std::round(1.5 * uniform(random)); }; // -1, -0, 0 or 1
    auto nearly_one = [&] { return std::copysign(1 + 0x1p-11 * uniform(random), uniform(random)); };

    switch (system % Systems::awkward_period) {
    case 1: // exact ties
        set_matrix(systems, system, [&](int, int) { return Value{small_integer(), small_integer()}; });
        break;
    case 2: // ties that exist only after truncation
        set_matrix(systems, system, [&](int, int) { return Value{nearly_one(), nearly_one()}; });
        break;
    case 3: // a cyclic permutation, with zeros of both signs in A and x
        set_matrix(systems, system,
                   [&](int i, int j) { return j == (i + 1) % n ? Value(-2.0 - i) : 0.0 * old(i, j); });
        for (int i = 0; i < n && nrhs > 0; i += 2)
            systems.set_b(system, i, 0, 0.0 * systems.b_at(system, i));
        break;
    case 4:
        set_matrix(systems, system, [&](int i, int j) { return j == column ? 0 : old(i, j); });
        break;
    case 5:
        set_matrix(systems, system, [&](int i, int j) { return i == row ? 0 : old(i, j); });
        break;
    case 6:
        systems.set_a(system, row, column, random() % 2 ? Value{NAN, 1} : Value{-NAN, -NAN});
        break;
    case 7:
        systems.set_a(system, row, column, -INFINITY);
        break;
    case 8:
        if (nrhs > 0)
            systems.set_b(system, row, static_cast<int64_t>(random() % nrhs), random() % 2 ? INFINITY : NAN);
        break;
    case 9: // pivots on either side of the smallest normal number
        systems.scale(system, wide ? -1019 : -123, wide ? -1019 : -123);
        break;
    case 10: // subnormal pivots
        systems.scale(system, wide ? -1040 : -140, wide ? -1040 : -140);
        break;
    case 11: // one pivot so large that its reciprocal is subnormal
        systems.set_a(system, row, column, wide ? 0x1.9p1023 : 0x1.9p127);
        break;
    case 12:
        systems.scale(system, wide ? 700 : 80, wide ? 700 : 80);
        break;
    case 13: // x overflows
        systems.scale(system, wide ? -700 : -80, wide ? 700 : 80);
        break;
    case 14: // pivot growth
        set_matrix(systems, system, [&](int i, int j) {
            return i == j || j == n - 1 ? 1 : i > j ? -0.99 : 0;
        });
        break;
    case 15: // near the screen's limit, on either side, or singular
    case 16: {
        const int bits =
            system % Systems::awkward_period == 16 ? 10 + random() % 60 : (wide ? 20 : 6) + random() % 8;
        for (int j = 0; j < n && n > 1; j++)
            systems.set_a(system, row, j, old((row + 1) % n, j) + std::ldexp(1, -bits) * old(row, j));
        break;
    }
    case 17: // dense or sparse, with rows and columns in other units
    case 18: {
        std::vector<double> units(2 * static_cast<size_t>(n));
        for (double &unit : units)
            unit = std::ldexp(1, static_cast<int>(random() % (wide ? 61 : 25)) - 12);
        const bool sparse = system % Systems::awkward_period == 18;
        set_matrix(systems, system, [&](int i, int j) {
            return sparse && j != (i + row) % n && random() % n > 1 ? 0 : old(i, j) * units[i] * units[n + j];
        });
        break;
    }
    case 19: // a zero right-hand side, which must not count as an underflow
        systems.scale(system, wide ? -300 : -40, wide ? -300 : -40);
        for (int i = 0; i < n && nrhs > 0; i++)
            systems.set_b(system, i, nrhs - 1, 0);
        break;
    case 20: // x underflows
        systems.scale(system, wide ? 60 : 15, wide ? -1000 : -120);
        break;
    case 21: // the sums of a residual overflow
        systems.scale(system, wide ? 1023 : 127, wide ? 1023 : 127);
        break;
    case 22: // the substitutions underflow, though x is normal
        systems.scale(system, wide ? -300 : -40, wide ? -1040 : -140);
        break;
    default:
        break;
    }
}

// Keeps what is awkward about a matrix: its zeros, its NaN, its scale, its units or its being near singular.
void make_definite(Systems &systems, int64_t system) {
    const int n = systems.problem.n, kind = static_cast<int>(system % Systems::awkward_period);
    const bool wide = mgs_dtype_is_double(systems.problem.dtype);
    Random random(system);
    std::vector<Value> h(static_cast<size_t>(n) * n), v(n);
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            const Value entry = systems.a_at(system, i, j) / (2.0 * n);
            h[j * n + i] += i == j ? 0 : conj(entry);
            h[i * n + j] += i == j ? 0 : entry;
            h[i * n + i] += kind == 1 ? entry.real() + 0.5 / n : abs(entry);
            h[j * n + j] += i == j || kind == 1 ? 0 : abs(entry);
        }
    const int bits = kind == 16 ? 10 + random() % 60 : (wide ? 20 : 6) + random() % 8;
    for (Value &entry : v)
        entry = kind == 17 || kind == 18
                    ? std::ldexp(1, static_cast<int>(random() % (wide ? 41 : 17)) - 8)
                    : Value(uniform(random), mgs_dtype_is_complex(systems.problem.dtype) * uniform(random));
    set_matrix(systems, system, [&](int i, int j) {
        const Value outer = v[i] * conj(v[j]), plain = h[i * n + j];
        const Value entry = kind == 15 || kind == 16   ? outer + std::ldexp(1, -bits) * plain
                            : kind == 17 || kind == 18 ? outer.real() * plain
                                                       : plain;
        return mgs_is_mirrored(systems.problem.triangle, i, j) ? Value(NAN, NAN)
               : i == j                                        ? Value(entry.real(), NAN)
                                                               : entry;
    });
}

// Every other matrix gets I - gamma A close to what it was, which keeps most of what is awkward about it.
void make_shifted(Systems &systems, int64_t system) {
    Random random(system);
    const Value gamma = system % 37 == 36   ? NAN
                        : system % 31 == 30 ? 0
                                            : Value(4 * uniform(random), uniform(random));
    systems.set_gamma(system, system % 2 ? gamma : 1);
    if (system % 2 == 0)
        set_matrix(systems, system, [&](int i, int j) { return Value(i == j) - systems.a_at(system, i, j); });
}

// The rows of the square system take turns, each time with another weight, and b gets noise. That keeps the
// rank.
void make_tall(Systems &tall, const Systems &square, int64_t system) {
    Random random(system);
    const int n = tall.problem.n;
    for (int i = 0; i < tall.problem.m; i++) {
        const double weight = i < n ? 1 : uniform(random);
        for (int j = 0; j < n; j++)
            tall.set_a(system, i, j, weight * square.a_at(system, i % n, j));
        for (int64_t j = 0; j < tall.problem.nrhs; j++)
            tall.set_b(system, i, j, uniform(random) * square.b_at(system, i % n, j));
    }
    if (!tall.damp.empty())
        tall.set_damp(system, system % 29 == 28 ? NAN
                              : system % 3      ? uniform(random)
                              : system % 2      ? 1e-25
                                                : 0);
}

} // namespace

mgs_problem Operation::on(const mgs_problem &shape) const {
    return {shape.dtype,
            shape.layout,
            shape.n,
            mgs_operation_takes_rhs(operation) ? shape.nrhs : 0,
            operation,
            refine,
            transpose,
            triangle,
            extras,
            !mgs_operation_has_m(operation) ? 0
            : m                             ? m
            : extras && shape.n % 3 == 1    ? (shape.n + 1) / 2
                                            : shape.n + shape.n % 5 * 9};
}

Operation Operation::of(const mgs_problem &problem) {
    Operation which(problem.operation, problem.refine, problem.transpose, problem.triangle);
    which.extras = problem.extras;
    which.m = problem.m;
    return which;
}

std::string describe(const mgs_problem &problem) {
    return mgs_problem_key_of(&problem).text;
}

std::vector<Operation> every_operation() {
    std::vector<Operation> all;
    for (int row = 0; row < MGS_OPERATIONS; row++) {
        const auto operation = mgs_operation(row);
        all.emplace_back(operation);
        for (const mgs_transpose transpose : {MGS_TRANSPOSED, MGS_ADJOINT})
            if (mgs_operation_transposes(operation))
                all.emplace_back(operation, 0, transpose);
        if (mgs_operation_row_of(operation)->factorization == MGS_CHOLESKY)
            all.emplace_back(operation, 0, MGS_NOT_TRANSPOSED, MGS_UPPER);
        Operation with_extras(operation);
        for (int role = MGS_GAMMA; role < MGS_ROLES; role++)
            if (mgs_direction_of(operation, mgs_role(role)) != MGS_ABSENT)
                with_extras.extras |= mgs_extra_of(mgs_role(role));
        if (with_extras.extras)
            all.push_back(with_extras);
    }
    return all;
}

Systems::Systems(const mgs_problem &shape, int64_t systems)
    : problem(shape), count(systems), a(systems * mgs_problem_matrix_bytes(&shape)),
      b(systems * mgs_problem_rhs_bytes(&shape)), x(systems * mgs_problem_result_bytes(&shape), 0x5a),
      status(systems, 0x5a5a5a5a),
      pivots(systems * shape.n * mgs_block_of(&shape, MGS_PIVOTS).columns, 0x5a5a5a5a),
      gamma(systems * mgs_problem_bytes(&shape, MGS_GAMMA)),
      damp(systems * mgs_problem_bytes(&shape, MGS_DAMP)),
      residual_norms(systems * mgs_problem_bytes(&shape, MGS_RESIDUAL_NORMS), 0x5a) {}

Systems Systems::random(const mgs_problem &shape, int64_t systems, uint64_t seed) {
    Systems result(shape, systems);
    Random random(seed);
    auto entry = [&](int, int) { return Value{uniform(random), uniform(random)}; };
    for (int64_t system = 0; system < systems; system++) {
        set_matrix(result, system, entry);
        for (int i = 0; i < mgs_problem_rows(&shape); i++)
            for (int64_t column = 0; column < shape.nrhs; column++)
                result.set_b(system, i, column, entry(0, 0));
    }
    return result;
}

Systems Systems::awkward(const mgs_problem &shape, int64_t systems, uint64_t seed) {
    Systems result = random(shape, systems, seed);
    Random choices(~seed);
    for (int64_t system = 0; system < systems; system++)
        make_awkward(result, system, choices);
    return result;
}

Systems Systems::for_operation(Operation which) const {
    Systems result(which.on(problem), count);
    for (int64_t system = 0; system < count && result.problem.m; system++)
        make_tall(result, *this, system);
    if (result.problem.m)
        return result;
    result.a = a;
    if (mgs_operation_takes_rhs(which.operation))
        result.b = b;
    const bool is_stored = mgs_operation_reads_factors(which.operation);
    for (int64_t system = 0; system < count && !is_stored && mgs_problem_is_definite(&result.problem);
         system++)
        make_definite(result, system);
    for (int64_t system = 0; system < count && !result.gamma.empty(); system++)
        make_shifted(result, system);
    if (is_stored) {
        Systems factored = for_operation(Operation::of(mgs_problem_behind_factors(&result.problem, 0)))
                               .solved_by_reference();
        result.a.swap(factored.x);
        result.pivots.swap(factored.pivots);
    }
    return result;
}

Value Systems::a_at(int64_t system, int row, int column) const {
    return load(&a[offset_of(problem, problem.n, system, row, column)], problem.dtype);
}

Value Systems::b_at(int64_t system, int row, int64_t column) const {
    return load(&b[offset_of(problem, problem.nrhs, system, row, column)], problem.dtype);
}

Value Systems::x_at(int64_t system, int row, int64_t column) const {
    const mgs_block block = mgs_block_of(&problem, MGS_X);
    const int64_t entry =
        system * block.rows * block.columns + row * block.row_stride + column * block.column_stride;
    const mgs_dtype real = mgs_dtype_is_double(problem.dtype) ? MGS_FLOAT64 : MGS_FLOAT32;
    return load(&x[entry * block.entry_bytes],
                block.entry_bytes == mgs_dtype_bytes(real) ? real : problem.dtype);
}

Value Systems::gamma_at(int64_t system) const {
    return load(&gamma[system * mgs_dtype_bytes(problem.dtype)], problem.dtype);
}

void Systems::set_a(int64_t system, int row, int column, Value value) {
    store(&a[offset_of(problem, problem.n, system, row, column)], problem.dtype, value);
}

void Systems::set_b(int64_t system, int row, int64_t column, Value value) {
    store(&b[offset_of(problem, problem.nrhs, system, row, column)], problem.dtype, value);
}

void Systems::set_gamma(int64_t system, Value value) {
    store(&gamma[system * mgs_dtype_bytes(problem.dtype)], problem.dtype, value);
}

void Systems::set_damp(int64_t system, double value) {
    const mgs_dtype real = mgs_dtype_is_double(problem.dtype) ? MGS_FLOAT64 : MGS_FLOAT32;
    store(&damp[system * mgs_dtype_bytes(real)], real, value);
}

double Systems::residual_norm_at(int64_t system, int64_t column) const {
    const mgs_dtype real = mgs_dtype_is_double(problem.dtype) ? MGS_FLOAT64 : MGS_FLOAT32;
    return load(&residual_norms[(system * problem.nrhs + column) * mgs_dtype_bytes(real)], real).real();
}

void Systems::scale(int64_t system, int a_exponent, int b_exponent) {
    set_matrix(*this, system, [&](int i, int j) { return a_at(system, i, j) * std::ldexp(1.0, a_exponent); });
    for (int i = 0; i < mgs_problem_rows(&problem); i++)
        for (int64_t column = 0; column < problem.nrhs; column++)
            set_b(system, i, column, b_at(system, i, column) * std::ldexp(1.0, b_exponent));
}

mgs_batch Systems::batch() {
    return {problem,
            count,
            {{a.data(), b.data(), x.data(), status.data(), pivots.data(), gamma.data(), damp.data(),
              residual_norms.data()}}};
}

void *Systems::array(mgs_role role) const {
    return mgs_problem_bytes(&problem, role) > 0 ? const_cast<Systems *>(this)->batch().arrays[role]
                                                 : nullptr;
}

Systems Systems::solved_by_reference(const mgs_check *check) const {
    Systems result = *this;
    mgs_batch all = result.batch();
    std::vector<char> workspace(mgs_reference_workspace_bytes(&problem));
    mgs_reference_solve(&all, workspace.data());
    result.worst_residual =
        check && mgs_operation_has_residual(problem.operation) ? mgs_reference_check(&all, check) : 0;
    return result;
}

testing::AssertionResult same_results(const Systems &actual, const Systems &expected) {
    if (actual.count != expected.count || actual.x.size() != expected.x.size() ||
        actual.pivots.size() != expected.pivots.size())
        return testing::AssertionFailure() << "the batches differ in size";
    const int64_t bytes = mgs_problem_result_bytes(&expected.problem);
    for (int64_t system = 0; system < expected.count; system++) {
        bool same_x =
            bytes == 0 || !std::memcmp(&actual.x[system * bytes], &expected.x[system * bytes], bytes);
        if (!same_x || actual.status[system] != expected.status[system])
            return testing::AssertionFailure()
                   << describe(expected.problem) << ", system " << system << " of " << expected.count
                   << ": status " << actual.status[system] << ", expected " << expected.status[system]
                   << (same_x ? "" : "; x differs");
    }
    for (size_t at = 0; at < expected.pivots.size(); at++)
        if (actual.pivots[at] != expected.pivots[at])
            return testing::AssertionFailure()
                   << describe(expected.problem) << ", system " << at / expected.problem.n << ": pivot "
                   << at % expected.problem.n << " is " << actual.pivots[at] << ", expected "
                   << expected.pivots[at];
    if (actual.residual_norms != expected.residual_norms)
        return testing::AssertionFailure() << describe(expected.problem) << ": the residuals' norms differ";
    return testing::AssertionSuccess();
}

} // namespace mgs_test

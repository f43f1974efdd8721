/* kernels/generator.h in bulk. Runs of numbers are queued, so that vectors are full however small n is. */
#ifndef MGS_KERNELS_CPU_GENERATE_H
#define MGS_KERNELS_CPU_GENERATE_H

#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/workspace.h"
#include "kernels/generator.h"

enum { QUEUE_LENGTH = 512, QUEUE_LANES = VECTOR_BYTES / sizeof(uint32_t), GENERATE_BYTES = 16 << 10 };

typedef uint32_t counters __attribute__((vector_size(VECTOR_BYTES), aligned(4)));

/* Numbers waiting to be computed and written from `to` on. */
typedef struct queue {
    _Alignas(VECTOR_BYTES) uint32_t offsets[QUEUE_LENGTH + QUEUE_LANES];
    uint32_t twists[QUEUE_LENGTH + QUEUE_LANES], numbers[QUEUE_LENGTH + QUEUE_LANES];
    real *to;
    int64_t length;
    bool normal;
} queue;

static void queue_start(queue *q, const mgs_recipe *recipe, real *to) {
    q->to = to;
    q->length = 0;
    q->normal = recipe->kind == MGS_GENERATOR_NORMAL;
}

/* The compiler vectorises these loops. */
static void queue_flush(queue *q) {
    real *restrict to = q->to;
    const int length = (int)q->length;
    if (q->normal)
        for (int i = 0; i < length; i++)
            to[i] = BY_PRECISION(mgs_random_normal32, mgs_random_normal64)(
                (mgs_sequence){q->offsets[i], q->twists[i]}, q->numbers[i]);
    else
        for (int i = 0; i < length; i++)
            to[i] = BY_PRECISION(mgs_random_uniform32, mgs_random_uniform64)(
                (mgs_sequence){q->offsets[i], q->twists[i]}, q->numbers[i]);
    q->to += length;
    q->length = 0;
}

/* Queues entries first, first + step, ... of a sequence. */
INLINE void queue_run(queue *q, mgs_sequence sequence, uint32_t first, uint32_t step, int64_t entries) {
    counters lanes = {0};
    UNROLL
    for (int lane = 0; lane < QUEUE_LANES; lane++)
        lanes[lane] = lane;
    const counters offsets = sequence.offset + (counters){0}, twists = sequence.twist + (counters){0};
    counters numbers = (first + lanes / PARTS * step) * PARTS + lanes % PARTS;
    int64_t length = q->length;
    for (int64_t left = entries * PARTS; left > 0; left -= QUEUE_LANES, numbers += step * QUEUE_LANES) {
        *(counters *)(q->offsets + length) = offsets;
        *(counters *)(q->twists + length) = twists;
        *(counters *)(q->numbers + length) = numbers;
        length += smaller(left, QUEUE_LANES);
        if (length >= QUEUE_LENGTH) {
            q->length = length;
            queue_flush(q);
            length = 0;
        }
    }
    q->length = length;
}

static void generate_entries(const mgs_recipe *recipe, mgs_layout layout, int64_t first, int64_t count,
                             real *a) {
    const int64_t n = recipe->n, rows = recipe->rows;
    queue q;
    queue_start(&q, recipe, a);
    for (int64_t system = 0; system < count; system++) {
        const mgs_sequence sequence =
            mgs_random_sequence(mgs_random_key(recipe->key, first + system), MGS_SEQUENCE_A);
        if (layout == MGS_ROW_MAJOR)
            queue_run(&q, sequence, 0, 1, rows * n);
        else
            for (int column = 0; column < n; column++)
                queue_run(&q, sequence, column, n, rows);
    }
    queue_flush(&q);
    if (recipe->kind == MGS_GENERATOR_DOMINANT && !recipe->is_definite)
        for (int64_t system = 0; system < count; system++)
            for (int64_t i = 0; i < smaller(n, rows); i++) {
                real *diagonal = a + (system * rows * n + mgs_place(layout, (int)rows, n, (int)i, i)) * PARTS;
                *diagonal = (real)mgs_generator_dominate(recipe, *diagonal);
            }
}

static void generate_rhs(const mgs_recipe *recipe, const mgs_problem *problem, int64_t first, int64_t count,
                         real *b) {
    const int64_t n = recipe->rows, nrhs = problem->nrhs, each = mgs_sequence_columns(recipe);
    const bool by_rows = problem->layout == MGS_ROW_MAJOR && nrhs > 1;
    queue q;
    queue_start(&q, recipe, b);
    for (int64_t system = 0; system < count; system++) {
        const uint64_t key = mgs_random_key(recipe->key, first + system);
        for (int line = 0; line < (by_rows ? n : 1); line++)
            for (int64_t column = 0, which = MGS_SEQUENCE_B; column < nrhs; column += each, which++) {
                const int64_t columns = smaller(nrhs - column, each);
                queue_run(&q, mgs_random_sequence(key, which), line, by_rows ? n : 1,
                          by_rows ? columns : columns * n);
            }
    }
    queue_flush(&q);
}

INLINE mgs_entry entry_at(const real *numbers, int64_t index) {
    return (mgs_entry){numbers[index * PARTS], IS_COMPLEX ? numbers[index * PARTS + IS_COMPLEX] : 0};
}

INLINE void set_entry(real *numbers, int64_t index, mgs_entry entry) {
    UNROLL
    for (int part = 0; part < PARTS; part++)
        numbers[index * PARTS + part] = (real)(part ? entry.im : entry.re);
}

/* One conditioned matrix from its u and v. */
static void combine_reflections(int64_t n, mgs_layout layout, const double *sigma, const real *u,
                                const real *v, real *restrict a) {
    mgs_entry p[MGS_MAX_N], q[MGS_MAX_N];
    mgs_sums sums = {{0, 0}, {0, 0}, {0, 0}};
    for (int i = 0; i < n; i++)
        sums = mgs_generator_sum(sums, (mgs_axis){entry_at(u, i), entry_at(v, i), sigma[i]});
    const mgs_drawn drawn = mgs_generator_reflections(0, sums);
    for (int i = 0; i < n; i++) {
        const mgs_axis axis = {entry_at(u, i), entry_at(v, i), sigma[i]};
        p[i] = mgs_generator_p(&drawn, axis);
        q[i] = mgs_generator_q(&drawn, axis);
    }
    for (int64_t line = 0; line < n; line++) {
        const mgs_entry u_line = entry_at(u, line), v_line = entry_at(v, line);
        if (layout == MGS_ROW_MAJOR)
            for (int64_t j = 0; j < n; j++)
                set_entry(a, line * n + j, mgs_generator_combine(0, p[line], entry_at(v, j), u_line, q[j]));
        else
            for (int64_t i = 0; i < n; i++)
                set_entry(a, line * n + i, mgs_generator_combine(0, p[i], v_line, entry_at(u, i), q[line]));
        set_entry(a, line * n + line, mgs_generator_combine(sigma[line], p[line], v_line, u_line, q[line]));
    }
}

static void generate_conditioned(const mgs_recipe *recipe, mgs_layout layout, int64_t first, int64_t count,
                                 real *a) {
    const int64_t n = recipe->n, at_once = MGS_MAX_N / n;
    double sigma[MGS_MAX_N];
    real reflections[2 * MGS_MAX_N * PARTS];
    for (int i = 0; i < n; i++)
        sigma[i] = mgs_generator_power(recipe->ratio, i);
    for (int64_t done = 0; done < count; done += at_once) {
        const int64_t systems = smaller(at_once, count - done);
        queue q;
        queue_start(&q, recipe, reflections);
        for (int64_t system = done; system < done + systems; system++)
            queue_run(&q, mgs_random_sequence(mgs_random_key(recipe->key, first + system), MGS_SEQUENCE_A), 0,
                      1, 2 * n);
        queue_flush(&q);
        for (int64_t i = 0; i < systems; i++) {
            const real *u = reflections + i * 2 * n * PARTS;
            combine_reflections(n, layout, sigma, u, recipe->is_definite ? u : u + n * PARTS,
                                a + (done + i) * n * n * PARTS);
        }
    }
}

static void make_definite(const mgs_recipe *recipe, mgs_layout layout, int64_t count, real *a) {
    const int n = recipe->n;
    for (; count > 0; count--, a += (int64_t)n * n * PARTS)
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < i; j++) {
                const mgs_entry lower = entry_at(a, mgs_place(layout, n, n, i, j));
                set_entry(a, mgs_place(layout, n, n, j, i), (mgs_entry){lower.re, -lower.im});
            }
            const int64_t diagonal = (int64_t)i * (n + 1);
            set_entry(a, diagonal,
                      (mgs_entry){mgs_generator_definite_diagonal(recipe, entry_at(a, diagonal).re), 0});
        }
}

static void generate(const mgs_generator *generator, const mgs_problem *problem, int64_t first, int64_t count,
                     void *a, void *b) {
    const mgs_recipe recipe = mgs_generator_recipe(generator, problem);
    const int64_t length = (int64_t)recipe.rows * recipe.n * PARTS;
    /* In parts, so that the dominant kind finds its diagonals in the cache. */
    const int64_t at_once = GENERATE_BYTES / mgs_problem_matrix_bytes(problem) + 1;
    if (recipe.kind == MGS_GENERATOR_CONDITIONED)
        generate_conditioned(&recipe, problem->layout, first, count, a);
    else
        for (int64_t done = 0; done < count; done += at_once)
            generate_entries(&recipe, problem->layout, first + done, smaller(at_once, count - done),
                             (real *)a + done * length);
    if (recipe.is_definite)
        make_definite(&recipe, problem->layout, count, a);
    if (problem->nrhs > 0)
        generate_rhs(&recipe, problem, first, count, b);
}

#endif

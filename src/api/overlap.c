#include "api/overlap.h"

#include "base/sizes.h"

#include <stdlib.h>

/* Two entries meet if a sum of multiples of the arrays' steps, in bytes, equals the distance between them. */
typedef struct axis {
    int64_t step, most;
} axis;

typedef struct equation {
    axis axes[6]; /* the longest step first */
    int count;
    int64_t low, high; /* the sum must lie between these */
} equation;

/* Axes of one step merge, which leaves few multiples to try. */
static void add_axis(equation *sum, int64_t step, int64_t length) {
    if (step == 0 || length <= 1)
        return;
    const int64_t reversed = step < 0 ? -step * (length - 1) : 0;
    sum->low += reversed;
    sum->high += reversed;
    int at = 0;
    while (at < sum->count && sum->axes[at].step > llabs(step))
        at++;
    if (at == sum->count || sum->axes[at].step != llabs(step)) {
        for (int later = sum->count++; later > at; later--)
            sum->axes[later] = sum->axes[later - 1];
        sum->axes[at] = (axis){llabs(step), 0};
    }
    sum->axes[at].most += length - 1;
}

static void add_array(equation *sum, const mgs_argument *array, int64_t count, int64_t sign) {
    const int64_t unit = sign * array->block.entry_bytes;
    add_axis(sum, unit * array->operand->batch_stride, count);
    add_axis(sum, unit * array->operand->row_stride, array->block.rows);
    add_axis(sum, unit * array->operand->column_stride, array->block.columns);
}

// NOLINTNEXTLINE(misc-no-recursion): once for each axis
static bool reaches(const axis *axes, int count, int64_t low, int64_t high) {
    if (count == 0 || high < 0)
        return low <= 0 && high >= 0;
    int64_t rest = 0;
    for (int later = 1; later < count; later++)
        rest += axes[later].step * axes[later].most;
    const int64_t step = axes->step, last = mgs_min(high / step, axes->most);
    for (int64_t times = mgs_divide_up(mgs_max(low - rest, 0), step); times <= last; times++)
        if (reaches(axes + 1, count - 1, low - times * step, high - times * step))
            return true;
    return false;
}

bool mgs_arguments_overlap(const mgs_argument *one, const mgs_argument *other, int64_t count) {
    const mgs_operand *p = one->operand, *q = other->operand;
    if (p->pointers || q->pointers)
        return p->pointers == q->pointers;
    const int64_t distance = (int64_t)((uintptr_t)q->data - (uintptr_t)p->data);
    equation sum = {.low = distance - one->block.entry_bytes + 1,
                    .high = distance + other->block.entry_bytes - 1};
    add_array(&sum, one, count, 1);
    add_array(&sum, other, count, -1);
    return reaches(sum.axes, sum.count, sum.low, sum.high);
}

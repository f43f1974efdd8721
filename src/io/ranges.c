#include "io/ranges.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int64_t end_of(mgs_range range) {
    return range.first + range.count;
}

static int64_t count_before(const mgs_ranges *set, int64_t system) {
    int64_t low = 0, high = set->count;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (set->range[middle].first < system)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static mgs_code make_room(mgs_ranges *set, mgs_error *error) {
    if (set->count < set->capacity)
        return MGS_OK;
    const int64_t capacity = 2 * set->capacity + 16;
    mgs_range *larger = realloc(set->range, (size_t)capacity * sizeof *larger);
    if (!larger)
        return mgs_error_memory(error, "the list of finished systems");
    set->range = larger;
    set->capacity = capacity;
    return MGS_OK;
}

mgs_code mgs_ranges_add(mgs_ranges *set, mgs_range range, mgs_error *error) {
    if (range.count == 0)
        return MGS_OK;
    MGS_TRY(make_room(set, error));

    /* The new range takes the place of from..to, which are the neighbours that it touches. */
    int64_t from = count_before(set, range.first), to = from, first = range.first, end = end_of(range);
    if ((from > 0 && end_of(set->range[from - 1]) > first) || (to < set->count && set->range[to].first < end))
        return mgs_error_set(error, MGS_INVALID, "systems from %" PRId64 " on are counted twice", first);
    if (from > 0 && end_of(set->range[from - 1]) == first)
        first = set->range[--from].first;
    if (to < set->count && set->range[to].first == end)
        end = end_of(set->range[to++]);

    memmove(&set->range[from + 1], &set->range[to], (size_t)(set->count - to) * sizeof(mgs_range));
    set->range[from] = (mgs_range){first, end - first};
    set->count += 1 - (to - from);
    set->systems += range.count;
    return MGS_OK;
}

mgs_range mgs_ranges_take(mgs_ranges *set, int64_t most) {
    if (set->count == 0)
        return (mgs_range){0};
    mgs_range *first = set->range;
    const mgs_range taken = {first->first, most < first->count ? most : first->count};
    *first = (mgs_range){end_of(taken), first->count - taken.count};
    set->systems -= taken.count;
    if (first->count == 0)
        memmove(first, first + 1, (size_t)--set->count * sizeof *first);
    return taken;
}

mgs_code mgs_ranges_complement(const mgs_ranges *set, int64_t end, mgs_ranges *others, mgs_error *error) {
    int64_t first = 0;
    for (int64_t i = 0; i < set->count; i++) {
        MGS_TRY(mgs_ranges_add(others, (mgs_range){first, set->range[i].first - first}, error));
        first = end_of(set->range[i]);
    }
    return mgs_ranges_add(others, (mgs_range){first, end - first}, error);
}

void mgs_ranges_free(mgs_ranges *set) {
    free(set->range);
    *set = (mgs_ranges){0};
}

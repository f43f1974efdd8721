#include "device/groups.h"

#include <stdlib.h>

mgs_code mgs_groups_make(const mgs_problem *problem, const int32_t *sizes, int64_t systems,
                         mgs_groups *groups, mgs_error *error) {
    int64_t next[MGS_MAX_N + 1] = {0}; /* first how many have each size, then where the next of them goes */
    size_t distinct = 0;
    for (int64_t i = 0; i < systems; i++)
        distinct += next[sizes[i]]++ == 0;
    *groups = (mgs_groups){.each = calloc(distinct + 1, sizeof(mgs_group)),
                           .list = calloc((size_t)systems + 1, sizeof(mgs_listed_system))};
    if (!groups->each || !groups->list)
        return mgs_error_memory(error, "the list of systems by size");
    for (int n = MGS_MAX_N; n > 0; n--) {
        mgs_group group = {*problem, groups->listed, next[n]};
        group.problem.n = n;
        if (group.count > 0)
            groups->each[groups->count++] = group;
        next[n] = group.first;
        groups->listed += group.count;
    }
    next[0] = groups->listed;
    for (mgs_listed_system *at = &groups->total; at->index < systems; at->index++) {
        const int64_t n = sizes[at->index];
        groups->list[next[n]++] = *at;
        at->rows += n;
        at->entries += n * n;
    }
    return MGS_OK;
}

void mgs_groups_free(mgs_groups *groups) {
    free(groups->each);
    free(groups->list);
}

int64_t mgs_groups_bytes(const mgs_problem *problem, mgs_listed_system total, mgs_role role) {
    const mgs_batch past_the_end = {.problem = *problem, .list = &total};
    mgs_problem smallest = *problem;
    smallest.n = 1;
    const mgs_block block = mgs_block_of(&smallest, role);
    return block.columns > 0 ? mgs_start_of(&past_the_end, role, 0, 0) * block.entry_bytes : 0;
}

/* A batch of mixed sizes, grouped by size. Each group is a listed problem on the same arrays. */
#ifndef MGS_DEVICE_GROUPS_H
#define MGS_DEVICE_GROUPS_H

#include "base/error.h"
#include "kernels/batch.h"

typedef struct mgs_group {
    mgs_problem problem;
    int64_t first, count; /* its part of the list */
} mgs_group;

typedef struct mgs_groups {
    int count;
    mgs_group *each; /* the largest size first */
    mgs_listed_system *list;
    int64_t listed;          /* in groups; the systems of size 0 follow them */
    mgs_listed_system total; /* as for a system after the last */
} mgs_groups;

/* `problem` is listed, and each size is from 0 to MGS_MAX_N. Free the result even after a failure. */
mgs_code mgs_groups_make(const mgs_problem *problem, const int32_t *sizes, int64_t systems,
                         mgs_groups *groups, mgs_error *error);
void mgs_groups_free(mgs_groups *groups);

/* Of one array of the whole batch. */
int64_t mgs_groups_bytes(const mgs_problem *problem, mgs_listed_system total, mgs_role role);

#endif

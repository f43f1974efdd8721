/* Decides which range of the batch each rank gets next. Pure bookkeeping, on rank 0. */
#ifndef MGS_MPI_DISTRIBUTE_RANGE_SCHEDULER_H
#define MGS_MPI_DISTRIBUTE_RANGE_SCHEDULER_H

#include "config/config.h"
#include "io/ranges.h"

typedef struct mgs_schedule_rules {
    mgs_schedule schedule;
    int64_t systems;
    int ranks;
    const double *weights;  /* one for each rank, for a static split; not needed after the start */
    int64_t least, most;    /* systems in one range, as far as fairness and the batch allow */
    const mgs_ranges *done; /* of `systems`, those not to deal; may be null */
} mgs_schedule_rules;

typedef struct mgs_hand {
    int64_t dealt;
    mgs_range reserve; /* all of a static share, or the first range of a dynamic one */
} mgs_hand;

/* The pool and the reserves number only the systems that are to be dealt, so they have no holes. */
typedef struct mgs_range_scheduler {
    mgs_schedule_rules rules;
    mgs_hand *hands;
    mgs_range pool; /* reserved for nobody */
    int64_t dealt;
    int64_t *holes; /* for each range that is done, the systems to be dealt before it */
} mgs_range_scheduler;

/* End it whether or not this succeeds. */
mgs_code mgs_range_scheduler_start(mgs_range_scheduler *scheduler, const mgs_schedule_rules *asked,
                                   mgs_error *error);
void mgs_range_scheduler_end(mgs_range_scheduler *scheduler);

/* An empty range means that the rank will get no more. */
mgs_range mgs_range_scheduler_next(mgs_range_scheduler *scheduler, int rank);

/* About how many more systems the rank will get. */
int64_t mgs_range_scheduler_prospect(const mgs_range_scheduler *scheduler, int rank);

#endif

/* Decides which range of the batch each node gets next. Pure bookkeeping, on rank 0. */
#ifndef MGS_MPI_DISTRIBUTE_RANGE_SCHEDULER_H
#define MGS_MPI_DISTRIBUTE_RANGE_SCHEDULER_H

#include "config/config.h"
#include "io/ranges.h"

/* What a rank tells rank 0 before a batch. Plain data. */
typedef struct mgs_introduction {
    double weight;
    int ranks;   /* that it leads, or whose cores they have; 0 unless it is a leader */
    bool served; /* its input or output travels in messages */
} mgs_introduction;

typedef struct mgs_schedule_rules {
    mgs_schedule schedule;
    int64_t systems;
    int ranks;
    const mgs_introduction *introductions; /* one for each rank */
    int64_t least;                         /* systems for each rank in a first range, if there are enough */
    int64_t most_served;                   /* systems for each rank in any range of a node that is served */
    int64_t period, phase;  /* where they can, ranges end at `phase` plus a multiple of `period` */
    const mgs_ranges *done; /* of `systems`, those not to deal; may be null */
} mgs_schedule_rules;

/* Plain data. */
typedef struct mgs_grant {
    mgs_range range;
    int64_t prospect;  /* about how many more systems the node will get */
    int64_t ask_below; /* ask again when no more than this many are unclaimed */
    double seconds;    /* after this long, return whatever is unclaimed */
} mgs_grant;

typedef struct mgs_node_account {
    int64_t quota; /* under the static schedule; otherwise the size of a first range */
    int64_t granted, claimed, ended;
    double heard_at, recent_seconds, recent_systems;
    double rate; /* systems a second; 0 until some have ended */
} mgs_node_account;

typedef struct mgs_range_scheduler {
    mgs_schedule_rules rules;
    mgs_node_account *accounts; /* by the leader's rank */
    mgs_ranges pool;            /* granted to nobody */
    int nodes, measured_ranks;
    double measured_rate; /* of the nodes that have one, together */
    int64_t unclaimed;    /* that nodes hold and may yet return */
    int64_t ended;
} mgs_range_scheduler;

/* End it whether or not this succeeds. */
mgs_code mgs_range_scheduler_start(mgs_range_scheduler *scheduler, const mgs_schedule_rules *rules,
                                   mgs_error *error);
void mgs_range_scheduler_end(mgs_range_scheduler *scheduler);

/* Takes a leader's totals, `seconds` into the batch. */
void mgs_range_scheduler_hear(mgs_range_scheduler *scheduler, int leader, int64_t claimed, int64_t ended,
                              double seconds);

/* The node has ended all that it holds, and has left. */
void mgs_range_scheduler_dismiss(mgs_range_scheduler *scheduler, int leader);

mgs_code mgs_range_scheduler_take_back(mgs_range_scheduler *scheduler, int leader, mgs_range range,
                                       mgs_error *error);

/* False while nothing is free but a node may still return some. */
static inline bool mgs_range_scheduler_can_answer(const mgs_range_scheduler *scheduler) {
    return scheduler->pool.systems > 0 || scheduler->unclaimed == 0;
}

/* For a node that is served: false while it should get nothing, since it might end after the others. */
bool mgs_range_scheduler_has_time_for(const mgs_range_scheduler *scheduler, int leader);

/* Whether rank 0's node will have emptied the pool before a range could travel to another and back. */
bool mgs_range_scheduler_is_too_late_to_serve(const mgs_range_scheduler *scheduler);

/* An empty range means that the node will get no more. Unless the scheduler could answer, another must stay.
 */
mgs_grant mgs_range_scheduler_next(mgs_range_scheduler *scheduler, int leader);

#endif

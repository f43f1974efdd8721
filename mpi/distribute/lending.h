/* Where one rank can do the work of several better than they can together, the others lend it their cores and
 * rest. A rank lends only to a like rank of its node that may run on all of its CPUs. */
#ifndef MGS_MPI_DISTRIBUTE_LENDING_H
#define MGS_MPI_DISTRIBUTE_LENDING_H

#include "mpi/distribute/node.h"
#include "plan/policy.h"

/* What a rank would work with. Plain data. */
typedef struct mgs_offer {
    uint64_t kind;             /* the same for like ranks; 0 if the rank neither lends nor borrows */
    mgs_cpu_set cpus, allowed; /* those that it has, and those that it may run on */
    int cores;
    int64_t threads; /* the value of that option */

    int rank, borrower; /* set by mgs_lending_settle */
} mgs_offer;

/* Zeroed, nothing is lent on the node. */
typedef struct mgs_loan {
    bool rests;
    int borrower;                /* the rank that has its cores, if it rests */
    int resting, resting_before; /* ranks of the node, and those of them with a lower local rank */

    /* With any lenders, the rest is what they and the rank itself have together. */
    int lenders;
    mgs_cpu_set cpus;
    int cores;
    int64_t threads;
} mgs_loan;

/* A kind for ranks that would make the same engine, but for its number of threads. `gpu_uuid` may be null. */
uint64_t mgs_lending_kind(const mgs_execution_options *options, const char *gpu_uuid);

/* Collective. The leader never rests, and is the first to borrow. */
mgs_loan mgs_lending_settle(const mgs_node *node, mgs_comm *comm, mgs_offer offer);

/* Makes a rank's request that for its lenders' work too. It may then point to `options`. */
void mgs_loan_enlarge(const mgs_loan *loan, mgs_plan_request *request, mgs_execution_options *options);

#endif

/* Threads that run one function together, each bound to a core of its own. */
#ifndef MGS_BENCH_TEAM_H
#define MGS_BENCH_TEAM_H

#include "base/error.h"

typedef struct mgs_team mgs_team;

/* More threads than cores is MGS_INVALID. Close the team even after a failure. */
mgs_code mgs_team_open(int threads, mgs_team **team, mgs_error *error);
void mgs_team_close(mgs_team *team);

int mgs_team_size(const mgs_team *team);

typedef mgs_code mgs_team_work(void *context, int member, mgs_error *error);

/* Blocks until every member has returned from `work`, and gives the first member's failure. `seconds`, unless
 * null, gets the time from the first start to the last end. */
mgs_code mgs_team_run(mgs_team *team, mgs_team_work *work, void *context, double *seconds, mgs_error *error);

#endif

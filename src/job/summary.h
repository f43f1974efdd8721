/* A job in words, before and after it runs. For rank 0. */
#ifndef MGS_JOB_SUMMARY_H
#define MGS_JOB_SUMMARY_H

#include "job/console.h"
#include "job/outcome.h"

/* Version, ranks, devices and the problem. */
void mgs_summary_banner(const mgs_console *console, const mgs_outcome *outcome);

/* Counts, the worst residual, rates and the limiting stage; with more verbosity, each rank's too. */
void mgs_summary_close(const mgs_console *console, const mgs_outcome *outcome);

/* A table of where each rank runs. */
void mgs_summary_placement(const mgs_console *console, int level, const mgs_rank_record *records, int ranks);

#endif

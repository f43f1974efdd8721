/* What rank 0 tells of a job: the report, the trace that Perfetto opens, and the summary in words. */
#ifndef MGS_JOB_REPORT_H
#define MGS_JOB_REPORT_H

#include "job/console.h"
#include "job/outcome.h"

enum { MGS_REPORT_FORMAT = 1 };

/* Fills the file and flushes it. */
mgs_code mgs_report_write(mgs_partial_file *file, const mgs_outcome *outcome, mgs_error *error);

/* Collective. Fills rank 0's partial file with every rank's spans, and flushes it. `start` is this rank's
 * clock at a moment that all ranks shared. */
mgs_code mgs_trace_write(mgs_partial_file *file, mgs_comm *comm, const mgs_outcome *outcome,
                         const mgs_timeline *timeline, double start, mgs_error *error);

/* Version, ranks, devices and the problem. */
void mgs_summary_banner(const mgs_console *console, const mgs_outcome *outcome);

/* Counts, the worst residual, rates and the limiting stage; with more verbosity, each rank's too. */
void mgs_summary_close(const mgs_console *console, const mgs_outcome *outcome);

/* A table of where each rank runs. */
void mgs_summary_placement(const mgs_console *console, int level, const mgs_rank_record *records, int ranks);

/* Defined in a file that cmake/BuildInfo.cmake writes at each build. */
extern const char mgs_build_commit[]; /* ends in "-dirty" if tracked files had changes */
extern const char mgs_build_options[];

#endif

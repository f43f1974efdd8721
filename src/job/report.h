/* A job's JSON files: the report, and the trace that Perfetto opens. */
#ifndef MGS_JOB_REPORT_H
#define MGS_JOB_REPORT_H

#include "job/outcome.h"

enum { MGS_REPORT_FORMAT = 1 };

/* Fills the file and flushes it. */
mgs_code mgs_report_write(mgs_partial_file *file, const mgs_outcome *outcome, mgs_error *error);

/* Collective. Fills rank 0's partial file with every rank's spans, and flushes it. `start` is this rank's
 * clock at a moment that all ranks shared. */
mgs_code mgs_trace_write(mgs_partial_file *file, mgs_comm *comm, const mgs_outcome *outcome,
                         const mgs_timeline *timeline, double start, mgs_error *error);

#endif

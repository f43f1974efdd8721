/* mgsolve's own plainer job as a peer: the inverse for rcond, the same operation without a shift, or a packed
 * batch for each of the mixed sizes. */
#include "bench/bench.h"

mgs_code mgs_plain_measure_peer(mgs_bench *bench, const mgs_bench_case *which, const void *detail,
                                mgs_measurement *measurement, mgs_error *error) {
    (void)detail;
    mgs_bench_result results[MGS_MAX_RESULTS + 1] = {0};
    mgs_bench_case plain = *which;
    plain.problem.extras = 0;
    if (which->problem.operation == MGS_OPERATION_RCOND)
        plain.problem.operation = MGS_OPERATION_INVERSE;
    int count = 0;
    MGS_TRY(which->mixed_sizes ? mgs_bench_measure_mixed(bench, which, false, results, error)
                               : bench->level->measure(bench, &plain, results, &count, error));
    *measurement = results->measurement;
    return results->failure[0] ? mgs_error_set(error, MGS_FAILED, "%s", results->failure) : MGS_OK;
}

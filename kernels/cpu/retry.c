/* The second attempt for one instruction set and type, by a team of one thread. The build sets RETRY,
 * IS_DOUBLE and IS_COMPLEX. */
#include "kernels/cpu/variant.h"

typedef struct team team;

#define team_rank(threads) ((void)(threads), 0)
#define team_size(threads) 1
#define team_sync(threads) ((void)(threads))
#define team_max(threads, value) ((void)(threads), (uint32_t)(value))

#include "kernels/guard/retry.h"

void RETRY(const mgs_batch *batch, int64_t system, void *workspace) {
    const int64_t matrix_bytes =
        mgs_retry_matrix_bytes(batch->problem.dtype, mgs_retry_order(&batch->problem));
    retry_system(NULL, batch, system, workspace, (char *)workspace + matrix_bytes);
}

#include "plan/mixed_cpu.h"

#include "base/pages.h"
#include "kernels/cpu/cpu.h"
#include "plan/thread_pool.h"

#include <stdlib.h>

enum {
    SYSTEMS_PER_CALL = 128, /* of a kernel: enough to repay its set-up, and few enough that other sizes find
                               their neighbours in the cache */
    SLICES_PER_THREAD = 8
};

/* A slice is the same fraction of every group. Slices therefore take equally long, and small systems that
 * share a cache line are solved at about the same time. */
struct mgs_mixed_cpu {
    const mgs_groups *groups;
    const mgs_check *check;
    const mgs_batch *whole; /* during a run */
    int64_t slices, workspace_bytes;
    mgs_bytes workspaces;
    mgs_thread_pool *pool;
    mgs_cpu_kernel kernels[]; /* one for each group */
};

mgs_code mgs_mixed_cpu_open(const mgs_groups *groups, const mgs_check *check, int threads,
                            mgs_mixed_cpu **cpu, mgs_error *error) {
    mgs_mixed_cpu *self = *cpu = malloc(sizeof *self + (size_t)groups->count * sizeof(mgs_cpu_kernel));
    if (!self)
        return mgs_error_memory(error, "a plan for mixed sizes");
    *self = (mgs_mixed_cpu){groups, check, .workspace_bytes = 4 * MGS_KIB};
    self->slices = mgs_max(groups->listed / SYSTEMS_PER_CALL / mgs_max(groups->count, 1),
                           threads > 1 ? SLICES_PER_THREAD * threads : 1);
    for (int i = 0; i < groups->count; i++) {
        self->kernels[i] = mgs_cpu_choose_best(&groups->each[i].problem);
        self->workspace_bytes =
            mgs_max(self->workspace_bytes, mgs_round_up(self->kernels[i].workspace_bytes, 4 * MGS_KIB));
    }
    MGS_TRY(mgs_pages_allocate(threads * self->workspace_bytes, "the threads' workspaces", &self->workspaces,
                               error));
    return mgs_thread_pool_open(threads, &self->pool, error);
}

void mgs_mixed_cpu_close(mgs_mixed_cpu *cpu) {
    if (!cpu)
        return;
    mgs_thread_pool_close(cpu->pool);
    mgs_pages_release(&cpu->workspaces);
    free(cpu);
}

int64_t mgs_mixed_cpu_bytes(const mgs_mixed_cpu *cpu) {
    return cpu->workspaces.size;
}

/* In whole vectors. Each group rounds in its own way, or all that have few systems would fall to one slice.
 */
static int64_t slice_start(const mgs_mixed_cpu *self, int group, int64_t slice) {
    const int64_t count = self->groups->each[group].count, granule = self->kernels[group].granule;
    const double vectors = (double)mgs_divide_up(count, granule) * ((double)slice / (double)self->slices);
    return mgs_min((int64_t)(vectors + (group * 79 % 128) / 128.0) * granule, count);
}

static void solve_slice(void *context, int thread, int64_t slice) {
    const mgs_mixed_cpu *self = context;
    char *workspace = (char *)self->workspaces.data + thread * self->workspace_bytes;
    mgs_batch batch = *self->whole;
    mgs_check check = self->check ? *self->check : (mgs_check){0};
    for (int i = 0; i < self->groups->count; i++) {
        const mgs_group *group = &self->groups->each[i];
        check.first = slice_start(self, i, slice);
        batch.problem = group->problem;
        batch.count = slice_start(self, i, slice + 1) - check.first;
        batch.list = self->groups->list + group->first + check.first;
        if (batch.count > 0)
            self->kernels[i].solve(&batch, self->check ? &check : NULL, workspace);
    }
}

void mgs_mixed_cpu_run(mgs_mixed_cpu *cpu, const mgs_batch *whole) {
    const mgs_groups *groups = cpu->groups;
    for (int64_t i = groups->listed; i < groups->total.index; i++)
        whole->status[groups->list[i].index] = MGS_STATUS_SOLVED;
    cpu->whole = whole;
    mgs_thread_pool_run(cpu->pool, cpu->slices, solve_slice, cpu);
}

#include "mpi/distribute/checkpoint_thread.h"

static mgs_code record(const mgs_checkpoint_hooks *hooks, mgs_completed_ranges *work, mgs_error *error) {
    mgs_receipts_sort(&work->receipts);
    for (int64_t i = 0; i < work->receipts.count; i++)
        MGS_TRY(mgs_ranges_add(&work->ranges, work->receipts.receipt[i].range, error));
    return hooks->record(hooks->context, work, error);
}

mgs_code mgs_checkpoint_thread_run(mgs_checkpoint_thread *self, mgs_completed_ranges *work,
                                   mgs_error *error) {
    mgs_code code = self->hooks->flush(self->hooks->context, error);
    if (code == MGS_OK && work && work->receipts.count > 0)
        code = record(self->hooks, work, error);
    self->failed |= code != MGS_OK;
    return code;
}

static void *save(void *argument) {
    mgs_checkpoint_thread *self = argument;
    self->error.code = mgs_checkpoint_thread_run(self, &self->work, &self->error);
    self->ended = true;
    return NULL;
}

mgs_code mgs_checkpoint_thread_start(mgs_checkpoint_thread *self, mgs_completed_ranges *work,
                                     mgs_error *error) {
    self->ended = false;
    self->work = work ? *work : (mgs_completed_ranges){0};
    const int refusal = pthread_create(&self->thread, NULL, save, self);
    if (refusal)
        return mgs_error_errno(error, MGS_FAILED, refusal, "cannot start a thread for a checkpoint");
    if (work)
        *work = (mgs_completed_ranges){0};
    self->busy = true;
    return MGS_OK;
}

mgs_code mgs_checkpoint_thread_finish(mgs_checkpoint_thread *self, mgs_error *error) {
    if (!self->busy)
        return MGS_OK;
    pthread_join(self->thread, NULL);
    self->busy = false;
    mgs_completed_ranges_free(&self->work);
    *error = self->error;
    return error->code;
}

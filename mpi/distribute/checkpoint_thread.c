#include "mpi/distribute/checkpoint_thread.h"

static void *save(void *argument) {
    mgs_checkpoint_thread *checkpoint_thread = argument;
    const mgs_checkpoint_hooks *hooks = checkpoint_thread->hooks;
    checkpoint_thread->code = hooks->flush(hooks->context, &checkpoint_thread->error);
    if (checkpoint_thread->code == MGS_OK && checkpoint_thread->work.ranges.count > 0)
        checkpoint_thread->code =
            hooks->record(hooks->context, &checkpoint_thread->work, &checkpoint_thread->error);
    checkpoint_thread->ended = true;
    return NULL;
}

static void take(mgs_checkpoint_thread *checkpoint_thread, mgs_completed_ranges *work) {
    checkpoint_thread->ended = false;
    checkpoint_thread->work = work ? *work : (mgs_completed_ranges){0};
    if (work)
        *work = (mgs_completed_ranges){0};
}

static mgs_code conclude(mgs_checkpoint_thread *checkpoint_thread, mgs_error *error) {
    mgs_completed_ranges_free(&checkpoint_thread->work);
    if (checkpoint_thread->code != MGS_OK) {
        checkpoint_thread->failed = true;
        *error = checkpoint_thread->error;
    }
    return checkpoint_thread->code;
}

mgs_code mgs_checkpoint_thread_start(mgs_checkpoint_thread *checkpoint_thread, mgs_completed_ranges *work,
                                     mgs_error *error) {
    take(checkpoint_thread, work);
    const int refusal = pthread_create(&checkpoint_thread->thread, NULL, save, checkpoint_thread);
    checkpoint_thread->busy = !refusal;
    if (refusal && work)
        *work = checkpoint_thread->work;
    return refusal ? mgs_error_errno(error, MGS_FAILED, refusal, "cannot start a thread for a checkpoint")
                   : MGS_OK;
}

mgs_code mgs_checkpoint_thread_finish(mgs_checkpoint_thread *checkpoint_thread, mgs_error *error) {
    if (!checkpoint_thread->busy)
        return MGS_OK;
    pthread_join(checkpoint_thread->thread, NULL);
    checkpoint_thread->busy = false;
    return conclude(checkpoint_thread, error);
}

mgs_code mgs_checkpoint_thread_run(mgs_checkpoint_thread *checkpoint_thread, mgs_completed_ranges *work,
                                   mgs_error *error) {
    take(checkpoint_thread, work);
    save(checkpoint_thread);
    return conclude(checkpoint_thread, error);
}

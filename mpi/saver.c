#include "mpi/saver.h"

static void *save(void *argument) {
    mgs_saver *saver = argument;
    const mgs_keeper *keeper = saver->keeper;
    saver->code = keeper->flush(keeper->context, &saver->error);
    if (saver->code == MGS_OK && saver->work.ranges.count > 0)
        saver->code = keeper->record(keeper->context, &saver->work, &saver->error);
    saver->ended = true;
    return NULL;
}

static void take(mgs_saver *saver, mgs_ledger *work) {
    saver->ended = false;
    saver->work = work ? *work : (mgs_ledger){0};
    if (work)
        *work = (mgs_ledger){0};
}

static mgs_code conclude(mgs_saver *saver, mgs_error *error) {
    mgs_ledger_free(&saver->work);
    if (saver->code != MGS_OK) {
        saver->failed = true;
        *error = saver->error;
    }
    return saver->code;
}

mgs_code mgs_saver_start(mgs_saver *saver, mgs_ledger *work, mgs_error *error) {
    take(saver, work);
    const int refusal = pthread_create(&saver->thread, NULL, save, saver);
    saver->busy = !refusal;
    if (refusal && work)
        *work = saver->work;
    return refusal ? mgs_error_errno(error, MGS_FAILED, refusal, "cannot start a thread for a checkpoint")
                   : MGS_OK;
}

mgs_code mgs_saver_finish(mgs_saver *saver, mgs_error *error) {
    if (!saver->busy)
        return MGS_OK;
    pthread_join(saver->thread, NULL);
    saver->busy = false;
    return conclude(saver, error);
}

mgs_code mgs_saver_run(mgs_saver *saver, mgs_ledger *work, mgs_error *error) {
    take(saver, work);
    save(saver);
    return conclude(saver, error);
}

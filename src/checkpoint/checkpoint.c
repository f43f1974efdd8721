#include "checkpoint/checkpoint.h"

#include "base/clock.h"
#include "checkpoint/job_key.h"
#include "io/hdf5_output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* Less work than this is redone sooner than it is protected from a power cut. A kill loses none of it. */
#define WORTH_FLUSHING_SECONDS 0.5

/* The journal lies beside the first file that the job writes. */
static const char *anchor_of(const mgs_job_options *job) {
    const char *const paths[] = {job->solution, job->status, job->report, job->trace};
    for (int i = 0; i < MGS_COUNT(paths); i++)
        if (paths[i][0])
            return paths[i];
    return NULL;
}

static mgs_code parse_journal(const mgs_checkpoint *self, const mgs_bytes *content, mgs_journal *found,
                              mgs_error *error) {
    const uint64_t format = mgs_journal_format_of(content->data, content->size);
    const char *path = self->journal.path;
    mgs_error why;
    const mgs_code code = mgs_journal_parse(content->data, content->size, found, &why);
    if (code == MGS_FAILED) {
        *error = why;
        return code;
    }
    if (format > MGS_JOURNAL_FORMAT)
        return mgs_error_set(error, MGS_INVALID,
                             "cannot use the checkpoint of '%s': %s; " MGS_CHECKPOINT_CURE, path,
                             why.message);
    if (code != MGS_OK)
        mgs_log_note(self->job.log, "starting afresh: cannot use the checkpoint of '%s': %s", path,
                     why.message);
    else if (found->end.offset < content->size)
        mgs_log_note(self->job.log, "the checkpoint of '%s' is damaged at its end; what came before is used",
                     path);
    return MGS_OK;
}

/* Leaves `found` with nothing done if there is no journal to use. */
static mgs_code read_journal(const mgs_checkpoint *self, mgs_journal *found, mgs_error *error) {
    const mgs_partial_file *file = &self->journal;
    if (file->found_bytes == 0)
        return MGS_OK;
    const mgs_bytes content = {malloc((size_t)file->found_bytes), file->found_bytes};
    if (!content.data)
        return mgs_error_memory(error, "the journal");
    mgs_code code = mgs_file_read_at(file->fd, file->temporary, content.data, content.size, 0, error);
    if (code == MGS_OK)
        code = parse_journal(self, &content, found, error);
    free(content.data);
    return code;
}

static bool has_its_partial_files(const mgs_checkpoint *self, const mgs_journal *found) {
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        const mgs_output *output = &self->outputs[i];
        if (output->partial_file.open &&
            !mgs_output_continues(output, found->opening.tag, found->sum.checkpoint,
                                  found->sum.identities[i]) &&
            !mgs_output_was_published(output, found->sum.identities[i])) {
            mgs_log_note(self->job.log,
                         "starting afresh: the checkpoint's part of '%s' is gone or was replaced",
                         output->partial_file.path);
            return false;
        }
    }
    return true;
}

/* The output that the journal is named after, if it is one of the two. */
static int anchor_output(const mgs_job_options *job) {
    return job->solution[0] ? MGS_OUTPUT_SOLUTION : MGS_OUTPUT_STATUS;
}

static mgs_partial_header header_for(const mgs_checkpoint *self, int output) {
    return (mgs_partial_header){.tag = self->tag,
                                .checkpoint = self->count,
                                .has_journal = output == anchor_output(self->job.options)};
}

/* A job with other outputs has its journal elsewhere. If ours is lost, the file beside it has our tag. */
static mgs_code check_partial_files_are_ours(const mgs_checkpoint *self, const mgs_journal *found,
                                             mgs_error *error) {
    const mgs_partial_header *anchor = &self->outputs[anchor_output(self->job.options)].partial_header;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        const mgs_partial_header *header = &self->outputs[i].partial_header;
        if (mgs_partial_header_is_sound(header) && header->checkpoint > 0 &&
            header->tag != found->opening.tag && !(anchor->has_journal && header->tag == anchor->tag))
            return mgs_error_set(error, MGS_INVALID,
                                 "'%s' holds the saved work of a job with another choice of solution and "
                                 "status; " MGS_CHECKPOINT_CURE,
                                 self->outputs[i].partial_file.temporary);
    }
    return MGS_OK;
}

/* Takes over what `found` holds, and writes nothing. */
static void resume(mgs_checkpoint *self, mgs_journal *found) {
    self->resumed = (mgs_completed_ranges){found->done, found->sum.totals};
    self->saved = found->done.systems;
    self->end = found->end;
    self->receipts = found->receipts;
    self->input_is_proven = self->input_proof && self->input_proof == found->sum.input_proof;
    found->done = (mgs_ranges){0};
    found->receipts = (mgs_receipts){0};

    /* The last flushes may have recorded nothing, and their numbers must not be used again. */
    self->tag = found->opening.tag;
    self->count = found->sum.checkpoint;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        mgs_output *output = &self->outputs[i];
        if (mgs_partial_header_is_sound(&output->partial_header) &&
            output->partial_header.checkpoint > self->count)
            self->count = output->partial_header.checkpoint;
        if (output->partial_file.open && mgs_output_was_published(output, found->sum.identities[i])) {
            self->published[i] = found->sum.identities[i];
            output->partial_file.kept &= self->job.dry_run;
            mgs_output_close(output);
            *output = (mgs_output){0};
        }
    }
}

mgs_code mgs_checkpoint_continue(mgs_checkpoint *checkpoint, mgs_error *error) {
    if (checkpoint->saved == 0 || checkpoint->job.dry_run)
        return MGS_OK;
    for (int i = 0; i < MGS_OUTPUTS; i++)
        if (checkpoint->outputs[i].partial_file.open)
            MGS_TRY(mgs_output_take_over(&checkpoint->outputs[i], header_for(checkpoint, i), error));
    if (ftruncate(checkpoint->journal.fd, checkpoint->end.offset) != 0)
        return mgs_error_errno(error, MGS_FAILED, errno, "cannot write '%s'", checkpoint->journal.temporary);
    return MGS_OK;
}

/* Frees the record. */
static mgs_code append(mgs_checkpoint *self, mgs_bytes record, mgs_journal_end end, mgs_error *error) {
    const mgs_code code = mgs_file_write_at(self->journal.fd, self->journal.temporary, record.data,
                                            record.size, self->end.offset, error);
    free(record.data);
    if (code == MGS_OK)
        self->end = end;
    return code;
}

static mgs_code start_afresh(mgs_checkpoint *self, mgs_error *error) {
    mgs_journal_opening opening;
    mgs_job_key_gather(&self->job, opening.job_key);
    MGS_TRY(mgs_file_random_tag(&opening.tag, error));
    self->tag = opening.tag;
    for (int i = 0; i < MGS_OUTPUTS; i++)
        if (self->outputs[i].partial_file.open && !(self->job.dry_run && self->outputs[i].partial_file.kept))
            MGS_TRY(mgs_output_start(&self->outputs[i], header_for(self, i), error));
    if (self->job.dry_run)
        return MGS_OK;

    mgs_journal_end end = {0};
    mgs_bytes record;
    MGS_TRY(mgs_partial_file_renew(&self->journal, error));
    MGS_TRY(mgs_journal_encode_opening(&opening, &end, &record, error));
    return append(self, record, end, error);
}

static mgs_code claim_files(mgs_checkpoint *self, const mgs_job_options *job, const mgs_shape *shape,
                            mgs_error *error) {
    MGS_TRY(mgs_partial_file_claim(&self->journal, anchor_of(job), MGS_JOURNAL_SUFFIX, error));
    if (job->status[0])
        MGS_TRY(mgs_output_claim(&self->outputs[MGS_OUTPUT_STATUS], job->status, shape, MGS_STATUS, error));
    if (job->solution[0])
        MGS_TRY(mgs_output_claim(&self->outputs[MGS_OUTPUT_SOLUTION], job->solution, shape, MGS_X, error));
    return mgs_hdf5_output_pair(self->outputs, error);
}

static bool is_outdated(const mgs_checkpoint *self, const mgs_journal *found) {
    const uint64_t arithmetic = found->opening.job_key[MGS_JOB_KEY_ARITHMETIC];
    if (arithmetic < MGS_ARITHMETIC_VERSION)
        mgs_log_note(self->job.log,
                     "starting afresh: the checkpoint of '%s' is from an earlier release, whose arithmetic "
                     "(version %" PRIu64 ") gives other results",
                     self->journal.path, arithmetic);
    else if (found->has_unhashed_work)
        mgs_log_note(self->job.log,
                     "starting afresh: the checkpoint of '%s' is from an earlier release, which kept no "
                     "hashes to check its work by",
                     self->journal.path);
    return arithmetic < MGS_ARITHMETIC_VERSION || found->has_unhashed_work;
}

static mgs_code resume_or_start(mgs_checkpoint *self, mgs_journal *found, mgs_error *error) {
    if (self->job.options->resume) {
        MGS_TRY(read_journal(self, found, error));
        MGS_TRY(check_partial_files_are_ours(self, found, error));
    }
    if (found->done.systems == 0 && !found->has_unhashed_work)
        return start_afresh(self, error);
    MGS_TRY(mgs_job_key_check(&self->job, found, self->journal.path, error));
    if (is_outdated(self, found) || !has_its_partial_files(self, found))
        return start_afresh(self, error);
    resume(self, found);
    return MGS_OK;
}

mgs_code mgs_checkpoint_open(mgs_checkpoint *checkpoint, mgs_output *outputs, const mgs_checkpoint_job *job,
                             mgs_error *error) {
    checkpoint->job = *job;
    checkpoint->outputs = outputs;
    checkpoint->opened_at = mgs_clock_now();
    checkpoint->input_proof = job->input ? mgs_input_proof(job->input) : 0;
    if (!anchor_of(job->options))
        return MGS_OK;
    MGS_TRY(claim_files(checkpoint, job->options, job->shape, error));
    mgs_journal found = {0};
    const mgs_code code = resume_or_start(checkpoint, &found, error);
    mgs_journal_free(&found);
    return code;
}

static mgs_code append_entry(mgs_checkpoint *self, mgs_journal_entry entry, const mgs_completed_ranges *work,
                             mgs_error *error) {
    const mgs_receipts *receipts = &work->receipts;
    mgs_journal_end end = self->end;
    mgs_bytes record;
    if (!mgs_status_counts_flagged(&entry.totals))
        entry.totals.first_flagged = INT64_MAX;
    entry.checkpoint = self->count;
    entry.input_proof = self->input_proof;
    MGS_TRY(mgs_receipts_add(&self->receipts, receipts->receipt, receipts->count, error));
    MGS_TRY(mgs_journal_encode_entry(&entry, receipts->receipt, receipts->count, &end, &record, error));
    MGS_TRY(append(self, record, end, error));
    self->saved += work->ranges.systems;
    const bool worth_it =
        self->resumed.ranges.systems > 0 || mgs_clock_now() - self->opened_at > WORTH_FLUSHING_SECONDS;
    return worth_it ? mgs_partial_file_flush(&self->journal, error) : MGS_OK;
}

mgs_code mgs_checkpoint_begin(mgs_checkpoint *checkpoint, mgs_error *error) {
    checkpoint->count++;
    for (int i = 0; checkpoint->journal.open && i < MGS_OUTPUTS; i++)
        if (checkpoint->outputs[i].partial_file.open)
            MGS_TRY(mgs_output_count(&checkpoint->outputs[i], checkpoint->count, error));
    return MGS_OK;
}

mgs_code mgs_checkpoint_record(mgs_checkpoint *checkpoint, const mgs_completed_ranges *work,
                               mgs_error *error) {
    const mgs_journal_entry entry = {work->status_counts};
    return checkpoint->journal.open ? append_entry(checkpoint, entry, work, error) : MGS_OK;
}

static mgs_code record_file_identities(mgs_checkpoint *self, mgs_error *error) {
    mgs_journal_entry entry = {0};
    bool any = false;
    for (int i = 0; i < MGS_OUTPUTS; i++) {
        entry.identities[i] = self->published[i];
        any |= self->outputs[i].partial_file.open;
        if (self->outputs[i].partial_file.open)
            MGS_TRY(mgs_output_identify(&self->outputs[i], &entry.identities[i], error));
    }
    return any ? append_entry(self, entry, &(mgs_completed_ranges){0}, error) : MGS_OK;
}

mgs_code mgs_checkpoint_publish(mgs_checkpoint *checkpoint, mgs_error *error) {
    mgs_output *outputs = checkpoint->outputs;
    MGS_TRY(mgs_hdf5_output_gather(outputs, error));
    MGS_TRY(record_file_identities(checkpoint, error));
    for (int i = 0; i < MGS_OUTPUTS; i++)
        MGS_TRY(mgs_output_complete(&outputs[i], error));
    MGS_TRY(record_file_identities(checkpoint, error));
    return mgs_output_publish(outputs, MGS_OUTPUTS, error);
}

static void set_kept(mgs_checkpoint *self, bool kept) {
    self->journal.kept = kept;
    for (int i = 0; self->outputs && i < MGS_OUTPUTS; i++)
        self->outputs[i].partial_file.kept = kept;
}

void mgs_checkpoint_drop(mgs_checkpoint *checkpoint) {
    checkpoint->saved = 0;
    set_kept(checkpoint, false);
}

void mgs_checkpoint_close(mgs_checkpoint *checkpoint) {
    if (checkpoint->saved > 0)
        set_kept(checkpoint, true);
    for (int i = 0; checkpoint->outputs && i < MGS_OUTPUTS; i++)
        mgs_output_close(&checkpoint->outputs[i]);
    mgs_partial_file_discard(&checkpoint->journal);
    mgs_completed_ranges_free(&checkpoint->resumed);
    mgs_receipts_free(&checkpoint->receipts);
}

/* Leaves one that another job has taken over since. */
static void remove_partial_file(const char *path, mgs_role role, uint64_t tag) {
    mgs_partial_file file;
    mgs_partial_header header;
    mgs_error ignored;
    if (!path[0] || mgs_output_claim_file(&file, path, role, &ignored) != MGS_OK)
        return;
    if (mgs_partial_header_read(&file, &header, &ignored) == MGS_OK)
        file.kept = mgs_partial_header_is_sound(&header) && header.tag != tag;
    mgs_partial_file_discard(&file);
}

void mgs_checkpoint_forget(const mgs_job_options *options, uint64_t tag) {
    const char *const paths[] = {options->solution, options->status, options->report, options->trace};
    mgs_partial_file journal;
    mgs_error ignored;
    if (!anchor_of(options) ||
        mgs_partial_file_claim(&journal, anchor_of(options), MGS_JOURNAL_SUFFIX, &ignored) != MGS_OK)
        return;
    char opening[MGS_JOURNAL_OPENING_BYTES];
    mgs_journal found;
    if (mgs_file_read_at(journal.fd, journal.temporary, opening, sizeof opening, 0, &ignored) == MGS_OK &&
        mgs_journal_parse(opening, sizeof opening, &found, &ignored) == MGS_OK && found.opening.tag == tag) {
        journal.kept = false;
        for (int i = 0; i < MGS_COUNT(paths); i++)
            remove_partial_file(paths[i], mgs_output_role(i), tag);
    }
    mgs_partial_file_discard(&journal);
}

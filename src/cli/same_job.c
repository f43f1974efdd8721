/* The tasks of a launcher have their own command lines and environments, and yet run one job. */
#include "cli/launch.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

/* What a command line says beside its keys. Plain data. */
typedef struct flags {
    uint64_t config_path, others; /* hashes */
} flags;

static uint64_t hash_text(uint64_t so_far, const char *text) {
    return mgs_hash(so_far, text ? text : "", text ? (int64_t)strlen(text) + 1 : 0);
}

static flags flags_of(const mgs_arguments *arguments) {
    const bool switches[] = {arguments->dry_run, arguments->print_config, arguments->force};
    flags hashes = {hash_text(0, arguments->config_path), mgs_hash(0, switches, sizeof switches)};
    for (int i = 0; i < MGS_MAX_EXTRA_FLAGS; i++)
        hashes.others = hash_text(hashes.others, arguments->extra[i]);
    return hashes;
}

static bool has_content(const char *path, const mgs_bytes *content) {
    mgs_bytes own;
    mgs_error ignored;
    if (mgs_file_load(path, content->size, &own, &ignored) != MGS_OK)
        return false;
    const bool same = own.size == content->size &&
                      (own.size == 0 || memcmp(own.data, content->data, (size_t)own.size) == 0);
    free(own.data);
    return same;
}

static mgs_code refuse(const char *what, mgs_error *error) {
    return mgs_error_set(error, MGS_INVALID,
                         "%s differs from rank 0's, but all tasks of one launch run one job together; give "
                         "them the same options, or launch each job by itself",
                         what);
}

static mgs_code check_rank(const mgs_arguments *arguments, const flags *roots, const mgs_bytes *config_file,
                           const mgs_config *shared, mgs_error *error) {
    const flags own = flags_of(arguments);
    if (own.others != roots->others)
        return refuse("the command line", error);
    if (arguments->config_path && own.config_path != roots->config_path &&
        !has_content(arguments->config_path, config_file))
        return refuse("the configuration file", error);
    mgs_config told = *shared;
    MGS_TRY(mgs_config_apply_environment(&told, error));
    MGS_TRY(mgs_arguments_apply(arguments, &told, error));
    const char *key = mgs_config_differing_job_key(&told, shared);
    return key ? refuse(key, error) : MGS_OK;
}

mgs_code mgs_same_job_share(mgs_comm *comm, const mgs_arguments *arguments, const mgs_bytes *config_file,
                            mgs_config *config, mgs_error *error) {
    flags roots = flags_of(arguments);
    comm->ops->broadcast(comm, &roots, sizeof roots, MGS_ROOT);
    comm->ops->broadcast(comm, &config->job, sizeof config->job, MGS_ROOT);
    return mgs_comm_agree(comm, check_rank(arguments, &roots, config_file, config, error), error);
}

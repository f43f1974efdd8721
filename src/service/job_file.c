#include "service/job_file.h"

#include "config/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char format[] = "mgsolve job, format 2", format_without_inputs[] = "mgsolve job, format 1";

/* The environment and the command line become one layer: nothing lies between them. */
static void write_flag(FILE *stream, const char *key, const char *given) {
    char name[96];
    snprintf(name, sizeof name, "MGSOLVE_%s", key);
    for (char *letter = name; *letter; letter++)
        *letter = (char)toupper(*letter);
    const char *inherited = getenv(name);
    if (given || (inherited && *inherited))
        fprintf(stream, "--%s=%s%c", key, given ? given : inherited, '\0');
}

mgs_code mgs_job_file_write(const mgs_arguments *arguments, const mgs_bytes *config_file,
                            const mgs_given_input inputs[MGS_INPUTS], mgs_bytes *bytes, mgs_error *error) {
    char directory[MGS_PATH_BYTES], *data = NULL;
    if (!getcwd(directory, sizeof directory))
        return mgs_error_errno(error, MGS_INVALID, errno, "cannot name the working directory");
    size_t size = 0;
    FILE *stream = open_memstream(&data, &size);
    if (!stream)
        return mgs_error_memory(error, "the job");
    const mode_t mask = umask(0);
    umask(mask);
    fprintf(stream, "%s%c%s%c%03o%c%.*s%c", format, '\0', directory, '\0', (unsigned)mask, '\0',
            (int)config_file->size, config_file->data ? (const char *)config_file->data : "", '\0');
    for (int i = 0; i < MGS_INPUTS; i++)
        fprintf(stream, "%016" PRIx64 " %016" PRIx64 " %" PRId64 "%c", inputs[i].hash, inputs[i].proof,
                inputs[i].writer, '\0');
    if (arguments->config_path)
        fprintf(stream, "--config=%s%c", arguments->config_path, '\0');
    for (int i = 0; i < mgs_option_count; i++)
        write_flag(stream, mgs_option_table[i].key, arguments->overrides[i]);
    fputc('\0', stream);
    const bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed) {
        free(data);
        return mgs_error_memory(error, "the job");
    }
    *bytes = (mgs_bytes){data, (int64_t)size};
    return MGS_OK;
}

static mgs_code make_absolute(const char *directory, char path[MGS_PATH_BYTES], mgs_error *error) {
    char whole[MGS_PATH_BYTES];
    if (!path[0] || path[0] == '/')
        return MGS_OK;
    if (snprintf(whole, sizeof whole, "%s/%s", directory, path) >= MGS_PATH_BYTES)
        return mgs_error_errno(error, MGS_INVALID, ENAMETOOLONG, "cannot use '%.200s'", path);
    memcpy(path, whole, strlen(whole) + 1);
    return MGS_OK;
}

/* Null if the bytes end first. */
static char *take_string(mgs_bytes *rest) {
    char *string = rest->data, *end = rest->size > 0 ? memchr(string, '\0', (size_t)rest->size) : NULL;
    if (!end)
        return NULL;
    *rest = (mgs_bytes){end + 1, rest->size - (end + 1 - string)};
    return string;
}

static bool take_inputs(mgs_bytes *rest, mgs_given_input inputs[MGS_INPUTS]) {
    for (int i = 0; i < MGS_INPUTS; i++) {
        char *text = take_string(rest);
        if (!text || !*text)
            return false;
        inputs[i].hash = strtoull(text, &text, 16);
        inputs[i].proof = strtoull(text, &text, 16);
        inputs[i].writer = strtoll(text, &text, 10);
        if (*text)
            return false;
    }
    return true;
}

mgs_code mgs_job_file_parse(const mgs_bytes *bytes, mgs_job_file *file, mgs_error *error) {
    mgs_bytes rest = *bytes;
    const char *found = take_string(&rest);
    if (!found || (strcmp(found, format) != 0 && strcmp(found, format_without_inputs) != 0))
        return mgs_error_set(
            error, MGS_INVALID,
            "the job file is not in format 1 or 2, those that this release knows; submit it again");
    *file = (mgs_job_file){.directory = take_string(&rest), .knows_inputs = strcmp(found, format) == 0};
    const char *mask = take_string(&rest);
    char *text = take_string(&rest), *flag = NULL;
    const bool has_inputs = !file->knows_inputs || take_inputs(&rest, file->inputs);
    while ((flag = take_string(&rest)) && *flag && file->flag_count < MGS_COUNT(file->flags))
        file->flags[file->flag_count++] = flag;
    if (!file->directory || !text || !has_inputs || !flag || *flag || rest.size > 0 ||
        file->directory[0] != '/' || !mask || strspn(mask, "01234567") != 3 || mask[3])
        return mgs_error_set(error, MGS_INVALID, "the job file is damaged; submit it again");
    file->umask = (mode_t)strtoul(mask, NULL, 8);
    file->config_file = (mgs_bytes){text, (int64_t)strlen(text)};

    MGS_TRY(mgs_arguments_parse(file->flag_count, file->flags, NULL, &file->arguments, error));
    if (file->arguments.config_path)
        snprintf(file->config_path, sizeof file->config_path, "%s", file->arguments.config_path);
    return make_absolute(file->directory, file->config_path, error);
}

mgs_code mgs_job_file_apply(const mgs_job_file *file, const mgs_identity *identity, mgs_config *config,
                            mgs_error *error) {
    /* An inherited cache_dir is relative to the service's directory, not to the client's. */
    char inherited[MGS_PATH_BYTES];
    memcpy(inherited, config->execution.cache_dir, sizeof inherited);
    MGS_TRY(mgs_config_apply_file(config, file->config_path, &file->config_file, identity, error));
    MGS_TRY(mgs_arguments_apply(&file->arguments, config, error));
    if (strcmp(inherited, config->execution.cache_dir) != 0)
        MGS_TRY(make_absolute(file->directory, config->execution.cache_dir, error));

    mgs_job_options *job = &config->job;
    char *const paths[] = {job->matrices, job->rhs, job->solution, job->status, job->report, job->trace};
    for (int i = 0; i < MGS_COUNT(paths); i++)
        MGS_TRY(make_absolute(file->directory, paths[i], error));
    return mgs_config_check(config, MGS_PURPOSE_SOLVE, error);
}

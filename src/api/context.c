#include "api/context.h"

#include "api/plan.h"
#include "config/value.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A key joins this list once the library honours it. */
static const char *const library_keys[] = {
    "verify", "tolerance",     "refine",   "backend", "gpu_ratio", "threads", "streams",   "stream_mode",
    "chunk",  "device_memory", "schedule", "weight",  "devices",   "tune",    "cache_dir", "verbose"};

const char *mgsolve_version(void) {
    return MGSOLVE_VERSION;
}

fenv_t mgs_float_modes_reset(void) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

static void pass_on(void *argument, mgs_log_level level, const char *line) {
    const mgsolve_context *context = argument;
    if (context->log_function)
        context->log_function(context->log_user, (int)level, line);
}

mgsolve_code mgsolve_context_create(mgsolve_context **context) {
    if (!context)
        return MGSOLVE_INVALID;
    mgsolve_context *made = *context = calloc(1, sizeof *made);
    if (!made)
        return MGSOLVE_FAILED;
    snprintf(made->build_id, sizeof made->build_id, "%s", mgs_build_id);
    const fenv_t callers = mgs_float_modes_reset();
    mgs_config_defaults(&made->config);
    fesetenv(&callers);
    made->config.job.verify = MGS_VERIFY_UNSET;
    made->default_tolerance = made->config.job.tolerance;
    made->config.job.tolerance = MGS_UNSET;
    made->log = (mgs_log){(int)made->config.job.verbose, pass_on, made};
    made->process = getpid();
    TAILQ_INIT(&made->plans);
    return MGSOLVE_SUCCESS;
}

void mgsolve_context_destroy(mgsolve_context *context) {
    if (!context)
        return;
    mgs_context_enter(context);
    while (!TAILQ_EMPTY(&context->plans))
        mgsolve_plan_destroy(TAILQ_FIRST(&context->plans));
    const fenv_t callers = mgs_float_modes_reset();
    mgs_gpus_close(&context->gpus);
    fesetenv(&callers);
    free(context);
}

void mgs_context_enter(mgsolve_context *context) {
    const pid_t process = getpid();
    if (process == context->process)
        return;
    context->process = process;
    mgs_gpus_abandon(&context->gpus);
    for (mgsolve_plan *plan = TAILQ_FIRST(&context->plans); plan; plan = TAILQ_NEXT(plan, link))
        plan->parts = (mgs_plan_parts){0};
}

mgsolve_code mgs_context_leave(mgsolve_context *context, mgs_code code) {
    if (code != MGS_OK)
        return code == MGS_INVALID ? MGSOLVE_INVALID : MGSOLVE_FAILED;
    context->error.message[0] = '\0';
    return MGSOLVE_SUCCESS;
}

const char *mgsolve_context_message(const mgsolve_context *context) {
    return context ? context->error.message : "the context is null";
}

/* Setting what is already set keeps the plans. Differences in padding can only cost a new plan. */
void mgs_context_adopt(mgsolve_context *context, const mgs_config *config) {
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c): as said above
    context->edition += memcmp(&context->config, config, sizeof *config) != 0;
    if (config->job.verify != context->config.job.verify)
        context->verify_set_by_call = false;
    memcpy(&context->config, config, sizeof *config);
    context->log.verbosity = (int)config->job.verbose;
}

static bool is_library_key(const char *key) {
    for (int i = 0; i < MGS_COUNT(library_keys); i++)
        if (strcmp(key, library_keys[i]) == 0)
            return true;
    return false;
}

static mgs_code set_key(mgsolve_context *context, const char *key, const char *value) {
    mgs_error *error = &context->error;
    if (!key)
        return mgs_error_set(error, MGS_INVALID, "key is null");
    const mgs_option *option = NULL;
    MGS_TRY(mgs_option_require(key, &option, error));
    if (!is_library_key(key))
        return mgs_error_set(error, MGS_INVALID, "'%s' is a key of the mgsolve program, not of the library",
                             key);
    mgs_config config = context->config;
    MGS_TRY(mgs_value_set(option, value ? value : option->initial, &config, error));
    const bool is_verify = strcmp(key, "verify") == 0;
    if (is_verify && !value)
        config.job.verify = MGS_VERIFY_UNSET;
    if (strcmp(key, "tolerance") == 0 && !value)
        config.job.tolerance = MGS_UNSET;
    mgs_context_adopt(context, &config);
    if (is_verify)
        context->verify_set_by_call = value != NULL;
    return MGS_OK;
}

mgsolve_code mgsolve_context_set(mgsolve_context *context, const char *key, const char *value) {
    if (!context)
        return MGSOLVE_INVALID;
    const fenv_t callers = mgs_float_modes_reset();
    const mgs_code code = set_key(context, key, value);
    fesetenv(&callers);
    return mgs_context_leave(context, code);
}

mgs_code mgs_context_read(mgsolve_context *context, const char *path, const mgs_bytes *content,
                          const mgs_identity *identity, mgs_config *config) {
    *config = context->config;
    return mgs_config_apply_file(config, path, content, identity, &context->error);
}

static mgs_code load(mgsolve_context *context, const char *path) {
    if (!path)
        return mgs_error_set(&context->error, MGS_INVALID, "path is null");
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    mgs_bytes content = {0};
    mgs_config config;
    MGS_TRY(mgs_file_load(path, MGS_MAX_CONFIG_FILE_BYTES, &content, &context->error));
    const mgs_code code = mgs_context_read(context, path, &content, &(mgs_identity){.host = host}, &config);
    free(content.data);
    if (code == MGS_OK)
        mgs_context_adopt(context, &config);
    return code;
}

mgsolve_code mgsolve_context_load(mgsolve_context *context, const char *path) {
    if (!context)
        return MGSOLVE_INVALID;
    const fenv_t callers = mgs_float_modes_reset();
    const mgs_code code = load(context, path);
    fesetenv(&callers);
    return mgs_context_leave(context, code);
}

mgsolve_code mgsolve_context_set_log(mgsolve_context *context, mgsolve_log_function *function, void *user) {
    if (!context)
        return MGSOLVE_INVALID;
    context->log_function = function;
    context->log_user = user;
    return mgs_context_leave(context, MGS_OK);
}

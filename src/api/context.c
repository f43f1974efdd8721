#include "api/context.h"

#include "api/plan.h"
#include "config/value.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A key joins this list once the library honours it. */
static const char *const library_keys[] = {
    "verify",  "tolerance",   "refine",    "backend",       "gpu_ratio",       "threads",
    "streams", "stream_mode", "chunk",     "device_memory", "schedule",        "weight",
    "devices", "tune",        "cache_dir", "verbose",       "ranks_per_leader"};

const char *mgsolve_version(void) {
    return MGSOLVE_VERSION;
}

static void pass_on(void *argument, mgs_log_level level, const char *line) {
    const mgsolve_context *context = argument;
    if (context->log_function)
        context->log_function(context->log_user, (int)level, line);
}

/* getpid is a system call, which would be a tenth of a small solve. */
static _Atomic pid_t known_process;
static bool sees_forks;

static void forget_process(void) {
    known_process = 0;
}

static void watch_for_forks(void) {
    sees_forks = pthread_atfork(NULL, NULL, forget_process) == 0;
}

static pid_t this_process(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_forks);
    if (!sees_forks || known_process == 0)
        known_process = getpid();
    return known_process;
}

static mgsolve_code create(mgs_shared_state *shared, mgsolve_context **context) {
    mgsolve_context *made = *context = shared ? calloc(1, sizeof *made) : NULL;
    if (!made)
        return MGSOLVE_FAILED;
    made->shared = shared;
    shared->contexts++;
    snprintf(made->build_id, sizeof made->build_id, "%s", MGS_BUILD_ID);
    const fenv_t callers = mgs_float_modes_reset();
    mgs_config_defaults(&made->config);
    fesetenv(&callers);
    made->config.job.verify = MGS_VERIFY_UNSET;
    made->default_tolerance = made->config.job.tolerance;
    made->config.job.tolerance = MGS_UNSET;
    made->log = (mgs_log){(int)made->config.job.verbose, pass_on, made};
    TAILQ_INIT(&made->plans);
    return MGSOLVE_SUCCESS;
}

mgsolve_code mgsolve_context_create(mgsolve_context **context) {
    if (!context)
        return MGSOLVE_INVALID;
    mgs_shared_state *shared = calloc(1, sizeof *shared);
    const mgsolve_code code = create(shared, context);
    if (code == MGSOLVE_SUCCESS)
        shared->process = this_process();
    else
        free(shared);
    return code;
}

mgsolve_code mgsolve_context_create_shared(const mgsolve_context *other, mgsolve_context **context) {
    if (context)
        *context = NULL;
    return other && context ? create(other->shared, context) : MGSOLVE_INVALID;
}

void mgsolve_context_clear_cache(mgsolve_context *context) {
    if (!context)
        return;
    mgs_context_enter(context);
    const fenv_t callers = mgs_float_modes_reset();
    mgs_plan_cache_clear(&context->shared->cache);
    fesetenv(&callers);
}

void mgsolve_context_destroy(mgsolve_context *context) {
    if (!context)
        return;
    mgs_context_enter(context);
    while (!TAILQ_EMPTY(&context->plans))
        mgsolve_plan_destroy(TAILQ_FIRST(&context->plans));
    while (context->regions)
        mgs_region_free(&context->regions);
    mgs_shared_state *shared = context->shared;
    free(context);
    if (--shared->contexts > 0)
        return;
    const fenv_t callers = mgs_float_modes_reset();
    mgs_plan_cache_close(&shared->cache);
    mgs_gpus_close(&shared->gpus);
    fesetenv(&callers);
    free(shared);
}

/* A lock would not do, since a thread of the parent may have held it. The parent's plans are left as they
 * lie. */
void mgs_context_enter(mgsolve_context *context) {
    mgs_shared_state *shared = context->shared;
    const pid_t process = this_process();
    for (pid_t owner; (owner = shared->process) != process; sched_yield())
        if (owner != -process && atomic_compare_exchange_strong(&shared->process, &owner, -process)) {
            mgs_gpus_abandon(&shared->gpus);
            shared->cache = (mgs_plan_cache){PTHREAD_MUTEX_INITIALIZER};
            shared->process = process;
        }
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

void mgs_context_adopt(mgsolve_context *context, const mgs_config *config) {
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

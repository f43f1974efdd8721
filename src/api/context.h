/* What lies behind mgsolve_context. */
#ifndef MGS_API_CONTEXT_H
#define MGS_API_CONTEXT_H

#include "api/gpus.h"
#include "api/regions.h"
#include "base/log.h"
#include "config/config.h"
#include "plan/plan_cache.h"

#include <fenv.h>
#include <mgsolve/mgsolve.h>
#include <sys/queue.h>
#include <sys/types.h>

/* `verify` while the caller has not set it: its default depends on the memory and the operation. */
#define MGS_VERIFY_UNSET ((mgs_verify)MGS_UNSET)

enum { MGS_MAX_CONFIG_FILE_BYTES = 1 << 20 };

/* What contexts have in common through mgsolve_context_create_shared. Any thread may use it. */
typedef struct mgs_shared_state {
    _Atomic int contexts;
    _Atomic pid_t process; /* that the rest belongs to; negated while a forked child resets it */
    mgs_gpus gpus;
    mgs_plan_cache cache;
} mgs_shared_state;

struct mgsolve_context {
    char build_id[32]; /* libmgsolve_mpi uses these two, so they keep their place in every release */
    mgs_error error;

    mgs_config config;
    double default_tolerance; /* that in `config` is MGS_UNSET until it is set */
    bool verify_set_by_call;  /* and not by a file, which speaks for all operations at once */
    bool has_used_gpu;
    mgs_log log;
    mgsolve_log_function *log_function;
    void *log_user;

    mgs_shared_state *shared;
    TAILQ_HEAD(mgs_plans, mgsolve_plan) plans; /* the explicit ones */
    mgs_region *regions;
};

/* The caller's thread may trap, round otherwise or flush subnormal numbers, so every call that computes does
 * so in the default modes. Returns the caller's, for fesetenv. */
static inline fenv_t mgs_float_modes_reset(void) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

/* Begins every call that may plan or solve. In a forked child it gives up the parent's threads and GPUs. */
void mgs_context_enter(mgsolve_context *context);

/* Ends every call, and keeps the message only for a failure. */
mgsolve_code mgs_context_leave(mgsolve_context *context, mgs_code code);

/* The options that a file's content would give, without making them the context's. */
mgs_code mgs_context_read(mgsolve_context *context, const char *path, const mgs_bytes *content,
                          const mgs_identity *identity, mgs_config *config);

void mgs_context_adopt(mgsolve_context *context, const mgs_config *config);

#endif

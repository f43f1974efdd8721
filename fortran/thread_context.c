/* The context of the Fortran calls that are given none. Each thread has its own, so OpenMP code is safe, and
 * all share their GPUs and kept plans. */
#include <mgsolve/mgsolve.h>
#include <pthread.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static mgsolve_context *shared;

static void destroy(void *context) {
    mgsolve_context_destroy(context);
}

static void start(void) {
    if (pthread_key_create(&key, destroy) == 0)
        (void)mgsolve_context_create(&shared);
}

/* Null if memory runs out. */
mgsolve_context *mgs_fortran_thread_context(void) {
    pthread_once(&once, start);
    mgsolve_context *context = shared ? pthread_getspecific(key) : NULL;
    if (context || !shared || mgsolve_context_create_shared(shared, &context) != MGSOLVE_SUCCESS)
        return context;
    if (pthread_setspecific(key, context) == 0)
        return context;
    mgsolve_context_destroy(context);
    return NULL;
}

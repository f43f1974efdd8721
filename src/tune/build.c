#include "tune/build.h"

#include "base/clock.h"
#include "kernels/cuda/registry.h"
#include "tune/cache.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_THREADS = 64 };

static const mgs_compiler nvrtc_compiler = {mgs_nvrtc_open, mgs_nvrtc_compile, mgs_nvrtc_close};

static const mgs_compiler *compiler_of(const mgs_tune_request *request) {
    return request->compiler ? request->compiler : &nvrtc_compiler;
}

typedef struct workshop {
    const mgs_compiler *compiler;
    const mgs_tune_request *request;
    mgs_cache cache;
    int architecture;
    double deadline;
    mgs_build *builds;
    int count;

    pthread_mutex_t mutex; /* for all that follows */
    int next;
    double longest_seconds;
    mgs_nvrtc *nvrtc; /* opened at the first miss, since loading it takes longer than a hit */
    mgs_code open_code;
    mgs_error *open_error;
} workshop;

static const mgs_nvrtc *open_compiler(workshop *shop) {
    pthread_mutex_lock(&shop->mutex);
    if (!shop->nvrtc && shop->open_code == MGS_OK)
        shop->open_code = shop->compiler->open(&shop->nvrtc, shop->open_error);
    const mgs_nvrtc *nvrtc = shop->nvrtc;
    pthread_mutex_unlock(&shop->mutex);
    return nvrtc;
}

static mgs_code obtain(workshop *shop, mgs_build *build, const char *source, mgs_error *error) {
    const mgs_cache_key key = mgs_cache_key_of_code(source);
    build->cached = !shop->request->recompile && mgs_cache_load(&shop->cache, &key, &build->image);
    if (build->cached)
        return MGS_OK;
    const mgs_nvrtc *nvrtc = open_compiler(shop);
    if (!nvrtc)
        return MGS_OK; /* reported once, for all builds */
    MGS_TRY(shop->compiler->compile(nvrtc, source, shop->architecture, &build->image, error));
    /* A cache that cannot be written is reported once, when the choice is stored. */
    mgs_cache_store(&shop->cache, &key, &build->image, error);
    return MGS_OK;
}

static void build_one(workshop *shop, mgs_build *build) {
    mgs_error error;
    char *source = mgs_registry_source(&build->problem, &build->variant);
    if ((source ? obtain(shop, build, source, &error) : mgs_error_memory(&error, "its source")) != MGS_OK) {
        char name[MGS_VARIANT_NAME_BYTES];
        mgs_registry_name(&build->problem, &build->variant, name);
        mgs_log_note(shop->request->log, "dropped the kernel %s: %s", name, error.message);
    }
    free(source);
}

static mgs_build *take_next(workshop *shop, double last_seconds) {
    pthread_mutex_lock(&shop->mutex);
    shop->longest_seconds = fmax(shop->longest_seconds, last_seconds);
    const bool in_time = shop->next == 0 || mgs_clock_now() + shop->longest_seconds < shop->deadline;
    mgs_build *build = in_time && shop->next < shop->count ? &shop->builds[shop->next++] : NULL;
    pthread_mutex_unlock(&shop->mutex);
    return build;
}

static void *work(void *shop) {
    for (mgs_build *build = take_next(shop, 0); build;) {
        const double start = mgs_clock_now();
        build_one(shop, build);
        build = take_next(shop, mgs_clock_now() - start);
    }
    return NULL;
}

mgs_code mgs_build_is_possible(const mgs_gpu_info *gpu, const mgs_tune_request *request,
                               const mgs_variant *variant, mgs_error *error) {
    const mgs_compiler *compiler = compiler_of(request);
    mgs_nvrtc *nvrtc = NULL;
    const mgs_code code = compiler->open(&nvrtc, error);
    compiler->close(nvrtc);
    char *source = code == MGS_OK ? NULL : mgs_registry_source(&request->problem, variant);
    if (!source)
        return code;
    const mgs_cache_key key = mgs_cache_key_of_code(source);
    mgs_cache cache;
    mgs_bytes image = {0};
    mgs_cache_init(&cache, request->cache_dir, gpu);
    const bool is_cached = mgs_cache_load(&cache, &key, &image);
    free(image.data);
    free(source);
    return is_cached ? MGS_OK : code;
}

mgs_code mgs_build_all(const mgs_gpu_info *gpu, const mgs_tune_request *request, double seconds,
                       mgs_build *builds, int count, mgs_error *error) {
    workshop shop = {.compiler = compiler_of(request),
                     .request = request,
                     .architecture = gpu->limits.architecture,
                     .deadline = mgs_clock_now() + seconds,
                     .builds = builds,
                     .count = count,
                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                     .open_error = error};
    mgs_cache_init(&shop.cache, request->cache_dir, gpu);
    for (int i = 0; i < count; i++)
        builds[i].image = (mgs_bytes){0};

    /* The calling thread works too, so a thread that cannot start only costs time. */
    pthread_t helpers[MOST_THREADS];
    const int64_t wanted = mgs_min(mgs_min(request->threads, count), MOST_THREADS) - 1;
    int started = 0;
    while (started < wanted && pthread_create(&helpers[started], NULL, work, &shop) == 0)
        started++;
    work(&shop);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
    shop.compiler->close(shop.nvrtc);
    return shop.open_code;
}

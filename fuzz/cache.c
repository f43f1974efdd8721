/* A kernel cache entry. The input is tried as the whole file, and then, since no search finds a checksum, as
 * the content of a sound entry, which goes on to be loaded on a device that takes any image. */
#include "fuzz/target.h"

#include "kernels/cuda/registry.h"
#include "kernels/problem_key.h"
#include "tune/cache.h"
#include "tune/tune.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <unistd.h>

static mgs_code module_load(mgs_device *device, const void *image, mgs_module **module, mgs_error *error) {
    (void)device, (void)error;
    *module = (mgs_module *)image;
    return MGS_OK;
}

static void module_unload(mgs_device *device, mgs_module *module) {
    (void)device, (void)module;
}

static mgs_code kernel_prepare(mgs_device *device, mgs_module *module, const char *name, int threads,
                               int shared_bytes, mgs_kernel **kernel, int *resident_blocks,
                               mgs_error *error) {
    (void)module, (void)name, (void)kernel, (void)error;
    *resident_blocks = threads > 0 && shared_bytes <= device->info.limits.shared_per_block;
    return MGS_OK;
}

static const mgs_device_ops ops = {
    .module_load = module_load, .module_unload = module_unload, .kernel_prepare = kernel_prepare};
static mgs_device gpu = {&ops, {.name = "GPU", .limits = {90, 132, 232448, 233472, 2048}}};

static const mgs_problem problems[] = {{.dtype = MGS_FLOAT64, .n = 8, .nrhs = 1},
                                       {.dtype = MGS_COMPLEX64, .n = 96, .nrhs = 2}};
static const mgs_cache_key key = {.kind = "tuned"};

static char folder[] = "fuzz-cache-XXXXXX";
static mgs_cache cache;
static glob_t entry;
static mgs_bytes empty_entry; /* its key, and then a checksum */

static void remove_cache(void) {
    unlink(entry.gl_pathv[0]);
    rmdir(folder);
}

static void make_cache(void) {
    mgs_error error;
    char pattern[sizeof folder + 2];
    mgs_fuzz_require(mkdtemp(folder), "the working directory can be written");
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    mgs_cache_init(&cache, folder, &gpu.info);
    mgs_fuzz_require(mgs_cache_store(&cache, &key, &(mgs_bytes){0}, &error) == MGS_OK &&
                         glob(pattern, 0, NULL, &entry) == 0 &&
                         mgs_file_load(entry.gl_pathv[0], MGS_MIB, &empty_entry, &error) == MGS_OK,
                     "an entry can be stored");
    atexit(remove_cache);
}

/* In place, because mgs_cache_store waits for the disk. */
static bool load(const mgs_bytes *header, const uint8_t *data, int64_t size, mgs_bytes *content) {
    mgs_error error;
    const int fd = open(entry.gl_pathv[0], O_WRONLY | O_CLOEXEC);
    mgs_fuzz_require(fd >= 0 &&
                         mgs_file_write_at(fd, "entry", header->data, header->size, 0, &error) == MGS_OK &&
                         mgs_file_write_at(fd, "entry", data, size, header->size, &error) == MGS_OK &&
                         ftruncate(fd, header->size + size) == 0 && close(fd) == 0,
                     "the entry can be rewritten");
    return mgs_cache_load(&cache, &key, content);
}

static bool load_kernel(const mgs_problem *problem, const mgs_bytes *choice) {
    mgs_solver *solver = NULL;
    mgs_error error;
    if (mgs_tune_load(&gpu, problem, choice, &solver, &error) != MGS_OK)
        return false;
    mgs_fuzz_require(mgs_solver_scratch_bytes(solver, 1000) >= 0, "a kernel's scratch has a size");
    mgs_solver_close(solver);
    return true;
}

bool mgs_fuzz_read(const uint8_t *data, int64_t size) {
    if (!empty_entry.data)
        make_cache();
    mgs_bytes content;
    if (load(&(mgs_bytes){0}, data, size, &content))
        free(content.data);

    uint64_t *checksum = (uint64_t *)((char *)empty_entry.data + empty_entry.size) - 1;
    *checksum = ~mgs_cache_hash(0, data, size);
    mgs_fuzz_require(!load(&empty_entry, data, size, &content), "an entry with a wrong checksum is a miss");
    *checksum = ~*checksum;
    mgs_fuzz_require(load(&empty_entry, data, size, &content) && content.size == size &&
                         memcmp(content.data, data, (size_t)size) == 0,
                     "a sound entry gives back its content");
    bool loaded = false;
    for (int i = 0; i < MGS_COUNT(problems); i++)
        loaded |= load_kernel(&problems[i], &content);
    free(content.data);
    return loaded;
}

void mgs_fuzz_make_seeds(mgs_fuzz_sower *sow) {
    for (int i = 0; i < MGS_COUNT(problems); i++) {
        const mgs_problem *problem = &problems[i];
        mgs_variant variants[MGS_MAX_VARIANTS];
        mgs_fuzz_require(mgs_registry_list(problem, &gpu.info.limits, variants) > 0, "there is a variant");
        const struct { /* a choice, as src/tune/tune.c packs it */
            mgs_problem_key problem;
            mgs_variant variant;
            char image[8];
        } choice = {mgs_problem_key_of(problem), variants[0], "image"};
        sow(&choice, sizeof choice);
    }
}

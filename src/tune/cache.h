/* The kernel cache: one file for each entry, written by rename, so that jobs share it without locks. */
#ifndef MGS_TUNE_CACHE_H
#define MGS_TUNE_CACHE_H

#include "base/file.h"
#include "device/device.h"

#define MGS_CACHE_LIMIT_BYTES MGS_GIB

/* Plain data, which threads may share. */
typedef struct mgs_cache {
    char folder[MGS_PATH_BYTES]; /* empty if the user has no home */
    bool is_private;             /* the user's default, which takes nothing from anyone else */
    char platform[256];          /* release, GPU model, driver and toolkit: the start of every key */
} mgs_cache;

typedef struct mgs_cache_key {
    const char *kind;    /* "tuned", "default" or "code", which ends the file's name */
    mgs_problem problem; /* zeroed for an entry that serves every problem with this source */
    uint64_t source;     /* hash of the kernel source behind the entry */
} mgs_cache_key;

/* Continues a hash that began at 0. It guards against accidents, not against forgery. */
uint64_t mgs_cache_hash(uint64_t hash, const void *data, int64_t bytes);

/* Of what a source compiles to. */
mgs_cache_key mgs_cache_key_of_code(const char *source);

/* Touches no file. A null or empty `folder` means the user's default. */
void mgs_cache_init(mgs_cache *cache, const char *folder, const mgs_gpu_info *gpu);

/* Anything missing, stale or damaged is a miss. The caller frees a hit's `content`. */
bool mgs_cache_load(const mgs_cache *cache, const mgs_cache_key *key, mgs_bytes *content);

/* Makes the folder if need be, and blocks until the entry is on the disk. */
mgs_code mgs_cache_store(const mgs_cache *cache, const mgs_cache_key *key, const mgs_bytes *content,
                         mgs_error *error);

/* Removes the entries that were used longest ago, until the rest are within the limit. Other files are
 * neither counted nor touched. It reads the whole folder, so call it once after a round of stores. */
void mgs_cache_trim(const mgs_cache *cache);

/* Makes the folder, and fails unless a file can be created in it. */
mgs_code mgs_cache_require_writable(const mgs_cache *cache, mgs_error *error);

#endif

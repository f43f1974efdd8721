#include "io/formats/hdf5_library.h"

#include <pthread.h>
#include <string.h>

enum { REASON_BYTES = 256 };

struct mgs_hdf5_table mgs_h5;

/* After a write has failed, the library's own tidying at exit may crash. */
static void start(void) {
    mgs_h5.H5dont_atexit();
    mgs_h5.H5open();
}

static const char *const symbols[] = {MGS_HDF5_SYMBOLS(MGS_LIBRARY_NAME) NULL};
static mgs_library library = {MGS_HDF5_PATH, "libhdf5-dev", symbols, &mgs_h5, start};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

mgs_code mgs_hdf5_load(mgs_error *error) {
    return mgs_library_load(&library, error);
}

int mgs_hdf5_lock(void) {
    pthread_mutex_lock(&lock);
    return mgs_h5.H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* each thread has its own setting */
}

void mgs_hdf5_unlock(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&lock);
}

void mgs_hdf5_release(const hid_t *id) {
    if (*id >= 0)
        mgs_h5.H5Idec_ref(*id);
}

/* A failed system call is described at great length, with the system's own words in the middle. */
static herr_t take_innermost(unsigned depth, const H5E_error2_t *entry, void *reason) {
    static const char lead[] = "error message = '";
    if (depth > 0 || !entry->desc)
        return 0;
    const char *words = strstr(entry->desc, lead), *text = words ? words + strlen(lead) : entry->desc;
    snprintf(reason, REASON_BYTES, "%.*s", (int)strcspn(text, words ? "'" : "\n"), text);
    return 0;
}

mgs_code mgs_hdf5_fail(mgs_code code, const char *what, mgs_error *error) {
    char reason[REASON_BYTES] = "no reason given";
    mgs_h5.H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, reason);
    return mgs_error_set(error, code, "%s (%s)", what, reason);
}

mgs_code mgs_hdf5_open(const char *path, hid_t *file, mgs_error *error) {
    if ((*file = mgs_h5.H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT)) >= 0)
        return MGS_OK;
    return mgs_hdf5_fail(MGS_INVALID, "it is not a sound HDF5 file, or a program has it open for writing",
                         error);
}

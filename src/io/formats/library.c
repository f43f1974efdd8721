#include "io/formats/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static mgs_code load(mgs_library *library, mgs_error *error) {
    void *handle = dlopen(library->path, RTLD_NOW);
    if (!handle)
        handle = dlopen(strrchr(library->path, '/') + 1, RTLD_NOW);
    void *symbol = handle;
    for (size_t i = 0; symbol && library->symbols[i]; i++) {
        symbol = dlsym(handle, library->symbols[i]);
        memcpy((char *)library->table + i * sizeof symbol, (const void *)&symbol, sizeof symbol);
    }
    if (!symbol)
        return mgs_error_set(error, MGS_INVALID, "its format's library cannot be loaded (%s); install %s",
                             dlerror(), library->package);
    library->handle = handle;
    if (library->start)
        library->start();
    return MGS_OK;
}

mgs_code mgs_library_load(mgs_library *library, mgs_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const mgs_code code = library->handle ? MGS_OK : load(library, error);
    pthread_mutex_unlock(&lock);
    return code;
}

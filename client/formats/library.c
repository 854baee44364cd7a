#include "client/formats/library.h"

#include <dlfcn.h>
#include <pthread.h>

static bool symbols_find(struct library *library)
{
    void *handle = dlopen(library->soname, RTLD_LAZY), **table = library->table;
    for (const char *const *symbol = library->symbols; handle && *symbol; symbol++)
        if (!(*table++ = dlsym(handle, *symbol)))
            return false;
    return handle != NULL;
}

bool library_load(struct library *library, struct failure *failure)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if (library->loaded)
        return true;
    pthread_mutex_lock(&mutex);
    library->loaded =
        library->loaded || symbols_find(library) ||
        failure_set(failure, "it needs the package %s: %s", library->package, dlerror());
    pthread_mutex_unlock(&mutex);
    return library->loaded;
}

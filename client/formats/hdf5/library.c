#include "client/formats/hdf5/library.h"

#include <pthread.h>
#include <string.h>

LIBRARY_DEFINE(h5, HDF5, HDF5_SYMBOLS);

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth;
static unsigned plugins; // as they were: h5py may share the library

static void fork_begin(void)
{
    pthread_mutex_lock(&mutex);
}

static void fork_end_in_parent(void)
{
    pthread_mutex_unlock(&mutex);
}

// Its thread is not the mutex's owner.
static void fork_end_in_child(void)
{
    mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void forks_guard(void)
{
    pthread_atfork(fork_begin, fork_end_in_parent, fork_end_in_child);
}

bool hdf5_enter(struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, forks_guard);
    if (!library_load(&h5_library, failure))
        return false;
    pthread_mutex_lock(&mutex);
    if (depth++ == 0) {
        h5.H5open();
        h5.H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
        h5.H5PLget_loading_state(&plugins);
        h5.H5PLset_loading_state(0);
    }
    return true;
}

void hdf5_leave(void)
{
    if (--depth == 0)
        h5.H5PLset_loading_state(plugins);
    pthread_mutex_unlock(&mutex);
}

static herr_t reason_append(unsigned number, const H5E_error2_t *error, void *failure)
{
    if (number == 0 && error->desc)
        failure_append(failure, ": %.300s", error->desc);
    return 0;
}

bool hdf5_fail(struct failure *failure, const char *what)
{
    failure_set(failure, "%s", what);
    h5.H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, reason_append, failure);
    if (strstr(failure->text, "bad version number"))
        failure_append(failure,
                       "; a newer HDF5 than this %d.%d may have written it: give axfold's Python "
                       "package its h5py dataset, or write it without libver='latest'",
                       H5_VERS_MAJOR, H5_VERS_MINOR);
    return false;
}

void hdf5_close(const hid_t *id)
{
    if (*id > 0)
        h5.H5Idec_ref(*id);
}

hid_t hdf5_file_open(const char *path, struct failure *failure)
{
    SCOPED_ID access = h5.H5Pcreate(H5(H5P_CLS_FILE_ACCESS_ID));
    h5.H5Pset_file_locking(access, false, true);
    const hid_t file = h5.H5Fopen(path, H5F_ACC_RDONLY, access);
    if (file >= 0)
        return file;
    hdf5_fail(failure, "it cannot be opened as HDF5");
    // A detector may still be appending to it. Opened so, a file is not checked for truncation.
    return strstr(failure->text, "already open for write")
               ? h5.H5Fopen(path, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, access)
               : file;
}

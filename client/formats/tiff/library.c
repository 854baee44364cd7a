#include "client/formats/tiff/library.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

LIBRARY_DEFINE(libtiff, TIFF, TIFF_SYMBOLS);

struct stream {
    int descriptor;
    int64_t start;
    toff_t position;
    toff_t end; // where it appends, unless this is 0
};

static _Thread_local char reason[256];

__attribute__((format(printf, 2, 0))) static void reason_keep(const char *module,
                                                              const char *format, va_list arguments)
{
    (void)module;
    vsnprintf(reason, sizeof reason, format, arguments);
}

static void handlers_set(void)
{
    libtiff.TIFFSetErrorHandler(reason_keep);
    libtiff.TIFFSetWarningHandler(NULL);
}

bool tiff_fail(struct failure *failure, const char *what)
{
    failure_set(failure, "%s%s%s", what, *reason ? ": " : "", reason);
    *reason = '\0';
    return false;
}

static tmsize_t stream_advance(struct stream *stream, ssize_t count)
{
    stream->position += count > 0 ? (toff_t)count : 0;
    return count;
}

static tmsize_t stream_read(thandle_t handle, void *bytes, tmsize_t size)
{
    struct stream *stream = handle;
    return stream_advance(stream, pread(stream->descriptor, bytes, (size_t)size,
                                        (off_t)((toff_t)stream->start + stream->position)));
}

static tmsize_t stream_write(thandle_t handle, void *bytes, tmsize_t size)
{
    struct stream *stream = handle;
    return stream_advance(stream,
                          pwrite(stream->descriptor, bytes, (size_t)size, (off_t)stream->position));
}

static toff_t stream_size(thandle_t handle)
{
    const struct stream *stream = handle;
    struct stat status;
    return fstat(stream->descriptor, &status) == 0 ? (toff_t)(status.st_size - stream->start) : 0;
}

static toff_t stream_seek(thandle_t handle, toff_t offset, int whence)
{
    struct stream *stream = handle;
    return stream->position =
               offset + (whence == SEEK_CUR   ? stream->position
                         : whence == SEEK_END ? (stream->end ? stream->end : stream_size(handle))
                                              : 0);
}

static int stream_close(thandle_t handle)
{
    (void)handle;
    return 0;
}

TIFF *tiff_open(int descriptor, int64_t start, const char *mode, struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!library_load(&libtiff_library, failure))
        return NULL;
    pthread_once(&once, handlers_set);
    struct stream *stream = malloc(sizeof *stream);
    if (!stream) {
        failure_no_memory(failure);
        return NULL;
    }
    *stream = (struct stream){.descriptor = descriptor, .start = start};
    *reason = '\0';
    TIFF *tiff = libtiff.TIFFClientOpen("it", mode, stream, stream_read, stream_write, stream_seek,
                                        stream_close, stream_size, NULL, NULL);
    if (!tiff) {
        free(stream);
        tiff_fail(failure, "it cannot be opened as TIFF");
    }
    return tiff;
}

void tiff_append_at(TIFF *tiff, int64_t place)
{
    ((struct stream *)libtiff.TIFFClientdata(tiff))->end = (toff_t)place;
}

void tiff_close(void *tiff)
{
    if (!tiff)
        return;
    void *stream = libtiff.TIFFClientdata(tiff);
    libtiff.TIFFCleanup(tiff);
    free(stream);
}

// Reads NumPy's .npy: a magic string, a version, the header's length, the header, then the
// elements.
#include "client/formats/npy.h"

#include "client/formats/npy_header.h"
#include "client/formats/reader.h"

#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    LENGTH_OFFSET = MAGIC_BYTES + 2,
    // NumPy's own headers for our dtypes stay under 1 KiB, but writers may pad to a page or more.
    HEADER_LIMIT = 1 << 24
};

static bool npy_recognise(const unsigned char *head, size_t size)
{
    return size >= MAGIC_BYTES && memcmp(head, magic, MAGIC_BYTES) == 0;
}

static bool header_locate(int64_t *offset, size_t *size, npy_read_function *read, void *context,
                          struct failure *failure)
{
    unsigned char prefix[LENGTH_OFFSET + 4];
    if (!read(prefix, context, 0, MAGIC_BYTES, failure))
        return false;
    if (!npy_recognise(prefix, MAGIC_BYTES))
        return failure_set(failure, "it is not a .npy file: it does not begin with \\x93NUMPY");
    if (!read(prefix + MAGIC_BYTES, context, MAGIC_BYTES, 2, failure))
        return false;
    int major = prefix[MAGIC_BYTES];
    int minor = prefix[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return failure_set(failure, ".npy version %d.%d is unknown; 1.0, 2.0 and 3.0 can be read",
                           major, minor);

    size_t length_bytes = major == 1 ? 2 : 4;
    if (!read(prefix + LENGTH_OFFSET, context, LENGTH_OFFSET, length_bytes, failure))
        return false;
    *offset = LENGTH_OFFSET + (int64_t)length_bytes;
    *size = little_endian_get(prefix + LENGTH_OFFSET, length_bytes);
    return *size <= HEADER_LIMIT ||
           failure_set(failure, "the .npy header claims %zu bytes, past the limit of %d", *size,
                       HEADER_LIMIT);
}

bool npy_layout_read(axf_view *view, int64_t *bytes, npy_read_function *read, void *context,
                     axf_dtype stated, struct failure *failure)
{
    int64_t offset = 0;
    size_t size = 0;
    if (!header_locate(&offset, &size, read, context, failure))
        return false;
    char *header = malloc(size + 1);
    if (!header)
        return failure_set(failure, "out of memory");
    bool parsed = read(header, context, offset, size, failure) &&
                  npy_header_parse(view, bytes, header, size, stated, failure);
    free(header);
    view->offset = offset + (int64_t)size;
    return parsed;
}

static bool header_read(void *bytes, void *file, int64_t offset, size_t size,
                        struct failure *failure)
{
    return file_read_header(bytes, file, offset, size, failure);
}

// As when numpy.save is called twice on one open file. On standard input that is the next reader's.
static bool array_follows(struct input_file *file)
{
    unsigned char head[MAGIC_BYTES];
    struct failure ignored;
    return !file->piped && strcmp(file->path, "-") != 0 &&
           file_read_some(head, file, file->used, sizeof head, &ignored) == sizeof head &&
           npy_recognise(head, sizeof head);
}

static bool npy_read(struct input *input, struct input_file *file, struct failure *failure)
{
    axf_view view;
    int64_t bytes = 0;
    if (!npy_layout_read(&view, &bytes, header_read, file, input->options.dtype, failure) ||
        !input_add(input, file, file->stem, &view, bytes, failure))
        return false;
    input->continued = array_follows(file);
    return true;
}

const struct reader npy_reader = {"a .npy file", npy_recognise, npy_read};

// Reads NumPy's .npy: a magic string, a version, the header's length, the header, then the
// elements.
#include "client/formats/npy/npy.h"

#include "client/formats/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    LENGTH_OFFSET = MAGIC_BYTES + 2,
    // NumPy's own headers for our dtypes stay under 1 KiB, but writers may pad to a page or more.
    HEADER_LIMIT = 1 << 24
};

static bool npy_has_magic(const unsigned char *head, size_t size)
{
    return size >= MAGIC_BYTES && memcmp(head, magic, MAGIC_BYTES) == 0;
}

static bool header_locate(int64_t *offset, size_t *size, npy_read_function *read, void *context,
                          struct failure *failure)
{
    unsigned char prefix[LENGTH_OFFSET + 4];
    if (!read(prefix, context, 0, MAGIC_BYTES, failure))
        return false;
    if (!npy_has_magic(prefix, MAGIC_BYTES))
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

bool npy_layout_read(struct npy_layout *layout, npy_read_function *read, void *context,
                     axf_dtype stated, struct failure *failure)
{
    *layout = (struct npy_layout){0};
    int64_t offset = 0;
    size_t size = 0;
    if (!header_locate(&offset, &size, read, context, failure))
        return false;
    char *header = malloc(size + 1);
    if (!header)
        return failure_no_memory(failure);
    bool parsed = read(header, context, offset, size, failure) &&
                  npy_header_parse(layout, header, size, stated, failure);
    free(header);
    layout->view.offset = offset + (int64_t)size;
    return parsed;
}

// A file holds several arrays if numpy.save was called on it again and again.
struct array {
    struct input_file *file;
    int64_t start;
};

static bool header_read(void *bytes, void *context, int64_t offset, size_t size,
                        struct failure *failure)
{
    const struct array *array = context;
    return file_read_header(bytes, array->file, array->start + offset, size, failure);
}

static bool array_locate(struct npy_layout *layout, struct input *input, struct array array,
                         struct failure *failure)
{
    bool known = npy_layout_read(layout, header_read, &array, input->options.dtype, failure);
    layout->view.offset += array.start;
    return known;
}

// On standard input what follows an array is the next reader's.
static bool array_follows(struct input_file *file, const struct npy_layout *layout)
{
    unsigned char head[MAGIC_BYTES];
    struct failure ignored;
    return file_is_whole(file) && layout->bytes < file->size &&
           file_read_some(head, file, layout->view.offset + layout->bytes, sizeof head, &ignored) ==
               sizeof head &&
           npy_has_magic(head, sizeof head);
}

// NumPy passes over padding. But whole rows were appended by a writer that died before it could
// raise the shape in the header.
static bool tail_check(struct input *input, struct input_file *file, const axf_view *view,
                       struct failure *failure)
{
    int64_t row = view->rank > 0 ? view->strides[0] : 0;
    return row == 0 || (file->size - file->used) % row != 0 ||
           input_remark_tail(input, file, failure);
}

// They are named as numpy.savez would name them.
static bool arrays_add(struct input *input, struct input_file *file, struct npy_layout *layout,
                       struct failure *failure)
{
    input->many = true;
    for (size_t number = 0;; number++) {
        char name[sizeof "arr_18446744073709551615"];
        snprintf(name, sizeof name, "arr_%zu", number);
        if (number > 0 && !array_locate(layout, input, (struct array){file, file->used}, failure))
            return input_add_unreadable(input, file, name, failure);
        if (!input_add(input, file, name, &layout->view, layout->bytes, failure))
            return false;
        if (!array_follows(file, layout))
            return tail_check(input, file, &layout->view, failure);
    }
}

static bool npy_read(struct input *input, struct input_file *file, struct failure *failure)
{
    struct npy_layout layout;
    if (!array_locate(&layout, input, (struct array){file, 0}, failure))
        return layout.numberless && input_add_numberless(input, file, file->stem, failure);
    bool several = array_follows(file, &layout);
    if (several && (input->many || input->options.every || input->options.selection.match))
        return arrays_add(input, file, &layout, failure);
    if (!input_add(input, file, file->stem, &layout.view, layout.bytes, failure))
        return false;
    file->passed_over = file_is_whole(file) && file->used < file->size;
    return several ? remarks_add(&input->remarks, REMARK_OMISSION, failure,
                                 "%s: only the first of its arrays is read; {match 'arr_*'} takes "
                                 "them all",
                                 file->path)
                   : tail_check(input, file, &layout.view, failure);
}

const struct format npy_format = {.name = "a .npy file",
                                  .extensions = {".npy"},
                                  .has_magic = npy_has_magic,
                                  .read = npy_read,
                                  .writer = &npy_writer};

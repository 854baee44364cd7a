// NumPy's .npy: a magic string, a version, the header's length, the header, then the elements.
// Versions 1 to 3 are read, and version 1 is written.
#include "client/formats/input.h"
#include "client/formats/npy_header.h"
#include "client/formats/output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof magic - 1,
    LENGTH_OFFSET = MAGIC_BYTES + 2,
    // NumPy's own headers for our dtypes stay under 1 KiB, but writers may pad to a page or more.
    HEADER_LIMIT = 1 << 24,
    // NumPy pads its headers so that the elements start on such a boundary.
    DATA_ALIGNMENT = 64
};

static bool npy_recognise(const unsigned char *head, size_t size)
{
    return size >= MAGIC_BYTES && memcmp(head, magic, MAGIC_BYTES) == 0;
}

static bool header_locate(int64_t *offset, size_t *size, struct input *input,
                          struct failure *failure)
{
    unsigned char prefix[LENGTH_OFFSET + 4];
    if (!input_read(prefix, input, 0, sizeof prefix, failure))
        return false;
    int major = prefix[MAGIC_BYTES];
    int minor = prefix[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return failure_set(failure, ".npy version %d.%d is unknown; 1.0, 2.0 and 3.0 can be read",
                           major, minor);

    int length_bytes = major == 1 ? 2 : 4;
    *offset = LENGTH_OFFSET + length_bytes;
    *size = 0;
    for (int i = 0; i < length_bytes; i++)
        *size |= (size_t)prefix[LENGTH_OFFSET + i] << (8 * i);
    if (*size > HEADER_LIMIT)
        return failure_set(failure, "the .npy header claims %zu bytes, past the limit of %d", *size,
                           HEADER_LIMIT);
    return true;
}

static bool npy_read(struct input *input, struct failure *failure)
{
    int64_t offset = 0;
    size_t size = 0;
    if (!header_locate(&offset, &size, input, failure))
        return false;
    char *header = malloc(size + 1);
    if (!header)
        return failure_set(failure, "out of memory");
    axf_view view;
    int64_t bytes = 0;
    bool parsed = input_read(header, input, offset, size, failure) &&
                  npy_header_parse(&view, &bytes, header, size, failure);
    free(header);
    if (!parsed)
        return false;

    view.offset = offset + (int64_t)size;
    return input_add(input, input->stem, &view, bytes, failure);
}

static bool npy_write(FILE *stream, const struct output_tensor *tensors, size_t count,
                      struct failure *failure)
{
    (void)count;
    const axf_view *view = tensors[0].view;
    const char *code = npy_type_code(view->dtype);
    if (!code)
        return failure_set(failure, ".npy has no type for %s", axf_dtype_name(view->dtype));
    const char *native_order = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ">" : "<";

    char header[64 + AXF_MAX_RANK * sizeof "9223372036854775807, "];
    int length = snprintf(header, sizeof header,
                          "{'descr': '%s%s', 'fortran_order': False, "
                          "'shape': (",
                          axf_dtype_size(view->dtype) == 1 ? "|" : native_order, code);
    for (int axis = 0; axis < view->rank; axis++)
        length += snprintf(header + length, sizeof header - length, "%s%" PRId64, axis ? ", " : "",
                           view->shape[axis]);
    length +=
        snprintf(header + length, sizeof header - length, "%s), }", view->rank == 1 ? "," : "");

    int prefix = LENGTH_OFFSET + 2;
    int padded = (prefix + length + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT - prefix;
    fprintf(stream, "%s%c%c%c%c%-*s\n", magic, 1, 0, padded & 0xff, padded >> 8, padded - 1,
            header);
    for (struct output_piece piece = {0}; !piece.last && !ferror(stream);) {
        if (!tensors[0].read(&piece, tensors[0].source, failure))
            return false;
        if (piece.size > 0)
            fwrite(piece.data, 1, piece.size, stream);
    }
    return true;
}

const struct reader npy_reader = {npy_recognise, npy_read};
const struct writer npy_writer = {".npy", true, npy_write};

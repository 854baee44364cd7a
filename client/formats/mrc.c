// MRC2014, the maps and image stacks of electron microscopy: a header of 1024 bytes, an extended
// header, and the elements.
#include "client/formats/arrays/values.h"
#include "client/formats/format.h"

#include <inttypes.h>
#include <string.h>

// Places in the header.
enum {
    AT_COLUMNS = 0,
    AT_ROWS = 4,
    AT_SECTIONS = 8,
    AT_MODE = 12,
    AT_VOLUME_SECTIONS = 36,
    AT_SPACE_GROUP = 88,
    AT_EXTENDED_BYTES = 92,
    AT_IMOD_STAMP = 152,
    AT_IMOD_FLAGS = 156,
    AT_MARK = 208,
    AT_BYTE_ORDER = 212,
    HEADER_BYTES = 1024
};

enum {
    IMOD_STAMP = 1146047817,
    IMOD_SIGNED_BYTES = 1,
    FIRST_VOLUME_STACK = 401, // among the space groups
    LAST_VOLUME_STACK = 630
};

struct header {
    unsigned char bytes[HEADER_BYTES];
    bool big_endian;
};

static int64_t word_get(const struct header *header, int place)
{
    return (int32_t)(header->big_endian ? big_endian_get : little_endian_get)(header->bytes + place,
                                                                              4);
}

static bool mrc_has_mark(struct input_file *file, const unsigned char *head, size_t size)
{
    (void)file;
    if (size < HEADER_BYTES || memcmp(head + AT_MARK, "MAP", 3) != 0)
        return false;
    const unsigned char order = head[AT_BYTE_ORDER];
    // No text has a 0 byte, and one end of the mode is one.
    return (head[AT_MARK + 3] == ' ' || head[AT_MARK + 3] == 0) &&
           (order == 0x44 || order == 0x11 || order == 0) && (!head[AT_MODE] || !head[AT_MODE + 3]);
}

static bool dtype_find(axf_dtype *dtype, const struct header *header, struct failure *failure)
{
    static const axf_dtype modes[] = {AXF_I8, AXF_I16, AXF_F32, [6] = AXF_U16, [12] = AXF_F16};
    const int64_t mode = word_get(header, AT_MODE);
    *dtype = mode >= 0 && mode < (int64_t)(sizeof modes / sizeof *modes) ? modes[mode] : 0;
    if (mode == 0 && word_get(header, AT_IMOD_STAMP) == IMOD_STAMP &&
        !(word_get(header, AT_IMOD_FLAGS) & IMOD_SIGNED_BYTES))
        *dtype = AXF_U8;
    return *dtype ||
           failure_set(failure, "its MRC mode, %" PRId64 ", is %s", mode,
                       mode == 3 || mode == 4 ? "of complex numbers" : "not one that axfold reads");
}

// As the mrcfile package shapes it.
static bool view_find(axf_view *view, const struct header *header, axf_dtype dtype,
                      struct failure *failure)
{
    const int64_t group = word_get(header, AT_SPACE_GROUP),
                  each = word_get(header, AT_VOLUME_SECTIONS);
    int64_t shape[] = {1, word_get(header, AT_SECTIONS), word_get(header, AT_ROWS),
                       word_get(header, AT_COLUMNS)};
    int rank = group == 0 && shape[1] == 1 ? 2 : 3;
    if (group >= FIRST_VOLUME_STACK && group <= LAST_VOLUME_STACK && each > 0 &&
        shape[1] % each == 0) {
        shape[0] = shape[1] / each;
        shape[1] = each;
        rank = 4;
    }
    if (!view_from_header(view, dtype, (uint64_t)rank, shape + 4 - rank, failure))
        return false;
    view->byte_order = header->big_endian ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
    view->offset = HEADER_BYTES + word_get(header, AT_EXTENDED_BYTES);
    return view->offset >= HEADER_BYTES ||
           failure_set(failure, "its extended header has a negative size");
}

static bool mrc_read(struct input *input, struct input_file *file, struct failure *failure)
{
    struct header header = {0};
    if ((input->options.missing && !file_make_seekable(file, INT64_MAX, failure)) ||
        !file_read_header(header.bytes, file, 0, HEADER_BYTES, failure))
        return false;
    // Old files have no stamp, but a mode is small.
    header.big_endian =
        header.bytes[AT_BYTE_ORDER] == 0x11 || word_get(&header, AT_MODE) >> 16 != 0;
    axf_dtype dtype;
    axf_view view;
    if (!dtype_find(&dtype, &header, failure) || !view_find(&view, &header, dtype, failure))
        return false;
    const struct values values = values_plain(dtype, header.big_endian);
    return input_add_declared(input, file, file->stem, &view, &values, failure) &&
           input_remark_tail(input, file, failure);
}

const struct format mrc_format = {.name = "an MRC file",
                                  .extensions = {".mrc", ".mrcs"},
                                  .has_mark = mrc_has_mark,
                                  .scientific = true,
                                  .read = mrc_read};

// Raw bytes, as the options describe them. Unless an offset says that the tensor is only a part of
// the file, the two must be of one size: so a wrong dtype or shape is an error, not a wrong result.
#include "client/common/shape.h"
#include "client/formats/format.h"

#include <inttypes.h>

// Fills in the extent that is -1. `*bytes` is the size without it, and then with it.
static bool extent_infer(int64_t *extent, int64_t *bytes, int64_t present, struct failure *failure)
{
    if (present % *bytes != 0)
        return failure_set(failure,
                           "its %" PRId64 " bytes are no multiple of %" PRId64
                           "; check {dtype}, {shape} and {offset}",
                           present, *bytes);
    *extent = present / *bytes;
    *bytes = present;
    return true;
}

static bool raw_read(struct input *input, struct input_file *file, struct failure *failure)
{
    const struct input_options *options = &input->options;
    if (!options->dtype)
        return options->shape || options->endian || options->has_offset
                   ? failure_set(failure, "raw bytes need {dtype}")
                   : failure_set(failure,
                                 "it is not .npy, .npz, a model's file or text; for raw bytes give "
                                 "{dtype}, and {offset} to pass any header");
    int rank = options->shape ? options->rank : 1;
    int64_t shape[AXF_MAX_RANK];
    int unknown = -1;
    for (int axis = 0; axis < rank && axis < AXF_MAX_RANK; axis++) {
        shape[axis] = options->shape ? options->shape[axis] : -1;
        if (shape[axis] == -1 && unknown < 0) {
            unknown = axis;
            shape[axis] = 1;
        }
    }
    axf_view view;
    if (axf_view_init(&view, options->dtype, rank, shape) != AXF_OK || options->offset < 0)
        return failure_set(failure, "no file can have that {shape} and {offset}");
    int64_t bytes = (int64_t)packed_bytes(&view);
    if (unknown >= 0 && bytes == 0)
        return failure_set(failure, "{shape} cannot have -1 beside 0");

    // Only the first extent can wait for the stream's end.
    if (unknown > 0 && !file_make_seekable(file, INT64_MAX, failure))
        return false;
    int64_t present = file->size - options->offset;
    if (file->piped) {
        file->exact = unknown < 0 && !options->has_offset;
        if (unknown == 0) {
            view.shape[0] = AXF_UNKNOWN_EXTENT;
            bytes = -1;
        }
    } else if (present < 0) {
        return failure_set(failure, "{offset} is past its end, at %" PRId64 " bytes", file->size);
    } else if (unknown >= 0) {
        if (!extent_infer(&shape[unknown], &bytes, present, failure))
            return false;
        axf_view_init(&view, options->dtype, rank, shape);
    } else if (present > bytes && !options->has_offset) {
        return failure_set(failure,
                           "it has %" PRId64 " bytes, and {shape} and {dtype} describe %" PRId64
                           "; give {offset 0} to take only those",
                           present, bytes);
    }
    view.offset = options->offset;
    view.byte_order = options->endian ? options->endian : AXF_LITTLE_ENDIAN;
    return input_add(input, file, file->stem, &view, bytes, failure);
}

const struct format raw_format = {
    .name = "raw bytes", .extensions = {".bin", ".raw"}, .read = raw_read};

#include "tests/fuzz/files.h"

#include "client/formats/arrays/array.h"
#include "client/formats/format.h"
#include "proto/view.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool view_fits(const axf_view *view, int64_t size)
{
    struct view checked = {
        .dtype = (enum dtype)view->dtype, .rank = (int)view->rank, .offset = view->offset};
    memcpy(checked.shape, view->shape, sizeof checked.shape);
    memcpy(checked.strides, view->strides, sizeof checked.strides);
    struct error error;
    return view_check(&checked, size, &error);
}

// Its first elements, unless a chunk is large.
static void array_exercise(struct array *array)
{
    enum {
        MOST_ELEMENTS = 4096,
        MOST_CHUNK_ELEMENTS = 1 << 16
    };
    static uint64_t elements[MOST_ELEMENTS];
    static unsigned char valid[MOST_ELEMENTS];
    struct target target = {.elements = (unsigned char *)elements, .valid = valid};
    struct box box = {0};
    int64_t count = 1;
    double chunk = 1;
    for (int axis = (int)array->whole.rank - 1; axis >= 0 && count > 0;
         count *= box.count[axis--]) {
        const int64_t room = MOST_ELEMENTS / count, extent = array->whole.shape[axis];
        box.count[axis] = extent < room ? extent : room;
        box.step[axis] = 1;
        target.strides[axis] = count;
        chunk *= (double)array->chunk[axis];
    }
    struct failure failure = {0};
    FUZZ_REQUIRE(count == 0 || chunk > MOST_CHUNK_ELEMENTS ||
                 array->read(array, &box, &target, &failure) || failure.text[0]);
}

static void tensor_exercise(struct input *input, size_t index, int64_t size)
{
    const struct input_tensor *tensor = &input->tensors[index];
    FUZZ_REQUIRE(tensor->name && tensor->path[0]);
    if (tensor->cause) {
        FUZZ_REQUIRE(tensor->cause[0]);
        return;
    }
    if (tensor->array) {
        FUZZ_REQUIRE(view_fits(&tensor->view, (int64_t)packed_bytes(&tensor->array->whole)));
        array_exercise(tensor->array);
        return;
    }
    FUZZ_REQUIRE(tensor->streamed || view_fits(&tensor->view, size));
    FUZZ_REQUIRE(!input->options.dtype || tensor->view.dtype == input->options.dtype);
    struct failure failure = {0};
    if (!input_spool(input, index, NULL, NULL, &failure)) {
        FUZZ_REQUIRE(failure.text[0]);
        return;
    }
    FUZZ_REQUIRE(view_fits(&tensor->view, INT64_MAX));
    int64_t columns = tensor->view.rank == 2 ? tensor->view.shape[1] : 1;
    for (int64_t i = 0; tensor->labels && i < columns; i++)
        FUZZ_REQUIRE(tensor->labels[i]);
}

void input_exercise(const char *path, int64_t size, const struct input_options *options)
{
    int descriptors = fuzz_descriptor_count();
    struct input input;
    struct failure failure = {0};
    bool opened = input_open(&input, path, options, &failure);
    FUZZ_REQUIRE(opened || failure.text[0]);
    for (size_t i = 0; opened && i < input.tensor_count; i++)
        tensor_exercise(&input, i, size);
    input_close(&input);
    FUZZ_REQUIRE(fuzz_descriptor_count() == descriptors);
}

// What is wrong in such a file is for its library to find.
static bool is_for_a_library(const uint8_t *data, size_t size)
{
    return memmem(data, size, "\x89HDF", 4) ||
           (fits_format.has_magic(data, size) || tiff_format.has_magic(data, size));
}

void file_exercise(const char *name, const uint8_t *data, size_t size,
                   const struct input_options *options)
{
    if (!is_for_a_library(data, size))
        input_exercise(fuzz_file(name, data, size), (int64_t)size, options);
}

void pipe_exercise(const uint8_t *data, size_t size, const struct input_options *options)
{
    if (is_for_a_library(data, size))
        return;
    int ends[2];
    FUZZ_REQUIRE(pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);
    FUZZ_REQUIRE(write(ends[1], data, size) >= 0 && close(ends[1]) == 0);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    input_exercise(path, (int64_t)size, options);
    close(ends[0]);
}

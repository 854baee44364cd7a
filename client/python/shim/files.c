// Inputs, behind a pointer. The strings and the shape stay the caller's, and outlast the file.
#include "client/python/shim/shim.h"

#include <stdlib.h>
#include <string.h>

struct file {
    struct input input;
};

bool axp_file_open(struct file **file, const char *path, const char *match, const char *columns,
                   char decimal, axf_dtype dtype, const int64_t *shape, int rank,
                   const int64_t *offset, axf_byte_order endian, void *exception,
                   struct failure *failure)
{
    *file = calloc(1, sizeof **file);
    if (!*file)
        return failure_set(failure, "out of memory");
    struct input_options options = {.match = match,
                                    .columns = columns,
                                    .decimal = decimal,
                                    .dtype = dtype,
                                    .shape = shape,
                                    .rank = rank,
                                    .has_offset = offset != NULL,
                                    .offset = offset ? *offset : 0,
                                    .endian = endian,
                                    .progress = axp_signals_check,
                                    .progress_context = exception};
    return input_open(&(*file)->input, path, &options, failure);
}

void axp_file_close(struct file *file)
{
    if (file)
        input_close(&file->input);
    free(file);
}

size_t axp_file_count(const struct file *file)
{
    return file->input.tensor_count;
}

const char *axp_file_name(const struct file *file, size_t index)
{
    return file->input.tensors[index].name;
}

const axf_view *axp_file_view(const struct file *file, size_t index)
{
    return &file->input.tensors[index].view;
}

const char *axp_file_cause(const struct file *file, size_t index)
{
    return file->input.tensors[index].cause;
}

const char *const *axp_file_labels(const struct file *file, size_t index)
{
    return file->input.tensors[index].labels;
}

bool axp_file_spool(struct file *file, size_t index, struct failure *failure)
{
    return input_spool(&file->input, index, axp_signals_check, file->input.options.progress_context,
                       failure);
}

bool axp_file_attach(axf_tensor **tensor, struct file *file, size_t index, axf_client *client,
                     struct failure *failure)
{
    return input_attach(tensor, &file->input, index, axp_file_view(file, index), client, failure);
}

bool axp_files_pair(struct diff_pair *pairs, size_t *count, const struct file *a,
                    const struct file *b, struct failure *failure)
{
    static const struct input single;
    struct diff_pair *found;
    bool paired =
        diff_pair_up(&found, count, a ? &a->input : &single, b ? &b->input : &single, failure);
    if (paired)
        memcpy(pairs, found, *count * sizeof *found);
    free(found);
    return paired;
}

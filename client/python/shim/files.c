// Inputs, behind a pointer.
#include "client/python/shim/shim.h"

#include <stdlib.h>
#include <string.h>

bool axp_file_open(struct input **input, const char *path, const struct input_options *options,
                   struct failure *failure)
{
    *input = calloc(1, sizeof **input);
    if (!*input)
        return failure_set(failure, "out of memory");
    struct input_options interruptible = *options;
    interruptible.progress = axp_signals_check;
    return input_open(*input, path, &interruptible, failure);
}

void axp_file_close(struct input *input)
{
    if (input)
        input_close(input);
    free(input);
}

size_t axp_file_count(const struct input *input)
{
    return input->tensor_count;
}

const char *axp_file_key(const struct input *input, size_t index)
{
    return input->tensors[index].key;
}

const char *axp_file_path(const struct input *input, size_t index)
{
    return input->tensors[index].path;
}

const axf_view *axp_file_view(const struct input *input, size_t index)
{
    return &input->tensors[index].view;
}

const char *axp_file_remark(int *kind, const struct input *input, size_t index)
{
    if (index >= input->remarks.count)
        return NULL;
    *kind = input->remarks.items[index].kind;
    return input->remarks.items[index].text;
}

const char *axp_file_cause(const struct input *input, size_t index)
{
    return input->tensors[index].cause;
}

bool axp_file_is_table(const struct input *input, size_t index)
{
    return input->tensors[index].tabular;
}

bool axp_files_check_labels(const struct input *a, size_t i, const struct input *b, size_t j,
                            struct failure *failure)
{
    const axf_view *view = &a->tensors[i].view;
    return view->rank != 2 ||
           diff_labels_check(a->tensors[i].labels, b->tensors[j].labels, view->shape[1], failure);
}

const char *const *axp_file_labels(const struct input *input, size_t index)
{
    return input->tensors[index].labels;
}

bool axp_file_spool(struct input *input, size_t index, struct failure *failure)
{
    return input_spool(input, index, axp_signals_check, input->options.progress_context, failure);
}

bool axp_file_attach(axf_tensor **tensor, struct input *input, size_t index, axf_client *client,
                     struct failure *failure)
{
    return input_attach(tensor, input, index, axp_file_view(input, index), client, failure);
}

bool axp_file_takes_every(const char *path, const char *other)
{
    return diff_takes_every(path, other);
}

bool axp_files_pair(struct diff_pair *pairs, size_t *count, struct input *a, struct input *b,
                    struct failure *failure)
{
    struct input single = {0};
    struct diff_pair *found;
    bool paired = diff_pair_up(&found, count, a ? a : &single, b ? b : &single, failure);
    if (paired)
        memcpy(pairs, found, *count * sizeof *found);
    free(found);
    return paired;
}

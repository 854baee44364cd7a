// Adds the arrays of formats that declare their true values to an input.
#include "client/common/labels.h"
#include "client/formats/arrays/grid.h"
#include "client/formats/format.h"
#include "client/formats/table/missing.h"

#include <stdlib.h>
#include <string.h>

// Gives a format's values the user's missing ones, or with the option `raw` takes away all else.
static bool input_settle_values(struct values *values, const struct input *input,
                                struct failure *failure)
{
    if (input->options.raw)
        *values = values_plain(values->stored, values->big_endian);
    if (!input->options.missing)
        return true;
    struct missing missing;
    if (!missing_parse(&missing, input->options.missing, values->dtype, failure))
        return false;
    if (missing.element_count > VALUES_MAX_MISSING)
        return failure_set(failure, "{missing} takes at most %d values here", VALUES_MAX_MISSING);
    values->unwanted.count = (int)missing.element_count;
    memcpy(values->unwanted.bits, missing.elements,
           missing.element_count * sizeof *missing.elements);
    return true;
}

// `sound` is as for input_add_grid.
static bool input_add_array(struct input *input, struct input_file *file, const char *name,
                            struct array *array, bool sound, struct failure *failure)
{
    if (sound && input_add(input, file, name, &array->whole, 0, failure)) {
        struct input_tensor *tensor = &input->tensors[input->tensor_count - 1];
        tensor->array = array;
        tensor->declarative = true;
        return true;
    }
    if (array)
        array->close(array);
    return !sound && input_add_unreadable(input, file, name, failure);
}

bool input_add_grid(struct input *input, struct input_file *file, const char *name,
                    struct grid *grid, bool sound, struct failure *failure)
{
    sound =
        sound && input_settle_values(&grid->values, input, failure) && grid_settle(grid, failure);
    return input_add_array(input, file, name, grid ? &grid->array : NULL, sound, failure);
}

bool input_add_declared(struct input *input, struct input_file *file, const char *name,
                        const axf_view *view, const struct values *values, struct failure *failure)
{
    struct values settled = *values;
    if (!input_settle_values(&settled, input, failure))
        return input_add_unreadable(input, file, name, failure);
    if (!input_add_stored(input, file, name, view, NULL, failure))
        return false;
    struct input_tensor *tensor = &input->tensors[input->tensor_count - 1];
    tensor->declarative = true;
    if (tensor->cause || values_are_plain(&settled))
        return true;
    struct grid *grid = strided_grid_create(file, view, failure);
    if (!grid)
        return false;
    grid->values = settled;
    tensor->array = &grid->array;
    if (!grid_settle(grid, failure))
        return input->many && input_tensor_refuse(tensor, failure);
    tensor->view = grid->array.whole;
    return true;
}

bool input_name_axes(struct input *input, const char *const *names, struct failure *failure)
{
    struct input_tensor *tensor = &input->tensors[input->tensor_count - 1];
    return tensor->cause || (tensor->axis_names = labels_copy(names, tensor->view.rank)) ||
           failure_no_memory(failure);
}

bool input_mark_alias(struct input *input, const char *original, struct failure *failure)
{
    return (input->tensors[input->tensor_count - 1].alias_of = strdup(original)) ||
           failure_no_memory(failure);
}

bool input_settle_kind(struct input *input, bool among_others, struct failure *failure)
{
    input->many = among_others || input->tensor_count != 1;
    return input->many || !input->tensors->cause ||
           failure_set(failure, "%s", input->tensors->cause);
}

#include "client/jobs/operands.h"

#include "client/common/shape.h"
#include "client/lib/groups.h"
#include "client/lib/spec.h"

#include <inttypes.h>

struct operands operands_of(axf_tensor *input, const axf_reduce_options *options)
{
    return (struct operands){{[ROLE_INPUT] = input,
                              [ROLE_MASK] = options->mask,
                              [ROLE_OTHER] = options->other,
                              [ROLE_LABELS] = options->labels}};
}

void operands_give(axf_reduce_options *options, const struct operands *operands)
{
    options->mask = operands->of[ROLE_MASK];
    options->other = operands->of[ROLE_OTHER];
    options->labels = operands->of[ROLE_LABELS];
}

axf_batch_options operands_batch(const struct operands *operands)
{
    return (axf_batch_options){.size = sizeof(axf_batch_options),
                               .mask = operands->of[ROLE_MASK],
                               .other = operands->of[ROLE_OTHER],
                               .labels = operands->of[ROLE_LABELS]};
}

bool operands_are_given(const axf_reduce_options *options)
{
    return options->mask || options->other || options->labels;
}

// With an axis for each of the input's, if it runs along the reduced ones. Where tensors are
// `joined` it has the rows of them all.
static struct view operand_align(const axf_reduce_options *options, enum role role,
                                 const axf_view *input, bool joined)
{
    struct view view = view_import(axf_tensor_view(operands_of(NULL, options).of[role]));
    struct spec spec;
    spec_import_options(&spec, input, options);
    if (joined && input->rank > 0)
        spec.input.shape[0] = AXF_UNKNOWN_EXTENT;
    if (axes_import(&spec.axes, (int)input->rank, options, &(struct error){0}))
        spec_align_operand(&view, &spec, role, &spec.input, spec.axes);
    return view;
}

int64_t operand_count_rows(const axf_reduce_options *options, enum role role, const axf_view *input)
{
    if (!operands_of(NULL, options).of[role] || input->rank == 0)
        return 1;
    const struct view view = operand_align(options, role, input, true);
    return view.rank == input->rank ? view.shape[0] : 1;
}

bool operands_fit(struct operands *fitted, const axf_reduce_options *options, const axf_view *input,
                  int64_t first_row, axf_client *client, struct failure *failure)
{
    *fitted = (struct operands){0};
    struct operands whole = operands_of(NULL, options);
    const bool weighted = options->flags & AXF_REDUCE_WEIGHTED;
    for (enum role role = ROLE_INPUT; role < ROLE_COUNT; role++) {
        if (!whole.of[role])
            continue;
        const char *name = role_name(role, weighted);
        const axf_view *given = axf_tensor_view(whole.of[role]);
        struct view view = operand_align(options, role, input, first_row >= 0),
                    model = view_import(input);
        if (first_row >= 0 && operand_count_rows(options, role, input) != 1) {
            if (input->shape[0] > view.shape[0] - first_row)
                return failure_set(failure, "%s has %" PRId64 " rows, and the tensors have more",
                                   name, view.shape[0]);
            view.offset += input->shape[0] > 0 ? first_row * view.strides[0] : 0;
            view.shape[0] = input->shape[0];
        }
        char shapes[2][SHAPE_TEXT_BYTES];
        if (!view_broadcast(&view, &model, name, &(struct error){0}))
            return failure_set(failure,
                               role == ROLE_LABELS || (role == ROLE_OTHER && weighted)
                                   ? "%s has the shape %s, which is not that of the reduced axes, "
                                     "and does not broadcast to %s"
                                   : "%s's shape %s does not broadcast to %s",
                               name, shape_format(shapes[0], given->shape, given->rank),
                               shape_format(shapes[1], input->shape, input->rank));
        axf_view wide;
        view_export(&wide, &view);
        if (!failure_check(failure, client,
                           axf_tensor_from_view(&fitted->of[role], whole.of[role], &wide)))
            return false;
    }
    return true;
}

axf_status operands_count_groups(axf_reduce_options *options)
{
    if (!options->labels || options->group_count > 0)
        return AXF_OK;
    axf_client *client = tensor_client(options->labels);
    return call_end(client, call_begin(client, NULL) &&
                                groups_count(&options->group_count, client, options->labels));
}

void operands_release(struct operands *operands)
{
    for (enum role role = ROLE_INPUT; role < ROLE_COUNT; role++)
        axf_tensor_release(operands->of[role]);
}

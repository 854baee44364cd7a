#include "client/jobs/operands.h"

#include "client/common/shape.h"
#include "client/lib/connection/view.h"

#include <inttypes.h>

struct operands operands_of(axf_tensor *input, const axf_reduce_options *options)
{
    return (struct operands){
        {[ROLE_INPUT] = input, [ROLE_MASK] = options->mask, [ROLE_OTHER] = options->other}};
}

void operands_give(axf_reduce_options *options, const struct operands *operands)
{
    options->mask = operands->of[ROLE_MASK];
    options->other = operands->of[ROLE_OTHER];
}

bool operands_are_given(const axf_reduce_options *options)
{
    return options->mask || options->other;
}

int64_t operand_count_rows(const axf_tensor *operand, int64_t rank)
{
    const axf_view *view = operand ? axf_tensor_view(operand) : NULL;
    return view && rank > 0 && view->rank == rank ? view->shape[0] : 1;
}

bool operands_fit(struct operands *fitted, const axf_reduce_options *options, const axf_view *input,
                  int64_t first_row, axf_client *client, struct failure *failure)
{
    *fitted = (struct operands){0};
    struct operands whole = operands_of(NULL, options);
    for (enum role role = ROLE_INPUT; role < ROLE_COUNT; role++) {
        if (!whole.of[role])
            continue;
        struct view view = view_import(axf_tensor_view(whole.of[role])), model = view_import(input);
        if (first_row >= 0 && operand_count_rows(whole.of[role], input->rank) != 1) {
            if (input->shape[0] > view.shape[0] - first_row)
                return failure_set(failure, "%s has %" PRId64 " rows, and the tensors have more",
                                   role_name(role), view.shape[0]);
            view.offset += input->shape[0] > 0 ? first_row * view.strides[0] : 0;
            view.shape[0] = input->shape[0];
        }
        char shapes[2][SHAPE_TEXT_BYTES];
        if (!view_broadcast(&view, &model, role_name(role), &(struct error){0}))
            return failure_set(failure, "%s's shape %s does not broadcast to %s", role_name(role),
                               shape_format(shapes[0], view.shape, view.rank),
                               shape_format(shapes[1], input->shape, input->rank));
        axf_view wide;
        view_export(&wide, &view);
        if (!failure_check(failure, client,
                           axf_tensor_from_view(&fitted->of[role], whole.of[role], &wide)))
            return false;
    }
    return true;
}

void operands_release(struct operands *operands)
{
    for (enum role role = ROLE_INPUT; role < ROLE_COUNT; role++)
        axf_tensor_release(operands->of[role]);
}

#include "client/jobs/rows.h"

#include "client/lib/state.h"

struct feeding {
    axf_state *state;
    struct operands whole;
    int64_t origin[AXF_MAX_RANK];
    int leading; // axes of the batch that make its rows
    int merged;  // the first of them from which on they are one axis in every operand's memory
};

// Whether the leading axes from `first` on can be walked with one stride, which it gives.
static bool axes_merge(int64_t *stride, const axf_view *view, int first, int leading)
{
    int64_t rows = 1;
    *stride = 0;
    for (int axis = leading - 1; axis >= first; axis--) {
        if (rows == 1)
            *stride = view->strides[axis];
        else if (view->shape[axis] > 1 && view->strides[axis] != *stride * rows)
            return false;
        rows *= view->shape[axis];
    }
    return true;
}

static bool operands_merge(const struct feeding *feeding, int first)
{
    int64_t stride;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (feeding->whole.of[role] &&
            !axes_merge(&stride, &feeding->whole.of[role]->view, first, feeding->leading))
            return false;
    return true;
}

static int64_t axes_product(const axf_view *view, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= view->shape[axis];
    return product;
}

// The rows of the `number`-th place on the axes that do not merge.
static axf_view block_view(const struct feeding *feeding, const axf_view *whole, int64_t number)
{
    axf_view view = *whole;
    for (int axis = feeding->merged - 1; axis >= 0; axis--) {
        view.offset += number % whole->shape[axis] * whole->strides[axis];
        number /= whole->shape[axis];
    }
    view.shape[0] = axes_product(whole, feeding->merged, feeding->leading);
    axes_merge(&view.strides[0], whole, feeding->merged, feeding->leading);
    view.rank = 1;
    for (int axis = feeding->leading; axis < whole->rank; axis++) {
        view.shape[view.rank] = whole->shape[axis];
        view.strides[view.rank++] = whole->strides[axis];
    }
    return view;
}

static axf_status block_add(struct feeding *feeding, int64_t number)
{
    struct operands block = {0};
    axf_status status = AXF_OK;
    for (enum role role = 0; role < ROLE_COUNT && status == AXF_OK; role++) {
        axf_tensor *whole = feeding->whole.of[role];
        if (whole) {
            axf_view view = block_view(feeding, &whole->view, number);
            status = axf_tensor_from_view(&block.of[role], whole, &view);
        }
    }
    axf_batch_options options = operands_batch(&block);
    options.origin = feeding->origin;
    if (status == AXF_OK)
        status = axf_state_add(feeding->state, block.of[ROLE_INPUT], &options, NULL);
    if (status == AXF_OK)
        feeding->origin[0] += axf_tensor_view(block.of[ROLE_INPUT])->shape[0];
    // The earlier blocks have been taken.
    if (status != AXF_OK && number > 0)
        buffer_spoil(feeding->state->buffer, state_client(feeding->state)->call.number);
    operands_release(&block);
    return status;
}

static bool blocks_add(struct feeding *feeding, struct failure *failure)
{
    axf_client *client = state_client(feeding->state);
    const axf_view *view = &feeding->whole.of[ROLE_INPUT]->view;
    while (axes_product(view, 0, (int)view->rank) > 0 && !operands_merge(feeding, feeding->merged))
        feeding->merged++;
    axf_status status =
        call_end(client, state_check_rows(feeding->state, feeding->origin[0],
                                          axes_product(view, 0, feeding->leading), "the batch"));
    for (int64_t number = 0; status == AXF_OK && number < axes_product(view, 0, feeding->merged);
         number++)
        status = block_add(feeding, number);
    return failure_check(failure, client, status);
}

bool rows_feed(axf_state *state, const struct operands *batch, const int64_t *origin,
               struct failure *failure)
{
    axf_tensor *input = batch->of[ROLE_INPUT];
    const int rank = state->spec.input.rank;
    struct feeding feeding = {.state = state,
                              .origin = {state->row_count},
                              .leading = (int)input->view.rank - (rank - 1)};
    if (origin)
        memcpy(feeding.origin, origin, (size_t)rank * sizeof *origin);
    // All the leading axes are reduced if the state's first is.
    int axes[AXF_MAX_RANK];
    axf_reduce_options given = {.axes = axes, .flags = state->spec.flags};
    for (int axis = 0; axis < input->view.rank; axis++)
        if (state->spec.axes >> (axis < feeding.leading ? 0 : axis - feeding.leading + 1) & 1)
            axes[given.axis_count++] = axis;
    operands_give(&given, batch);
    bool fitted =
        operands_fit(&feeding.whole, &given, &input->view, -1, state_client(state), failure);
    feeding.whole.of[ROLE_INPUT] = input;
    bool added = fitted && blocks_add(&feeding, failure);
    feeding.whole.of[ROLE_INPUT] = NULL;
    operands_release(&feeding.whole);
    return added;
}

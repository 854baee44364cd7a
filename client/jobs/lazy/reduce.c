// Where a block can have the reduced axes whole, each is reduced by itself into its part of the
// results. Otherwise blocks are the batches of a state, unless none can serve, as for exact
// quantiles: then a block is a whole column of chunks, however large.
#include "client/jobs/lazy/slot.h"
#include "client/lib/embedded.h"
#include "client/lib/state.h"

#include <stdio.h>
#include <string.h>

struct run {
    struct filling filling;
    struct slot slots[SLOTS];
    const struct spec *spec;

    // For a state.
    axf_state *state;
    const int64_t *origin;
    bool flat;

    // Otherwise.
    const axf_op *ops;
    axf_reduce_options options;
    axf_result *result;
};

// Blocks do not come in a stream's order.
static bool run_begin(struct run *run, const struct spec *spec, struct inputs *inputs,
                      bool in_process)
{
    *run = (struct run){.spec = spec};
    FOR_EACH (i, inputs)
        if (inputs->tensors[i].buffer->kind == BUFFER_STREAM && !inputs_take_stream(inputs, i))
            return false;
    FOR_EACH (i, inputs)
        in_process &= tensor_array(&inputs->tensors[i]) || tensor_is_own(&inputs->tensors[i]);
    run->filling = (struct filling){.call = lazy_call_begin(&inputs->tensors[ROLE_INPUT]),
                                    .inputs = inputs,
                                    .in_process = in_process,
                                    .pairs_differ = spec_traits(spec) & OP_TOLERANT};
    blocks_plan(&run->filling.blocks, inputs->tensors, ROLE_COUNT, spec->axes, 0);
    return true;
}

static bool run_end(struct run *run, const struct inputs *inputs, bool done)
{
    for (int i = 0; i < SLOTS; i++)
        slot_release(&run->slots[i]);
    FOR_EACH (i, inputs) {
        struct array *array = tensor_array(&inputs->tensors[i]);
        if (array)
            array->rest(array);
    }
    return done;
}

// ---- Results

static bool part_store(const struct run *run, const struct slot *slot, size_t index)
{
    axf_tensor *part = axf_result_tensor(slot->result, index);
    axf_tensor place = run->result->tensors[index];
    const bool keeps = run->spec->flags & SPEC_KEEPDIMS;
    for (int axis = 0, own = 0; axis < run->spec->input.rank; axis++)
        if (keeps || !(run->spec->axes >> axis & 1))
            place.view.offset += slot->origin[axis] * place.view.strides[own++];
    memcpy(place.view.shape, part->view.shape, sizeof place.view.shape);
    return block_store(&place, part, NULL);
}

static bool slot_finish(struct run *run, struct slot *slot)
{
    bool done = slot_await(slot);
    for (size_t i = 0; done && slot->result && i < run->result->count; i++)
        done = part_store(run, slot, i);
    if (done && slot->result) {
        // A smaller last block must not move `auto` to another device.
        snprintf(run->result->device, sizeof run->result->device, "%s",
                 axf_result_device(slot->result));
        run->options.device = run->result->device;
    }
    axf_result_release(slot->result);
    slot->result = NULL;
    return done;
}

static bool outputs_fit(const struct spec *spec, axf_tensor *const *outputs, struct error *error)
{
    for (size_t i = 0; outputs && i < spec->op_count; i++) {
        struct view view, given = view_import(&outputs[i]->view);
        if (!spec_result_view(&view, spec, spec->ops[i], error))
            return false;
        if (given.dtype != view.dtype || given.rank != view.rank || given.swapped ||
            memcmp(given.shape, view.shape, (size_t)view.rank * sizeof *view.shape) != 0)
            return error_set(error, STATUS_INVALID,
                             "the output for %s has the wrong dtype or shape",
                             op_name(spec->ops[i]));
    }
    return true;
}

// ---- Blocks

static bool slot_send(struct run *run, struct slot *slot)
{
    axf_tensor *input = slot_operand(slot, ROLE_INPUT);
    run->options.mask = slot_operand(slot, ROLE_MASK);
    run->options.other = slot_operand(slot, ROLE_OTHER);
    run->options.labels = slot_operand(slot, ROLE_LABELS);
    if (!run->state)
        return axf_reduce(&slot->result, input, run->ops, run->spec->op_count, &run->options,
                          &slot->request) == AXF_OK;
    for (int axis = 0; run->origin && axis < run->state->spec.input.rank; axis++)
        slot->origin[axis] += run->origin[axis];
    const axf_batch_options options = {.size = sizeof options,
                                       .origin = slot->origin,
                                       .flags = run->flat ? AXF_BATCH_FLAT : 0,
                                       .mask = run->options.mask,
                                       .other = run->options.other,
                                       .labels = run->options.labels};
    return axf_state_add(run->state, input, &options, &slot->request) == AXF_OK;
}

static bool blocks_run(struct run *run)
{
    struct blocks *blocks = &run->filling.blocks;
    const int slots = blocks->bytes > BLOCK_MAX_BYTES ? 1 : SLOTS;
    bool done = true;
    for (int next = 0; done && !blocks->ended; blocks_advance(blocks), next = (next + 1) % slots)
        done = slot_finish(run, &run->slots[next]) && slot_fill(&run->slots[next], &run->filling) &&
               slot_send(run, &run->slots[next]);
    for (int i = 0; done && i < slots; i++)
        done = slot_finish(run, &run->slots[i]);
    return done;
}

static bool state_fill(struct run *run, const char *device)
{
    struct spec whole = *run->spec;
    whole.input = view_import(inputs_view(run->filling.inputs));
    run->state = state_create(run->filling.call.client, &whole, device, NULL);
    return run->state && blocks_run(run);
}

bool lazy_reduce(axf_result **result, const struct spec *given, struct inputs *inputs,
                 const axf_op *ops, const axf_reduce_options *options)
{
    axf_client *client = inputs->client;
    struct spec spec = *given;
    struct run run;
    if (!run_begin(&run, &spec, inputs, embedded && device_is_host(options->device)))
        return false;
    spec.input = view_import(inputs_view(inputs));
    struct blocks *blocks = &run.filling.blocks;
    if (!blocks_span(blocks, spec.axes) && state_is_worthwhile(&spec)) {
        const bool done = state_fill(&run, options->device) &&
                          axf_state_finish(result, run.state, options->outputs, NULL) == AXF_OK;
        axf_state_release(run.state);
        return run_end(&run, inputs, done);
    }
    blocks_plan(blocks, inputs->tensors, ROLE_COUNT, 0, spec.axes);
    run.ops = ops;
    run.options = *options;
    run.options.size = sizeof run.options; // the caller may have given none
    run.options.outputs = NULL;
    if (outputs_fit(&spec, options->outputs, &client->error))
        run.result = result_begin_embedded(client, &spec, options->outputs);
    return result_end_embedded(result, run.result,
                               run_end(&run, inputs, run.result && blocks_run(&run)), NULL);
}

// Blocks are no runs in C order, so their indices are counted in a state of the batch's own shape.
static bool flat_add(struct run *run, axf_state *state, int64_t origin)
{
    const axf_merge_options options = {.size = sizeof options, .origin = &origin};
    axf_saved_state *saved = NULL;
    const bool done = state_fill(run, state->buffer->is_embedded ? NULL : state->buffer->device) &&
                      axf_state_save(&saved, run->state, NULL) == AXF_OK &&
                      axf_state_merge(state, saved->data, saved->size, &options, NULL) == AXF_OK;
    axf_saved_state_release(saved);
    axf_state_release(run->state);
    return done;
}

bool lazy_state_add(axf_state *state, const struct feed *feed, struct inputs *inputs)
{
    struct spec spec = state->spec;
    spec.axes = feed->flat ? (1u << inputs_view(inputs)->rank) - 1 : spec.axes;
    struct run run;
    if (!run_begin(&run, &spec, inputs, state->buffer->is_embedded))
        return false;
    if (feed->flat && !blocks_span(&run.filling.blocks, spec.axes))
        return run_end(&run, inputs, flat_add(&run, state, *feed->origin));
    run.state = state;
    run.origin = feed->origin;
    run.flat = feed->flat;
    const bool done = blocks_run(&run);
    if (!done && !blocks_span(&run.filling.blocks, ~0u))
        buffer_spoil(state->buffer, inputs->client->call.number);
    return run_end(&run, inputs, done);
}

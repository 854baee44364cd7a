#include "client/lib/inputs.h"

#include "client/lib/stream.h"

#include <assert.h>
#include <string.h>

static_assert((int)ROLE_COUNT == (int)COMPLETION_INPUTS, "a request holds all its inputs");

static bool input_broadcast(struct inputs *inputs, enum role which)
{
    axf_view *given = &inputs->tensors[which].view;
    struct view view = view_import(given), whole = view_import(inputs_view(inputs));
    // An unknown extent is compared once it is known.
    bool deferred = view_is_endless(inputs_view(inputs)) && view.rank == whole.rank;
    if (view_is_endless(inputs_view(inputs)))
        whole.shape[0] = 1;
    if (deferred)
        view.shape[0] = 1;
    if (!view_broadcast(&view, &whole, role_name(which, inputs->weighted), &inputs->client->error))
        return false;
    if (deferred && given->shape[0] != 1) {
        view.shape[0] = given->shape[0];
        view.strides[0] = given->strides[0];
    }
    view_export(given, &view);
    return true;
}

static bool inputs_broadcast(struct inputs *inputs)
{
    FOR_EACH (i, inputs)
        if (i != ROLE_INPUT && !input_broadcast(inputs, i))
            return false;
    return true;
}

// Reads one stream for all the inputs that lie in it.
static bool stream_take_shared(struct inputs *inputs, struct buffer *stream)
{
    int64_t begin = ENDLESS;
    int64_t end = 0;
    int64_t needed = 0;
    FOR_EACH (i, inputs) {
        if (inputs->tensors[i].buffer != stream)
            continue;
        const axf_view *view = &inputs->tensors[i].view;
        struct byte_range own = view_known_span(view);
        if (own.begin < own.end && own.begin < begin)
            begin = own.begin;
        if (view_is_endless(view))
            end = ENDLESS;
        else if (own.end > needed)
            needed = own.end;
    }
    begin = begin == ENDLESS ? 0 : begin;
    struct buffer *taken = stream_take(stream, begin, end > needed ? end : needed);
    bool complete = taken && stream_check_reached(stream, needed);
    FOR_EACH (i, inputs) {
        axf_tensor *tensor = &inputs->tensors[i];
        axf_tensor *given = inputs->given[i];
        if (!complete || !given || tensor->buffer != stream)
            continue;
        if (view_is_endless(&tensor->view)) {
            // The same tensor may have been given twice.
            complete = !view_is_endless(&given->view) || stream_settle_extent(given);
            tensor->view.shape[0] = given->view.shape[0];
        }
        tensor_move(tensor, buffer_reference(taken), begin);
    }
    buffer_unreference(taken);
    return complete;
}

bool inputs_take_stream(struct inputs *inputs, enum role which)
{
    if (!stream_take_shared(inputs, inputs->tensors[which].buffer))
        return false;
    // Once the input's extent is known, the others' must be too.
    FOR_EACH (i, inputs)
        if (!view_is_endless(inputs_view(inputs)) && view_is_endless(&inputs->tensors[i].view) &&
            !stream_take_shared(inputs, inputs->tensors[i].buffer))
            return false;
    return inputs_broadcast(inputs);
}

// Whether a stream cannot be read beside the others: it is theirs too, or its unknown extent is not
// the input's.
static bool stream_is_entangled(const struct inputs *inputs, enum role which)
{
    const axf_tensor *tensor = &inputs->tensors[which];
    if (tensor->buffer->kind != BUFFER_STREAM)
        return false;
    for (enum role earlier = 0; earlier < which; earlier++)
        if (inputs->tensors[earlier].buffer == tensor->buffer)
            return true;
    return view_is_endless(&tensor->view) && (!view_is_endless(inputs_view(inputs)) ||
                                              tensor->view.rank != inputs_view(inputs)->rank);
}

static bool roles_check(const struct inputs *inputs, const struct spec *spec)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const axf_tensor *given = inputs->given[role];
        if (!spec_check_operand(spec, role, given ? (enum dtype)given->view.dtype : DTYPE_NONE,
                                &inputs->client->error))
            return false;
    }
    return true;
}

static void inputs_align(struct inputs *inputs, const struct spec *spec, uint32_t axes)
{
    for (enum role i = inputs_find(inputs, ROLE_OTHER); i < ROLE_COUNT;
         i = inputs_find(inputs, i + 1)) {
        struct view view = view_import(&inputs->tensors[i].view),
                    whole = view_import(inputs_view(inputs));
        spec_align_operand(&view, spec, i, &whole, axes);
        view_export(&inputs->tensors[i].view, &view);
    }
}

bool inputs_init(struct inputs *inputs, const struct spec *spec, uint32_t axes,
                 axf_tensor *const given[ROLE_COUNT])
{
    *inputs = (struct inputs){.client = tensor_client(given[ROLE_INPUT]),
                              .weighted = spec->flags & SPEC_WEIGHTED};
    memcpy(inputs->given, given, sizeof inputs->given);
    for (enum role i = 0; i < ROLE_COUNT; i++) {
        if (i != ROLE_INPUT && !inputs->given[i])
            continue;
        if (!tensor_await_source(inputs->client, inputs->given[i]))
            return false;
        inputs->tensors[i] = *inputs->given[i];
        buffer_reference(inputs->tensors[i].buffer);
        inputs->client->call.extra_inputs += i != ROLE_INPUT && tensor_is_private(inputs->given[i]);
    }
    if (!roles_check(inputs, spec))
        return false;
    inputs_align(inputs, spec, axes);
    // Twice, since taking a stream that the input shares settles its extent.
    for (int round = 0; round < 2; round++)
        FOR_EACH (i, inputs)
            if (stream_is_entangled(inputs, i) &&
                !stream_take_shared(inputs, inputs->tensors[i].buffer))
                return false;
    return inputs_broadcast(inputs);
}

void inputs_clear(struct inputs *inputs)
{
    FOR_EACH (i, inputs)
        tensor_move(&inputs->tensors[i], NULL, 0);
}

int64_t inputs_span(const struct inputs *inputs, enum role which)
{
    const axf_view *view = &inputs->tensors[which].view;
    if (view_is_endless(view))
        return view->strides[0];
    struct byte_range span = view_known_span(view);
    return span.end - span.begin;
}

bool inputs_fail_rows(const struct inputs *inputs, enum role which, const char *comparison)
{
    return error_set(&inputs->client->error, STATUS_INVALID, "%s has %s rows than the input",
                     role_name(which, inputs->weighted), comparison);
}

bool inputs_encode(struct sources *sources, struct completion *completion, struct inputs *inputs,
                   int64_t room)
{
    memset(sources->pointers, 0, sizeof sources->pointers);
    FOR_EACH (i, inputs) {
        axf_tensor *tensor = &inputs->tensors[i];
        sources->pointers[i] = &sources->items[i];
        if (!tensor_stage(tensor, room) ||
            !tensor_encode_source(sources->pointers[i], &completion->staged_inputs[i],
                                  inputs->client, tensor))
            return false;
        if (tensor_is_private(tensor))
            room -= inputs_span(inputs, i);
    }
    return true;
}

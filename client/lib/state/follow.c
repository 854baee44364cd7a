// Work goes to the data, so a state moves to its batches: to a GPU of the daemon's, into this
// process or out of it. It travels as a saved state. If that fails, it stays as it was.
#include "client/lib/embedded.h"
#include "client/lib/state.h"

// Where some tensors are.
struct whereabouts {
    bool remote;                  // only the daemon can read one of them
    const char *resident_gpu;     // of the daemon's, or NULL
    const struct buffer *own_gpu; // or NULL
};

static bool whereabouts_find(struct whereabouts *found, axf_client *client,
                             axf_tensor *const *tensors, size_t count)
{
    *found = (struct whereabouts){0};
    for (size_t i = 0; i < count; i++) {
        const axf_tensor *tensor = tensors[i];
        if (!tensor)
            continue;
        if (!tensor_await_source(client, tensor) ||
            (!tensor_is_private(tensor) && !buffer_await(tensor->buffer)))
            return false;
        found->remote |= !tensor_is_own(tensor);
        if (!found->own_gpu && tensor->buffer->kind == BUFFER_GPU)
            found->own_gpu = tensor->buffer;
        const char *device = axf_tensor_device(tensor), *earlier = found->resident_gpu;
        if (!device || strcmp(device, "cpu") == 0)
            continue;
        if (earlier && strcmp(earlier, device) != 0)
            return error_set(&client->error, STATUS_INVALID,
                             "the request's data is on both %s and %s: copy it to one first",
                             earlier, device);
        found->resident_gpu = device;
    }
    return true;
}

// Takes the reference to `buffer`, which is a new state's, or NULL if that could not be made.
static bool state_move(axf_state *state, struct buffer *buffer)
{
    axf_client *client = state_client(state);
    axf_state moved = {.buffer = buffer, .spec = state->spec};
    axf_saved_state *saved = NULL;
    axf_merge_options in_place = {.size = sizeof in_place, .origin = &(int64_t){0}};
    call_suspend(client);
    bool done = buffer && (!state->used || (axf_state_save(&saved, state, NULL) == AXF_OK &&
                                            axf_state_merge(&moved, saved->data, saved->size,
                                                            &in_place, NULL) == AXF_OK));
    axf_saved_state_release(saved);
    buffer_unreference(done ? state->buffer : buffer);
    if (done)
        state->buffer = buffer;
    return call_resume(client, done);
}

bool state_follow(axf_state *state, axf_tensor *const *tensors, size_t count)
{
    axf_client *client = state_client(state);
    const struct buffer *now = state->buffer;
    struct whereabouts data;
    if (!whereabouts_find(&data, client, tensors, count))
        return false;
    if (!data.remote) // any state takes host memory
        return !data.own_gpu ||
               (now->is_embedded && now->gpu.ordinal == data.own_gpu->gpu.ordinal) ||
               (device_check_own(state->device, data.own_gpu->gpu.ordinal, &client->error) &&
                state_move(state, embedded->state_open(client, &state->spec, data.own_gpu)));

    bool misplaced = data.resident_gpu && strcmp(data.resident_gpu, now->device) != 0;
    const char *named = state->device[0] ? state->device : NULL;
    if ((now->is_embedded || (misplaced && !named)) &&
        !state_move(state,
                    state_open(client, &state->spec, named ? named : data.resident_gpu, NULL)))
        return false;
    return !data.resident_gpu || strcmp(data.resident_gpu, state->buffer->device) == 0 ||
           error_set(&client->error, STATUS_INVALID,
                     "a tensor is on %s, but the state is on %s: make the state on %s",
                     data.resident_gpu, state->buffer->device, data.resident_gpu);
}

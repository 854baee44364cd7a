// A run is one call's turn on a device: what the daemon's job and executor are to a request. It is
// begun, given its tensors, planned, executed and ended.
#pragma once

#include "client/embedded/guest.h"
#include "client/lib/embedded.h"
#include "kernels/engine/pipeline.h"

#include <fenv.h>

enum {
    RUN_MAX_TENSORS = ROLE_COUNT + SPEC_MAX_OPS
};

struct run {
    axf_client *client;
    struct error error;
    struct device *device;
    struct guest *guest; // NULL on the CPU
    void *stream;
    femode_t callers_mode;
    int tensor_count;
    struct storage storages[RUN_MAX_TENSORS];
    const struct buffer *buffers[RUN_MAX_TENSORS];
    struct pipeline pipeline;
};

// The first of the tensors that is on a GPU, or NULL. One without a buffer is passed over.
const struct buffer *gpu_find(const axf_tensor *tensors, size_t count);

// On the GPU and the stream of `place`, or for NULL on the CPU. Only if it succeeds is it ended.
bool run_begin(struct run *run, axf_client *client, const struct own_gpu *place);
// Returns `succeeded`, unless that has turned out untrue. The failure goes to the client.
bool run_end(struct run *run, bool succeeded);

// These leave a failure in the run.

// Orders the run with the tensor's stream, and gives its storage and its view of that; or NULL.
struct storage *run_bind(struct view *view, struct run *run, const axf_tensor *tensor);
// Makes them the pipeline's operands, by role. One without a buffer is absent.
bool run_read(struct run *run, const axf_tensor *operands, size_t count);
// Makes it the pipeline's last output, which must lie apart from all else.
bool run_write(struct view *view, struct run *run, const axf_tensor *tensor);
// Gives the pipeline a result for each of the spec's operations.
bool run_write_results(struct run *run, const struct spec *spec, axf_result *result);

// For a pipeline that has been planned. It waits for a GPU only if an output is on the host.
bool run_execute(struct run *run);

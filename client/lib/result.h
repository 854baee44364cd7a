// What a reduction and a running state share: their message, and their results. Functions that
// return false leave the cause in the client's error.
#pragma once

#include "client/lib/connection/request.h"
#include "client/lib/spec.h"
#include "client/lib/tensor.h"

struct axf_result {
    axf_request *request; // while it is pending
    bool in_reply;        // the elements come back in the reply
    bool ready;
    char device[DEVICE_NAME_BYTES];
    size_t count;
    axf_tensor tensors[];
};

// A message's question, and room for its operations.
struct operations {
    Axfold__Question question;
    int64_t axes[AXF_MAX_RANK];
    Axfold__Operation *pointers[SPEC_MAX_OPS];
    Axfold__Operation items[SPEC_MAX_OPS];
    Axfold__Tensor destinations[SPEC_MAX_OPS];
};

bool outputs_check(axf_client *client, const struct spec *spec, axf_tensor *const *outputs,
                   bool result_wanted);

// Without destinations. It points to `device`, which may be NULL.
void operations_encode(struct operations *operations, const struct spec *spec, const char *device);

// Makes room for the results, adds their destinations to the operations, to which `message` points,
// and submits it, with what `completion` holds. `result` may be NULL. An extent may be unknown only
// if its axis is reduced.
bool result_submit(axf_result **result, axf_client *client, const struct spec *spec,
                   axf_tensor *const *outputs, Axfold__Request *message,
                   struct operations *operations, struct completion completion,
                   axf_request **request);

// For the embedded engine, in two halves around its work. The first makes room for the results, and
// gives NULL if it cannot. The second takes that, and hands it over if the work was `done`.
axf_result *result_begin_embedded(axf_client *client, const struct spec *spec,
                                  axf_tensor *const *outputs);
bool result_end_embedded(axf_result **result, axf_result *made, bool done, axf_request **request);

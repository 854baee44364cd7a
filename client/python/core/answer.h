// Where the results of one request go, and how Python gets them.
#pragma once

#include "client/python/core/spec.h"
#include "client/python/core/values.h"

struct answer {
    const struct py_spec *spec;
    axf_reduce_options options;
    axf_dtype input; // set by whoever does the work
    axf_result *result;
    bool direct; // the library writes into Python's objects, which are these:
    struct operand *outputs[SPEC_MAX_OPS];
    axf_tensor *tensors[SPEC_MAX_OPS];
};

void answer_init(struct answer *answer, const struct py_spec *spec);
// For work in this process: makes the objects. `checked` is as the library has the spec. `out` is
// an array that a lone result goes into if it fits, or None.
bool answer_direct(struct answer *answer, struct py_call *call, const struct spec *checked,
                   PyObject *out);
// These give the lone value of a spec that is `single`, or else (values, device, edges). The first
// releases the result, and gives NULL unless the work was `done`.
PyObject *answer_finish(struct answer *answer, struct py_call *call, bool done);
PyObject *answer_copy(const struct answer *answer, struct py_call *call,
                      const struct outcome *outcome);

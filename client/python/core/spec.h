// A Spec is what is asked of a tensor, as the library takes it. It never changes, so calls and
// threads share it. _spec.py makes it.
#pragma once

#include "client/python/core/python.h"

#include "client/jobs/reduce_args.h"

struct py_spec {
    PyObject base;
    PyObject *arguments; // into which the options point
    bool single;         // the answer is one value
    bool needs_range;
    struct reduce_args args;
};

extern PyType_Spec spec_definition;
extern PyTypeObject *spec_type;

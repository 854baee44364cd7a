// A call from Python. It reads its operands, takes the connection that can reach them, and works as
// a job that ends at its first failure. Whatever came of it, it ends with call_finish.
//
// A function that takes a call and returns false has either set an exception or told the job, and
// call_finish then raises that.
#pragma once

#include "client/python/core/handle.h"

#include "client/jobs/source.h"

struct py_call {
    struct job job; // comes first
    struct connection *connection;
    struct operand *operands; // the last first

    // What the operands need.
    enum reach reach;
    bool uses_residents;
    bool shares;               // an input lies in shared memory
    const struct operand *gpu; // the first that lies on one of this process's GPUs

    axf_status status;
    char *message;
    struct remarks omissions;
    int64_t signals_checked_at;
    PyThreadState *thread; // while the GIL is released
};

void call_init(struct py_call *call);
// What its operands need, if the work is to run on `device`, which may be NULL.
enum reach call_reach(const struct py_call *call, const char *device);
// Takes this connection, unless it is NULL for a failure.
bool call_take(struct py_call *call, struct connection *connection);
// Takes one that reaches so far. `*device` is cleared if the operands settle it.
bool call_connect(struct py_call *call, const char **device);
// Takes the outcome, which is NULL for a failure, and returns it or NULL.
PyObject *call_finish(struct py_call *call, PyObject *outcome);

void gil_release(struct py_call *call);
// Returns `outcome`.
bool gil_regain(struct py_call *call, bool outcome);
// Evaluates a condition without the GIL.
#define UNLOCKED(call, condition) (gil_release(call), gil_regain(call, condition))
// The same for a call on the client, whose failure goes to the job.
#define LIBRARY(call, status) UNLOCKED(call, job_check(&(call)->job, status))

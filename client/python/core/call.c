#include "client/python/core/call.h"

#include "client/embedded/driver.h"
#include "client/lib/embedded.h"
#include "client/python/core/mapping.h"
#include "client/python/core/operand.h"
#include "proto/spin.h"

enum {
    SIGNALS_INTERVAL_NS = 100 * 1000 * 1000
};

static void failure_keep(struct job *job, axf_status status, const char *cause,
                         bool Py_UNUSED(misfit))
{
    struct py_call *call = (struct py_call *)job;
    job->abandoned = true;
    if (call->status)
        return;
    call->status = status;
    const char *subject = job->subject ? job->subject : "",
               *tensor = job->tensor ? job->tensor : "";
    if (asprintf(&call->message, "%s%s%s%s%s", subject, *subject ? ": " : "", tensor,
                 *tensor ? ": " : "", cause) < 0)
        call->message = NULL;
}

static void omission_keep(struct job *job, const char *omission)
{
    struct failure failure;
    if (!remarks_add(&((struct py_call *)job)->omissions, REMARK_OMISSION, &failure, "%s",
                     omission))
        job_fail(job, &failure);
}

// The library looks for signals only during a long request, and a job may be many short ones.
static bool is_interrupted(struct job *job)
{
    struct py_call *call = (struct py_call *)job;
    int64_t now = monotonic_ns();
    if (call->signals_checked_at == 0)
        call->signals_checked_at = now;
    if (now - call->signals_checked_at < SIGNALS_INTERVAL_NS)
        return false;
    call->signals_checked_at = now;
    return signals_check(call->connection, NULL) && !job_refuse(job, "cancelled");
}

void call_init(struct py_call *call)
{
    static const struct front_end python = {
        .fail = failure_keep, .mention = omission_keep, .is_deserted = is_interrupted};
    *call = (struct py_call){.job = {.front_end = &python, .progress = signals_check}};
}

enum reach call_reach(const struct py_call *call, const char *device)
{
    if (call->gpu)
        return call->reach;
    if (call->shares)
        return REACH_HOME;
    return call->reach == REACH_PROCESS && !device_is_host(device) ? REACH_DAEMON : call->reach;
}

bool call_take(struct py_call *call, struct connection *connection)
{
    if (!connection || !connection_take(connection))
        return false;
    call->job.progress_context = call->connection = connection;
    call->job.client = connection->client;
    // This process's own kernels may still be writing to a resident tensor.
    struct error error;
    if (!call->uses_residents || !mappings_exist() || UNLOCKED(call, mappings_synchronize(&error)))
        return true;
    error_prefix(&error, "this process's own GPU work");
    return status_raise(AXF_ERROR_DEVICE_LOST, error.message);
}

bool call_connect(struct py_call *call, const char **device)
{
    const enum reach reach = call_reach(call, *device);
    if (!call_take(call, connection_choose(reach, false)))
        return false;
    if (!call->gpu || !*device || reach != REACH_PROCESS)
        return true;
    axf_client *client = call->job.client;
    bool suits = device_check_own(*device, call->gpu->loan.ordinal, &client->error);
    *device = NULL;
    return job_check(&call->job, call_end(client, suits));
}

void gil_release(struct py_call *call)
{
    call->thread = PyEval_SaveThread();
}

bool gil_regain(struct py_call *call, bool outcome)
{
    PyEval_RestoreThread(call->thread);
    return outcome && !call->connection->interrupted;
}

static bool omissions_warn(const struct remarks *omissions)
{
    PyObject *texts = PyList_New(0);
    for (size_t i = 0; texts && i < omissions->count; i++) {
        PyObject *text = PyBytes_FromString(omissions->items[i].text);
        if (!text || PyList_Append(texts, text) != 0)
            Py_CLEAR(texts);
        Py_XDECREF(text);
    }
    PyObject *warned =
        texts ? package_call("axfold._errors", "omissions_warn", "(N)", texts) : NULL;
    Py_XDECREF(warned);
    return warned != NULL;
}

PyObject *call_finish(struct py_call *call, PyObject *outcome)
{
    if (call->connection) {
        operands_detach(call);
        if (outcome && call->connection->reach != REACH_PROCESS)
            call->connection->served_at = monotonic_ns();
        connection_give_back(call->connection);
    }
    // A finalizer may run now, and a warning may raise.
    operands_drop(call);
    if (call->status && !PyErr_Occurred())
        status_raise(call->message ? call->status : AXF_ERROR_NO_MEMORY,
                     call->message ? call->message : "out of memory");
    if (PyErr_Occurred() || (call->omissions.count > 0 && !omissions_warn(&call->omissions)))
        Py_CLEAR(outcome);
    remarks_free(&call->omissions);
    free(call->message);
    return outcome;
}

#include "client/python/core/operand.h"

#include "client/embedded/driver.h"
#include "client/jobs/elementwise.h"
#include "client/jobs/lazy/lazy.h"
#include "client/python/core/file.h"
#include "client/python/core/lazy.h"

static void reach_extend(struct py_call *call, enum reach reach)
{
    call->reach = reach > call->reach ? reach : call->reach;
}

static bool members_read(struct py_call *call, struct operand *operand, PyObject *names,
                         PyObject *values)
{
    const Py_ssize_t count = PyList_Size(values);
    struct collection *collection = &operand->collection;
    operand->members = PyMem_Calloc((size_t)count + 1, sizeof(struct operand *));
    collection->names = PyMem_Calloc((size_t)count + 1, sizeof *collection->names);
    collection->tensors = PyMem_Calloc((size_t)count + 1, sizeof(axf_tensor *));
    if (!operand->members || !collection->names || !collection->tensors)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count; i++) {
        const char *name = collection->names[collection->count++] =
            PyBytes_AsString(PyList_GetItem(names, i));
        if (!name || !operand_read(&operand->members[i], call, PyList_GetItem(values, i), name))
            return false;
    }
    return true;
}

static bool tuple_read(struct py_call *call, struct operand *operand)
{
    if (PyTuple_Size(operand->object) == 4) {
        operand->kind = OPERAND_LAZY;
        return (operand->array = lazy_array_read(operand->object)) != NULL;
    }
    PyObject *first, *options, *values = NULL;
    if (!PyArg_UnpackTuple(operand->object, "an operand", 2, 3, &first, &options, &values) ||
        !(operand->file = file_read(options)))
        return false;
    operand->kind = values ? OPERAND_COLLECTION : OPERAND_FILE;
    if (values)
        return members_read(call, operand, first, values);
    reach_extend(call, REACH_DAEMON);
    return (operand->name = PyBytes_AsString(first)) != NULL;
}

bool operand_read(struct operand **made, struct py_call *call, PyObject *object, const char *label)
{
    *made = NULL;
    if (object == Py_None)
        return true;
    struct operand *operand = *made = PyMem_Malloc(sizeof *operand);
    if (!operand)
        return PyErr_NoMemory();
    memset(operand, 0, offsetof(struct operand, loan.view));
    operand->next = call->operands;
    call->operands = operand;
    operand->object = Py_NewRef(object);
    operand->name = label;

    if (PyTuple_CheckExact(object))
        return tuple_read(call, operand);
    if (Py_IS_TYPE(object, handle_type) || PyBytes_CheckExact(object)) {
        operand->kind = PyBytes_CheckExact(object) ? OPERAND_NAME : OPERAND_HANDLE;
        operand->name = PyBytes_AsString(
            operand->kind == OPERAND_NAME ? object : ((struct handle *)object)->name);
        reach_extend(call, operand->kind == OPERAND_NAME ? REACH_DAEMON : REACH_HOME);
        call->uses_residents = true;
        return true;
    }
    if (!loan_take(&operand->loan, object))
        return false;
    if (operand->loan.on_gpu && !call->gpu)
        call->gpu = operand;
    return true;
}

static struct handle *operand_find_shared(const struct operand *operand)
{
    bool on_host = operand && operand->kind == OPERAND_MEMORY && !operand->loan.on_gpu;
    return on_host ? shared_find(operand->loan.data, operand->loan.size) : NULL;
}

bool input_read_first(struct operand **operand, struct py_call *call, PyObject *object,
                      const char *label)
{
    if (!operand_read(operand, call, object, label))
        return false;
    call->shares |= operand_find_shared(*operand) != NULL;
    return true;
}

// ---- Attaching ----------------------------------------------------------------------------------

static bool memory_attach(struct py_call *call, struct operand *operand)
{
    const struct loan *loan = &operand->loan;
    const struct handle *shared =
        call->connection->reach == REACH_HOME ? operand_find_shared(operand) : NULL;
    if (!shared)
        return job_check(&call->job, loan_wrap(&operand->tensor, call->job.client, loan, false));
    axf_view view = loan->view;
    view.offset += (int64_t)((uintptr_t)loan->data - shared->begin);
    return job_check(&call->job,
                     axf_tensor_from_view(&operand->tensor, shared->kept->object, &view));
}

// For the kinds that are one tensor by nature.
static bool tensor_attach(struct py_call *call, struct operand *operand)
{
    if (operand->tensor)
        return true;
    if (operand->kind == OPERAND_MEMORY)
        return memory_attach(call, operand);
    if (operand->kind == OPERAND_LAZY)
        return job_check(&call->job,
                         lazy_tensor_create(&operand->tensor, call->job.client, operand->array,
                                            &operand->array->whole, NULL));
    if (operand->kind == OPERAND_NAME)
        return LIBRARY(
            call, axf_tensor_from_name(&operand->tensor, call->job.client, operand->name, NULL));
    axf_tensor *resident = handle_object((struct handle *)operand->object);
    return resident && job_check(&call->job, axf_tensor_from_view(&operand->tensor, resident,
                                                                  axf_tensor_view(resident)));
}

bool operand_locate(struct locator *locator, struct py_call *call, struct operand *operand)
{
    *locator = (struct locator){.name = operand->name};
    if (!operand->file) {
        bool attached = tensor_attach(call, operand);
        locator->tensor = operand->tensor;
        return attached;
    }
    operand->file->options.progress = signals_check;
    operand->file->options.progress_context = call->connection;
    locator->options = &operand->file->options;
    locator->collection = operand->kind == OPERAND_COLLECTION ? &operand->collection : NULL;
    for (size_t i = 0; i < operand->collection.count; i++) {
        if (!tensor_attach(call, operand->members[i]))
            return false;
        operand->collection.tensors[i] = operand->members[i]->tensor;
    }
    return true;
}

static bool source_select_single(struct source *source)
{
    job_blame(source->job, source->operand, NULL);
    if (source->count <= 1)
        return source->count ? source_select(source, 0)
                             : job_refuse(source->job, "it holds no tensor");
    struct failure failure;
    failure_set(&failure,
                "it holds %zu tensors; pick one, as in axfold.File('%.200s', '%.150s'), or join "
                "them with {concat}",
                source->count, source->operand, source->input.tensors[0].key);
    return job_fail(source->job, &failure);
}

bool operand_open(struct py_call *call, struct operand *operand, struct reading reading,
                  bool single)
{
    struct locator locator;
    if (!operand_locate(&locator, call, operand))
        return false;
    struct source *source = operand->source = PyMem_Malloc(sizeof *source);
    if (!source)
        return PyErr_NoMemory();
    return UNLOCKED(call, source_open(source, &call->job, &locator, reading) &&
                              (!single || source_select_single(source)));
}

bool operand_attach(axf_tensor **tensor, struct py_call *call, struct operand *operand,
                    struct reading reading, bool seekable)
{
    *tensor = NULL;
    if (!operand)
        return true;
    if (!operand->file) {
        bool attached = tensor_attach(call, operand);
        *tensor = operand->tensor;
        return attached;
    }
    if (!operand_open(call, operand, reading, true) ||
        !UNLOCKED(call, (!seekable || source_make_seekable(operand->source)) &&
                            source_attach(operand->source)))
        return false;
    *tensor = operand->tensor = operand->source->tensor;
    operand->source->tensor = NULL;
    return true;
}

bool mask_attach(axf_tensor **tensor, struct py_call *call, struct operand *operand, bool seekable)
{
    if (!operand_attach(tensor, call, operand, (struct reading){0}, seekable))
        return false;
    const bool tabular = operand && operand->source && operand->source->tabular;
    bool narrowed =
        !operand || UNLOCKED(call, operands_check(call, mask_narrow(&operand->tensor, tabular)));
    *tensor = operand ? operand->tensor : NULL;
    return narrowed;
}

bool operands_check(struct py_call *call, axf_status status)
{
    for (const struct operand *next = call->operands; next && status != AXF_OK; next = next->next)
        if (next->source && !source_check(next->source, AXF_OK))
            return false;
    job_blame(&call->job, NULL, NULL);
    return job_check(&call->job, status);
}

// ---- Ending -------------------------------------------------------------------------------------

// A library that axfold does not know may reuse its memory as soon as it has it back.
static void loan_await(struct py_call *call, const struct loan *loan)
{
    struct error error;
    if (!loan->on_gpu || loan->library || !context_enter(loan->ordinal, &error))
        return;
    UNLOCKED(call, driver.cuStreamSynchronize(loan->stream) == 0);
    context_leave();
}

void operands_detach(struct py_call *call)
{
    for (struct operand *next = call->operands; next; next = next->next) {
        if (next->tensor)
            loan_await(call, &next->loan);
        // Only these have the daemon let go of anything.
        bool waits = next->source || next->kind == OPERAND_NAME;
        if (waits)
            gil_release(call);
        axf_tensor_release(next->tensor);
        if (next->source) {
            source_report(next->source, 0);
            source_close(next->source);
        }
        if (waits)
            gil_regain(call, true);
    }
}

void operands_drop(struct py_call *call)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    while (call->operands) {
        struct operand *operand = call->operands;
        call->operands = operand->next;
        Py_DECREF(operand->object);
        Py_XDECREF(operand->loan.keeper);
        PyMem_Free(operand->source);
        PyMem_Free(operand->file);
        PyMem_Free(operand->array);
        PyMem_Free((void *)operand->members);
        PyMem_Free((void *)operand->collection.names);
        PyMem_Free((void *)operand->collection.tensors);
        PyMem_Free(operand);
    }
    PyErr_Restore(type, value, traceback);
}

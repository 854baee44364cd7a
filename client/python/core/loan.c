#include "client/python/core/loan.h"

#include "client/python/core/dlpack.h"

// What a NumPy array's __array_struct__ holds.
struct array_interface {
    int two, rank;
    char kind;
    int item_size, flags;
    Py_ssize_t *shape, *strides;
    char *data;
};

enum {
    ARRAY_NOT_SWAPPED = 0x200
};

static PyTypeObject *array_type;
// What the package has said of NumPy's dtypes, and of other libraries' types.
static PyObject *dtype_numbers, *lenders;

bool loans_prepare(void)
{
    PyObject *numpy = PyImport_ImportModule("numpy");
    array_type = numpy ? (PyTypeObject *)PyObject_GetAttrString(numpy, "ndarray") : NULL;
    Py_XDECREF(numpy);
    return array_type && (dtype_numbers = PyDict_New()) && (lenders = PyDict_New());
}

// Asks the package only once for each key. The answer is the dictionary's.
static PyObject *answer_recall(PyObject *answers, PyObject *key, const char *module,
                               const char *function)
{
    PyObject *answer = PyDict_GetItemWithError(answers, key);
    if (answer || PyErr_Occurred())
        return answer;
    answer = package_call(module, function, "(O)", key);
    // Another thread may have asked meanwhile, and be using what it got.
    bool kept =
        answer && (PyDict_GetItem(answers, key) || PyDict_SetItem(answers, key, answer) == 0);
    Py_XDECREF(answer);
    return kept ? PyDict_GetItem(answers, key) : NULL;
}

bool rank_refuse(Py_ssize_t rank)
{
    char message[80];
    snprintf(message, sizeof message, "a tensor may have %d axes, and this has %zd", AXF_MAX_RANK,
             rank);
    return status_raise(AXF_ERROR_INVALID, message);
}

// Finds the bytes around `first`, for a view that has all but its offset. The library checks them.
static void loan_locate(struct loan *loan, char *first)
{
    axf_view *view = &loan->view;
    uint64_t before = 0, after = axf_dtype_size(view->dtype);
    bool empty = false;
    for (int axis = 0; axis < view->rank; axis++) {
        uint64_t reach = (uint64_t)(view->shape[axis] - 1) * (uint64_t)view->strides[axis];
        before -= view->strides[axis] < 0 ? reach : 0;
        after += view->strides[axis] < 0 ? 0 : reach;
        empty |= view->shape[axis] == 0;
    }
    view->offset = empty ? 0 : (int64_t)before;
    loan->data = (char *)((uintptr_t)first - (uintptr_t)view->offset);
    loan->size = empty ? 0 : before + after;
}

static bool array_borrow(struct loan *loan, PyObject *array)
{
    PyObject *dtype = PyObject_GetAttr(array, interned.dtype);
    PyObject *number =
        dtype ? answer_recall(dtype_numbers, dtype, "axfold._dtypes", "of_numpy") : NULL;
    Py_XDECREF(dtype);
    loan->keeper = number ? PyObject_GetAttr(array, interned.__array_struct__) : NULL;
    const struct array_interface *lent =
        loan->keeper ? PyCapsule_GetPointer(loan->keeper, NULL) : NULL;
    if (!lent || (lent->rank > AXF_MAX_RANK && !rank_refuse(lent->rank)))
        return false;
    loan->view = (axf_view){.dtype = (axf_dtype)PyLong_AsLong(number),
                            .byte_order = lent->flags & ARRAY_NOT_SWAPPED ? AXF_NATIVE_ENDIAN
                                                                          : AXF_BIG_ENDIAN,
                            .rank = lent->rank};
    for (int axis = 0; axis < lent->rank; axis++) {
        loan->view.shape[axis] = lent->shape[axis];
        loan->view.strides[axis] = lent->strides[axis];
    }
    loan_locate(loan, lent->data);
    return true;
}

static bool dtype_find(axf_dtype *dtype, const struct dl_tensor *tensor)
{
    static axf_dtype last = AXF_F32; // which the next tensor is likely to share
    for (int tried = 1; tried < DTYPE_END && tensor->lanes == 1; tried++) {
        if (tensor->bits == 8 * axf_dtype_size(last) && tensor->code == dl_code(last))
            return (*dtype = last);
        last = (axf_dtype)(last % (DTYPE_END - 1) + 1);
    }
    Py_XDECREF(package_call("axfold._dtypes", "dlpack_refuse", "(iii)", tensor->code, tensor->lanes,
                            tensor->bits));
    return false;
}

static bool tensor_describe(struct loan *loan, const struct dl_tensor *tensor)
{
    const int type = tensor->device_type;
    loan->on_gpu = type == DL_CUDA || type == DL_CUDA_MANAGED;
    if (!loan->on_gpu && type != DL_CPU && type != DL_CUDA_HOST)
        return status_raise(
            AXF_ERROR_UNSUPPORTED,
            "the tensor is neither on the host nor on a CUDA device; copy it to one");
    axf_view *view = &loan->view;
    *view = (axf_view){.rank = tensor->rank};
    if (!dtype_find(&view->dtype, tensor) ||
        (tensor->rank > AXF_MAX_RANK && !rank_refuse(tensor->rank)))
        return false;
    const uint64_t width = tensor->bits / 8;
    uint64_t packed = width;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        view->shape[axis] = tensor->shape[axis];
        view->strides[axis] =
            (int64_t)(tensor->strides ? (uint64_t)tensor->strides[axis] * width : packed);
        packed *= (uint64_t)tensor->shape[axis];
    }
    loan->ordinal = tensor->device_id;
    loan_locate(loan, (char *)((uintptr_t)tensor->data + tensor->byte_offset));
    return true;
}

// A method without arguments. One that is written in C is called directly from the second time on,
// since to look it up takes longer than it runs.
struct method {
    PyObject *const *name;
    PyTypeObject *type; // for which `function` was found
    PyCFunction function;
};

static PyObject *method_call(struct method *method, PyObject *object)
{
    if (Py_TYPE(object) == method->type)
        return method->function(object, NULL);
    PyObject *bound = PyObject_GetAttr(object, *method->name);
    if (bound && PyCFunction_Check(bound) && PyCFunction_GetFlags(bound) == METH_NOARGS &&
        PyCFunction_GetSelf(bound) == object) {
        Py_XDECREF((PyObject *)method->type);
        method->type = (PyTypeObject *)Py_NewRef((PyObject *)Py_TYPE(object));
        method->function = PyCFunction_GetFunction(bound);
    }
    PyObject *outcome = bound ? PyObject_CallNoArgs(bound) : NULL;
    Py_XDECREF(bound);
    return outcome;
}

static struct method is_neg = {.name = &interned.is_neg},
                     untyped_storage = {.name = &interned.untyped_storage},
                     data_ptr = {.name = &interned.data_ptr}, nbytes = {.name = &interned.nbytes};

static size_t size_ask(struct method *method, PyObject *object)
{
    PyObject *answer = method_call(method, object);
    size_t size = answer ? PyLong_AsSize_t(answer) : 0;
    Py_XDECREF(answer);
    return size;
}

// PyTorch lends a pointer even for a wrapper without storage, or for storage that has been freed.
// The storage becomes the keeper, since the tensor may be given another.
static bool storage_check(struct loan *loan, PyObject *tensor)
{
    PyObject *storage = method_call(&untyped_storage, tensor);
    const uintptr_t begin = storage ? size_ask(&data_ptr, storage) : 0,
                    data = (uintptr_t)loan->data;
    const bool held =
        begin > 0 && begin <= data && data + loan->size <= begin + size_ask(&nbytes, storage);
    if (loan->keeper)
        Py_XDECREF(storage);
    else
        loan->keeper = storage;
    if (PyErr_Occurred() || held || loan->size == 0)
        return !PyErr_Occurred();
    Py_XDECREF(package_call("axfold._libraries", "hollow_refuse", "(O)", tensor));
    return false;
}

// The quick way, for PyTorch's plain tensors. It declines, with no exception, whatever needs care.
static bool tensor_borrow_directly(struct loan *loan, PyObject *object,
                                   const struct dl_exchange *exchange)
{
    struct dl_tensor tensor;
    PyObject *negated = method_call(&is_neg, object);
    Py_XDECREF(negated);
    bool lent =
        negated == Py_False && exchange->major == DL_MAJOR && exchange->describe &&
        exchange->describe(object, &tensor) == 0 && tensor_describe(loan, &tensor) &&
        (!loan->on_gpu || exchange->current_stream(DL_CUDA, loan->ordinal, &loan->stream) == 0) &&
        storage_check(loan, object);
    if (!lent) {
        PyErr_Clear();
        Py_CLEAR(loan->keeper);
    }
    return lent;
}

// The capsule is not marked as taken, so it calls the deleter itself when it goes.
static bool tensor_borrow(struct loan *loan, PyObject *object)
{
    PyObject *library, *exchange, *stream, *stored;
    PyObject *lender =
        answer_recall(lenders, (PyObject *)Py_TYPE(object), "axfold._libraries", "lender_find");
    if (!lender)
        return false;
    library = PyTuple_GetItem(lender, 0);
    exchange = PyTuple_GetItem(lender, 1);
    loan->library = PyTuple_GetItem(lender, 2) == Py_True ? library : NULL;
    if (PyCapsule_IsValid(exchange, DL_EXCHANGE_CAPSULE) &&
        tensor_borrow_directly(loan, object, PyCapsule_GetPointer(exchange, DL_EXCHANGE_CAPSULE)))
        return true;

    PyObject *capsule;
    loan->keeper = PyObject_CallMethodObjArgs(library, interned.lend, object, NULL);
    if (!loan->keeper || !PyArg_UnpackTuple(loan->keeper, "lend", 3, 3, &capsule, &stream, &stored))
        return false;
    const struct dl_tensor *tensor = dl_capsule_tensor(capsule);
    loan->stream = tensor ? PyLong_AsVoidPtr(stream) : NULL;
    return !PyErr_Occurred() && tensor_describe(loan, tensor) &&
           (stored == Py_None || storage_check(loan, stored));
}

bool loan_take(struct loan *loan, PyObject *object)
{
    loan->keeper = loan->library = NULL;
    loan->on_gpu = false;
    bool taken = PyObject_TypeCheck(object, array_type) ? array_borrow(loan, object)
                                                        : tensor_borrow(loan, object);
    if (!taken)
        Py_CLEAR(loan->keeper);
    return taken;
}

axf_status loan_wrap(axf_tensor **tensor, axf_client *client, const struct loan *loan,
                     bool writable)
{
    axf_wrap_options options = {.size = sizeof options, .flags = writable ? AXF_WRAP_WRITABLE : 0};
    if (loan->on_gpu) {
        options.flags |= AXF_WRAP_CUDA;
        options.ordinal = loan->ordinal;
        options.stream = loan->stream;
    }
    return axf_tensor_wrap(tensor, client, loan->data, loan->size, &loan->view, &options);
}

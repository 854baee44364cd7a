#include "client/python/core/file.h"

#include "client/jobs/inputs/selection.h"
#include "client/python/core/operand.h"
#include "client/python/core/values.h"

// Lists a tuple of bytes at `*next`, with a NULL after them. None is NULL.
static const char *const *globs_list(const char ***next, PyObject *globs)
{
    if (globs == Py_None)
        return NULL;
    const char **list = *next;
    for (Py_ssize_t i = 0; i < PyTuple_Size(globs); i++)
        *(*next)++ = PyBytes_AsString(PyTuple_GetItem(globs, i));
    *(*next)++ = NULL;
    return list;
}

struct file *file_read(PyObject *tuple)
{
    struct input_options options = {0};
    struct table_options *table = &options.table;
    PyObject *match, *exclude, *rank, *shape, *offset;
    int floats, dequantize, raw, stacked, summary_kept;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(tuple, "(OOpOppp)(z#LLicp)z#iOOi", &match, &exclude, &floats, &rank,
                          &dequantize, &raw, &stacked, &table->columns, &length, &table->skip_rows,
                          &table->skip_footer, &table->header, &table->decimal, &summary_kept,
                          &options.missing, &length, &options.dtype, &shape, &offset,
                          &options.endian))
        return NULL;
    const Py_ssize_t globs = (match == Py_None ? 0 : PyTuple_Size(match)) +
                             (exclude == Py_None ? 0 : PyTuple_Size(exclude));
    struct file *file = PyMem_Malloc(sizeof *file + (size_t)(globs + 2) * sizeof *file->globs);
    if (!file)
        return (struct file *)PyErr_NoMemory();
    const char **next = file->globs;
    options.selection.match = globs_list(&next, match);
    options.selection.exclude = globs_list(&next, exclude);
    options.selection.floats = floats;
    if ((options.selection.has_rank = rank != Py_None))
        options.selection.rank = (int)PyLong_AsLong(rank);
    options.dequantize = dequantize;
    options.raw = raw;
    options.stacked = stacked;
    table->summary_kept = summary_kept;
    if ((options.has_offset = offset != Py_None))
        options.offset = PyLong_AsLongLong(offset);
    if (shape != Py_None) {
        options.shape = file->shape;
        options.rank = shape_read(file->shape, shape);
    }
    file->options = options;
    if (!PyErr_Occurred())
        return file;
    PyMem_Free(file);
    return NULL;
}

// ---- The module's functions ---------------------------------------------------------------------

static PyObject *axes_tuple(const struct source *source)
{
    if (!*source->axes)
        Py_RETURN_NONE;
    PyObject *names = PyTuple_New(source->view.rank);
    for (int axis = 0; names && axis < source->view.rank; axis++) {
        PyObject *name = PyUnicode_DecodeFSDefault(source->axes[axis]);
        if (!name || PyTuple_SetItem(names, axis, name) != 0)
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *layouts_list(struct source *source)
{
    PyObject *layouts = PyList_New(0);
    for (size_t i = 0; layouts && i < source->count; i++) {
        const axf_view *view = &source->view;
        if (!source_select(source, i) ||
            !list_append(layouts,
                         Py_BuildValue("NNiNzNN", PyUnicode_DecodeFSDefault(source->key),
                                       shape_tuple(view->shape, view->rank), view->dtype,
                                       columns_tuple(source), source->encoding,
                                       source->tied ? PyUnicode_DecodeFSDefault(source->tied)
                                                    : Py_NewRef(Py_None),
                                       axes_tuple(source))))
            Py_CLEAR(layouts);
    }
    return layouts;
}

// It reads only headers, so it needs no daemon.
static PyObject *contents(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct py_call call;
    struct operand *file;
    call_init(&call);
    bool opened = operand_read(&file, &call, object, "") &&
                  call_take(&call, connection_choose(REACH_PROCESS, false)) &&
                  operand_open(&call, file, (struct reading){.every = true}, false);
    return call_finish(&call, opened ? layouts_list(file->source) : NULL);
}

static PyObject *selection_test(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *options;
    const char *name;
    axf_view view = {0};
    if (!PyArg_ParseTuple(arguments, "OyiL", &options, &name, &view.dtype, &view.rank))
        return NULL;
    struct file *file = file_read(options);
    PyObject *taken =
        file ? PyBool_FromLong(selection_takes(&file->options.selection, name, name, &view)) : NULL;
    PyMem_Free(file);
    return taken;
}

static PyObject *array_layout(PyObject *Py_UNUSED(module), PyObject *object)
{
    struct loan loan;
    if (!loan_take(&loan, object))
        return NULL;
    PyObject *layout = Py_BuildValue("NiO", shape_tuple(loan.view.shape, loan.view.rank),
                                     loan.view.dtype, loan.on_gpu ? Py_True : Py_False);
    Py_DECREF(loan.keeper);
    return layout;
}

PyMethodDef file_methods[] = {{"contents", contents, METH_O, NULL},
                              {"selection_takes", selection_test, METH_VARARGS, NULL},
                              {"layout", array_layout, METH_O, NULL},
                              {0}};

// Comparing two tensors, or the tensors of two inputs by name.
#include "client/python/core/sheet.h"
#include "client/python/core/values.h"

#include "client/common/array.h"
#include "client/jobs/diff/diff.h"

struct comparing {
    struct py_call call;
    struct comparison *comparisons;
    size_t count, capacity;
};

static bool comparison_keep(void *context, const struct comparison *comparison)
{
    struct comparing *comparing = context;
    struct comparison *kept =
        array_reserve(comparing->comparisons, &comparing->capacity, comparing->count, sizeof *kept);
    if (!kept)
        return job_no_memory(&comparing->call.job);
    comparing->comparisons = kept;
    kept[comparing->count++] = *comparison;
    return true;
}

// (name, path, the fields of a Difference)
static PyObject *comparison_tuple(const struct comparison *comparison)
{
    const struct diff_side *side = &comparison->sides[!comparison->sides[0].path];
    const struct diff_findings *found = &comparison->findings;
    const char *verdict = verdict_name((int)comparison->verdict);
    if (!comparison->device[0])
        return Py_BuildValue("yy(s)", side->key, side->path, verdict);
    return Py_BuildValue(
        "yy(sddddLNsO)", side->key, side->path, verdict, found->measures[DIFF_MAX_ABS],
        found->measures[DIFF_MAX_REL], found->measures[DIFF_REL_L2], found->measures[DIFF_COSINE],
        (long long)found->mismatches,
        found->mismatches ? shape_tuple(found->first, side->view.rank) : Py_NewRef(Py_None),
        comparison->device, comparison->transposed ? Py_True : Py_False);
}

// The fields of a DifferenceTotal.
static PyObject *total_tuple(const struct diff_total *total)
{
    return Py_BuildValue("dddLL", total->max_abs, total->max_rel, diff_total_error(total),
                         (long long)total->mismatches, (long long)total->elements);
}

// Of a tuple of bytes. The caller frees the list with PyMem_Free.
static const char **texts_list(PyObject *tuple)
{
    const char **texts = PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *texts);
    for (Py_ssize_t i = 0; texts && i < PyTuple_Size(tuple); i++)
        texts[i] = PyBytes_AsString(PyTuple_GetItem(tuple, i));
    return texts ? texts : (const char **)PyErr_NoMemory();
}

static bool sides_open(struct diff *diff, struct py_call *call, struct operand *const sides[2],
                       bool by_name, bool pairing)
{
    for (int i = 0; i < 2; i++) {
        const char *other = sides[!i]->kind == OPERAND_FILE ? sides[!i]->name : NULL;
        const struct reading reading = {.every = sides[i]->kind == OPERAND_FILE &&
                                                 diff_takes_every(sides[i]->name, other),
                                        .pairing = pairing};
        if (!operand_open(call, sides[i], reading, !by_name))
            return false;
        diff->sources[i] = sides[i]->source;
    }
    return true;
}

// (a, b, mask, atol, rtol, device, transpose), and to pair by name (whether one selection is for
// both, renames, common, failures) and the sheet's keywords. It gives (the pairs, the total).
static PyObject *diff(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct comparing comparing = {0};
    struct diff diff = {
        .options.size = sizeof diff.options, .report = comparison_keep, .context = &comparing};
    axf_reduce_options *options = &diff.options;
    struct py_sheet sheet = {0};
    PyObject *a, *b, *where, *renames = NULL;
    Py_ssize_t length;
    int transposes, pairing = false, common = false, failures = false;
    if (!PyArg_ParseTuple(arguments, "OOOddz#p|(pO!pp)O&", &a, &b, &where, &options->atol,
                          &options->rtol, &options->device, &length, &transposes, &pairing,
                          &PyTuple_Type, &renames, &common, &failures, py_sheet_read, &sheet))
        return NULL;
    const bool by_name = renames;
    const char **texts = by_name ? texts_list(renames) : NULL;
    if (by_name && !texts)
        return NULL;
    diff.pairing = (struct pairing){texts && *texts ? texts : NULL, common};
    diff.transposes = transposes;
    diff.only_failures = failures;
    struct py_call *call = &comparing.call;
    struct operand *sides[2], *mask;
    call_init(call);
    bool done = input_read_first(&sides[0], call, a, "a") &&
                input_read_first(&sides[1], call, b, "b") && operand_read(&mask, call, where, "") &&
                py_sheet_begin(&sheet, call, &diff_sheet, sides[0], sides[1]) &&
                call_connect(call, &options->device) &&
                mask_attach(&options->mask, call, mask, true) &&
                sides_open(&diff, call, sides, by_name, pairing);
    diff.picturing = sheet.picturing;
    diff.together = done && by_name && call->connection->reach == REACH_PROCESS;
    done = done && UNLOCKED(call, by_name ? diff_run(&diff)
                                          : diff_compare(&diff, &(struct diff_pair){0}, 1));

    PyObject *found = done ? PyList_New(0) : NULL;
    for (size_t i = 0; found && i < comparing.count; i++)
        if (!list_append(found, comparison_tuple(&comparing.comparisons[i])))
            Py_CLEAR(found);
    free(comparing.comparisons);
    PyMem_Free((void *)texts);
    found = py_sheet_end(&sheet, call, found);
    return call_finish(call, found ? Py_BuildValue("NN", found, total_tuple(&diff.total)) : NULL);
}

PyMethodDef diff_methods[] = {{"diff", diff, METH_VARARGS, NULL}, {0}};

// Comparing two tensors, or the tensors of two inputs by name.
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
        "yy(sddddLNs)", side->key, side->path, verdict, found->measures[DIFF_MAX_ABS],
        found->measures[DIFF_MAX_REL], found->measures[DIFF_REL_L2], found->measures[DIFF_COSINE],
        (long long)found->mismatches,
        found->mismatches ? shape_tuple(found->first, side->view.rank) : Py_NewRef(Py_None),
        comparison->device);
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

// (a, b, mask, atol, rtol, device, whether by name, whether one selection is for both)
static PyObject *diff(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct comparing comparing = {0};
    struct diff diff = {
        .options.size = sizeof diff.options, .report = comparison_keep, .context = &comparing};
    axf_reduce_options *options = &diff.options;
    PyObject *a, *b, *where;
    Py_ssize_t length;
    int by_name, pairing;
    if (!PyArg_ParseTuple(arguments, "OOOddz#pp", &a, &b, &where, &options->atol, &options->rtol,
                          &options->device, &length, &by_name, &pairing))
        return NULL;
    struct py_call *call = &comparing.call;
    struct operand *sides[2], *mask;
    call_init(call);
    bool done = input_read_first(&sides[0], call, a, "a") &&
                input_read_first(&sides[1], call, b, "b") && operand_read(&mask, call, where, "") &&
                call_connect(call, &options->device) &&
                mask_attach(&options->mask, call, mask, true) &&
                sides_open(&diff, call, sides, by_name, pairing);
    diff.together = done && by_name && call->connection->reach == REACH_PROCESS;
    done = done && UNLOCKED(call, by_name ? diff_run(&diff)
                                          : diff_compare(&diff, &(struct diff_pair){{0, 0}}, 1));

    PyObject *found = done ? PyList_New(0) : NULL;
    for (size_t i = 0; found && i < comparing.count; i++)
        if (!list_append(found, comparison_tuple(&comparing.comparisons[i])))
            Py_CLEAR(found);
    free(comparing.comparisons);
    return call_finish(call, found);
}

PyMethodDef diff_methods[] = {{"diff", diff, METH_VARARGS, NULL}, {0}};

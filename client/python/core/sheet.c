#include "client/python/core/sheet.h"

#include "client/jobs/sheets/report.h"
#include "client/python/core/values.h"

int py_sheet_read(PyObject *tuple, void *address)
{
    struct sheet_options *options = &((struct py_sheet *)address)->options;
    Py_ssize_t length;
    return PyArg_ParseTuple(tuple, "z#Lz#", &options->sort, &length, &options->top,
                            &options->output, &length);
}

bool py_sheet_begin(struct py_sheet *sheet, struct py_call *call, const struct sheet_kind *kind,
                    const struct operand *first, const struct operand *second)
{
    if (!sheet_is_wanted(&sheet->options))
        return true;
    sheet->inputs[0] = first->name;
    sheet->inputs[1] = second ? second->name : NULL;
    struct failure failure;
    if (!sheet_open(&sheet->sheet, kind, &sheet->options, sheet->inputs, second ? 2 : 1, &failure))
        return job_fail(&call->job, &failure);
    call->job.sheet = &sheet->sheet;
    if (sheet->sheet.format)
        sheet->picturing = sheet->sheet.format->picturing;
    return true;
}

static bool sheet_finish(struct sheet *sheet, struct job *job)
{
    struct failure failure;
    job_blame(job, sheet->options.output, NULL);
    return (sheet_arrange(sheet, &failure) &&
            (!sheet->format || report_save(sheet, &job->audience, &failure))) ||
           job_fail(job, &failure);
}

PyObject *py_sheet_end(struct py_sheet *sheet, struct py_call *call, PyObject *items)
{
    if (!call->job.sheet)
        return items;
    call->job.sheet = NULL;
    struct sheet *own = &sheet->sheet;
    PyObject *kept = items && UNLOCKED(call, sheet_finish(own, &call->job)) ? PyList_New(0) : NULL;
    for (size_t i = 0; kept && i < own->row_count; i++)
        if (!list_append(kept, Py_XNewRef(PyList_GetItem(items, (Py_ssize_t)own->rows[i]->number))))
            Py_CLEAR(kept);
    Py_XDECREF(items);
    sheet_close(own);
    return kept;
}

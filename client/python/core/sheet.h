// The keywords sort, top and output, for the calls that go through many tensors.
#pragma once

#include "client/python/core/operand.h"

#include "client/jobs/sheets/sheet.h"

struct py_sheet {
    struct sheet_options options;
    const char *inputs[2];
    struct sheet sheet;
    struct picturing picturing;
};

// A converter for PyArg_ParseTuple, of (sort, top, output), into a zeroed py_sheet.
int py_sheet_read(PyObject *tuple, void *address);
// Gives the call's job the sheet, if any keyword asks for one. `second` may be NULL.
bool py_sheet_begin(struct py_sheet *sheet, struct py_call *call, const struct sheet_kind *kind,
                    const struct operand *first, const struct operand *second);
// Takes a list with an item for each row, or NULL after a failure, and gives those that the
// keywords leave, in their order. It saves any report, and closes the sheet.
PyObject *py_sheet_end(struct py_sheet *sheet, struct py_call *call, PyObject *items);

// An input of a call, in one of the forms that _inputs.py gives. The call owns it.
#pragma once

#include "client/python/core/call.h"
#include "client/python/core/loan.h"

enum operand_kind {
    OPERAND_MEMORY,     // an array, or a tensor that speaks DLPack
    OPERAND_HANDLE,     // of a resident tensor
    OPERAND_NAME,       // of one, as a string
    OPERAND_FILE,       // (path, options)
    OPERAND_COLLECTION, // (names, options, operands)
    OPERAND_LAZY,       // (reader, dtype, shape, chunk)
};

struct operand {
    struct operand *next;
    enum operand_kind kind;
    PyObject *object;
    const char *name;    // for messages
    struct file *file;   // the options of a file or a collection
    struct array *array; // of a lazy one
    struct operand **members;
    struct collection collection;

    // Once it is attached.
    axf_tensor *tensor;
    struct source *source;

    struct loan loan;
};

// Messages call an array by the label. None gives a NULL operand.
bool operand_read(struct operand **operand, struct py_call *call, PyObject *object,
                  const char *label);
// The same for the first input, whose memory draws the call to the daemon if it is shared.
bool input_read_first(struct operand **operand, struct py_call *call, PyObject *object,
                      const char *label);

// The rest are for a call that has its connection.

// Says where a job finds it.
bool operand_locate(struct locator *locator, struct py_call *call, struct operand *operand);
// Opens it as its `source`. With `single` it must have one tensor, which is selected.
bool operand_open(struct py_call *call, struct operand *operand, struct reading reading,
                  bool single);
// Gives its one tensor, or NULL for a NULL operand. With `seekable` that can be read more than
// once.
bool operand_attach(axf_tensor **tensor, struct py_call *call, struct operand *operand,
                    struct reading reading, bool seekable);
// The same for a mask of any dtype.
bool mask_attach(axf_tensor **tensor, struct py_call *call, struct operand *operand, bool seekable);
// As job_check, for a call that has read the operands: a decoder knows best why it failed. It needs
// no GIL.
bool operands_check(struct py_call *call, axf_status status);

// For call_finish, before and after it gives back the connection.
void operands_detach(struct py_call *call);
void operands_drop(struct py_call *call);

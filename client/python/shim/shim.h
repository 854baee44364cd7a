// What the Python package calls beside libaxfold: the parts of client/formats whose structures
// ctypes should not mirror, and the work that must go on without the interpreter. It is private to
// the package, and axfold/_library.py declares it again.
//
// Nothing here is linked to CPython: the few functions that it needs, all of the stable ABI, are
// handed over once. A function that returns false has filled its `failure`.
#pragma once

#include "client/jobs/diff.h"

// ---- interpreter.c

struct interpreter {
    int (*lock)(void);
    void (*unlock)(int state);
    int (*check_signals)(void);
    void (*fetch_exception)(void **type, void **value, void **traceback);
    int (*capsule_is_valid)(void *capsule, const char *name);
    void *(*capsule_pointer)(void *capsule, const char *name);
};

extern struct interpreter interpreter;

AXF_API void axp_interpreter_set(const struct interpreter *functions);
// Runs Python's signal handlers. If one raises, it stops the call, and leaves the exception's
// type, value and traceback in the three pointers at `context`.
AXF_API axf_progress_function axp_signals_check;
// A client that is not connected, for calls that need one only to carry a message; or NULL.
AXF_API axf_client *axp_client_create(void);
// Whether the daemon is still at the other end. It does not block.
AXF_API bool axp_client_is_alive(const axf_client *client);

// ---- reductions.c

// An operation by the name that the command gives it, such as "sum" or "p99"; or 0.
AXF_API axf_op axp_op_parse(double *fraction, const char *name);
AXF_API void axp_op_format(char name[OP_NAME_BYTES], axf_op op, double parameter);
// Sets the options' range from the elements that their histogram would count.
AXF_API axf_status axp_range_find(axf_reduce_options *options, axf_tensor *tensor);
AXF_API void axp_edges_fill(double *edges, const axf_reduce_options *options);
AXF_API axf_status axp_describe(axf_result **result, const axf_op **ops, size_t *count,
                                axf_tensor *tensor, const axf_reduce_options *options);
AXF_API int axp_table_use(const axf_reduce_options *options);
AXF_API axf_status axp_diff(axf_result **result, struct diff_findings *findings, axf_tensor *a,
                            axf_tensor *b, const axf_reduce_options *options);
AXF_API axf_status axp_resident_create(axf_tensor **tensor, axf_client *client,
                                       const axf_view *view, const char *device,
                                       const axf_tensor *source);

// ---- files.c

// *input must be closed even if this fails. The path, and what the options point to, must outlast
// it. The options' progress_context is that of axp_signals_check.
AXF_API bool axp_file_open(struct input **input, const char *path,
                           const struct input_options *options, struct failure *failure);
AXF_API void axp_file_close(struct input *input);
AXF_API size_t axp_file_count(const struct input *input);
AXF_API const char *axp_file_key(const struct input *input, size_t index);
AXF_API const char *axp_file_path(const struct input *input, size_t index);
AXF_API const axf_view *axp_file_view(const struct input *input, size_t index);
// The text of the index-th remark, or NULL past the last.
AXF_API const char *axp_file_remark(int *kind, const struct input *input, size_t index);
// Why the tensor cannot be read, or NULL.
AXF_API const char *axp_file_cause(const struct input *input, size_t index);
AXF_API bool axp_file_is_table(const struct input *input, size_t index);
// As diff_labels_check, for two tensors of one shape.
AXF_API bool axp_files_check_labels(const struct input *a, size_t i, const struct input *b,
                                    size_t j, struct failure *failure);
// The names of a table's columns, or NULL.
AXF_API const char *const *axp_file_labels(const struct input *input, size_t index);
AXF_API bool axp_file_spool(struct input *input, size_t index, struct failure *failure);
AXF_API bool axp_file_attach(axf_tensor **tensor, struct input *input, size_t index,
                             axf_client *client, struct failure *failure);
AXF_API bool axp_file_takes_every(const char *path, const char *other);
// As diff_pair_up, with NULL for what is not a file. `pairs` has room for the tensors of both.
AXF_API bool axp_files_pair(struct diff_pair *pairs, size_t *count, struct input *a,
                            struct input *b, struct failure *failure);

// ---- join.c: see client/jobs/concat.h

struct join;

// With `ranging` nothing is reduced, and the join only finds the histogram's range. It must be
// closed even if this fails.
AXF_API bool axp_join_open(struct join **join, axf_client *client, const axf_op *ops, size_t count,
                           const axf_reduce_options *options, bool ranging, bool in_memory,
                           struct failure *failure);
AXF_API void axp_join_close(struct join *join);
AXF_API void axp_join_widen_for(struct join *join, axf_dtype dtype);
AXF_API bool axp_join_admit(bool *takes_streams, struct join *join, const axf_view *view,
                            const char *const *labels, struct failure *failure);
AXF_API bool axp_join_add(struct join *join, axf_tensor *tensor, struct failure *failure);
// A join that is ranging sets the options' range.
AXF_API bool axp_join_finish(struct join *join, axf_reduce_options *options,
                             struct failure *failure);
AXF_API const axf_view *axp_join_view(const struct join *join, size_t index);
AXF_API const void *axp_join_data(const struct join *join, size_t index);
AXF_API const char *axp_join_device(const struct join *join);

// ---- mapping.c

// This process's number for the export's GPU.
AXF_API bool axp_cuda_find(int *ordinal, const axf_export *exported, struct failure *failure);
// Waits for this process's work on each GPU where it has a mapping. Without one it does nothing.
AXF_API bool axp_cuda_synchronize(struct failure *failure);

struct mapping {
    uint64_t address; // 0 if nothing is mapped
    uint64_t size;
    uint64_t handle;
    int ordinal;
    int process;
};

bool mapping_open(struct mapping *mapping, const axf_export *exported, struct failure *failure);
// From any thread, also while the process exits.
void mapping_close(const struct mapping *mapping);

// ---- dlpack.c

// Maps an export, as a DLManagedTensorVersioned or else a DLManagedTensor. `code` is DLPack's for
// the dtype, and `copied` tells the consumer that the memory is its alone.
AXF_API bool axp_dlpack_create(void **managed, const axf_export *exported, uint8_t code,
                               bool versioned, bool copied, struct failure *failure);
// The name for its capsule, which is never freed.
AXF_API const char *axp_dlpack_name(bool versioned);
// The capsule's destructor.
AXF_API void axp_dlpack_drop(void *capsule);

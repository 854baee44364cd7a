// What the Python package calls beside libaxfold: the front end of client/jobs,
// and the work that must go on without the interpreter. It is private to
// the package, and axfold/_library.py declares it again.
//
// Nothing here is linked to CPython: the few functions that it needs, all of the stable ABI, are
// handed over once. A function that returns false has filled its `failure`.
#pragma once

#include "client/jobs/describe.h"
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

// ---- wording.c

extern const struct wording python_wording;

// ---- reductions.c

AXF_API int axp_op_traits(axf_op op);
// Sets the options' range from the elements that their histogram would count.
AXF_API bool axp_range_find(axf_reduce_options *options, axf_tensor *tensor, axf_client *client,
                            struct failure *failure);
AXF_API void axp_edges_fill(double *edges, const axf_reduce_options *options);

// ---- call.c

// A job that ends at its first failure. It owns all that these functions give.
struct call;

// `exception` is the context of axp_signals_check.
AXF_API axf_status axp_call_create(struct call **call, axf_client *client, void *exception);
AXF_API void axp_call_release(struct call *call);
// The first failure's message, with its subject.
AXF_API const char *axp_call_failure(axf_status *status, const struct call *call);
// Comes once the sources have been read. NULL past the last.
AXF_API const char *axp_call_omission(struct call *call, size_t index);

// A call has two at most. NULL if it fails.
AXF_API struct source *axp_source_open(struct call *call, const struct locator *locator,
                                       const struct reading *reading);
// Selects the tensor of a source that must have just one.
AXF_API bool axp_source_single(struct source *source);
// Reduces the inputs as one tensor, and sets the options' range if `ranging`. NULL if it fails.
AXF_API const struct outcome *axp_join(struct call *call, const struct locator *inputs, int count,
                                       const axf_op *ops, size_t op_count,
                                       axf_reduce_options *options, bool ranging, bool floats);
// Compares the call's two sources: their tensors by name, or else the first of each.
AXF_API bool axp_diff(const struct comparison **comparisons, size_t *count, struct call *call,
                      const axf_reduce_options *options, bool by_name);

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

// libaxfold: reduce tensors through the axfold daemon. This header is the reference.
//
// Two libraries have these calls. libaxfold-embedded also holds the daemon's engine, and runs it in
// the calling process for tensors in that process's own memory: see "The embedded engine".
//
// Errors. A call that can fail returns AXF_OK or the kind of failure, and leaves a sentence in
// axf_message(). On failure its result parameter is NULL, unless it says otherwise. If the object
// that leads a call to its client is NULL, the call gives INVALID and leaves no sentence. Besides
// the errors that it lists, a call may give INVALID, UNSUPPORTED, NO_MEMORY or FORKED, and one that
// reaches the daemon also DISCONNECTED, DEVICE_LOST, TIMEOUT, CANCELLED, LIMIT, STALE, PROTOCOL or
// INTERNAL. The library never prints, aborts or raises a signal. libaxfold starts no thread, and
// has no global state.
//
// Faults. When a device fails, the requests in flight end with DEVICE_LOST and the daemon exits.
// Once a daemon has gone, for any reason, calls give DISCONNECTED until axf_reconnect succeeds. The
// library never reconnects by itself, since what the daemon held is gone.
//
// Ownership. Each object that a call returns is the caller's, until its release call. Objects may
// be released in any order and at any time, also while requests use them, and releasing NULL does
// nothing. Pointer arguments are read during the call only, unless it says otherwise.
//
// Options. An options structure begins with `size`, which must be its sizeof. Zero is the default
// of every other field, so give it an initializer. A NULL pointer asks for all the defaults.
//
// Versions. A program that is built with this header works with every later library and daemon.
// Names, numbers and the places of fields never change; structures grow at the end, and enums and
// flags gain values. So pass over the flags that you do not know in what the library returns, and
// be ready for new statuses and dtypes. An older library or daemon refuses what it does not know:
// a flag or an option that is set as UNSUPPORTED, and a dtype or an operation as INVALID. Read a
// field of a structure that the library allocates only if axf_version() is new enough to have it.
// Only saving and merging a state need more: a library and a daemon of one version of saved states.
//
// Asynchronous calls. Every call that gives the daemon work ends with `axf_request **request`.
// Given NULL, it blocks until the work is done. Otherwise it returns once the work is sent, and
// axf_wait(*request, ...) gives the outcome; if the call itself fails, *request is NULL. The object
// that such a call returns exists at once: a tensor or a state can be passed to later calls, and a
// result or an info is filled when the request succeeds. Any number of requests may be queued:
// while the daemon takes no more, a call waits, and reads replies meanwhile. A call also waits for
// a tensor or a state that it needs and that is still being made, and may wait for earlier requests
// if it needs shared memory or a state of the library's making. Data in the caller's memory or in a
// stream passes in pieces through a few reused regions, and the call returns once the last is sent.
//
// Giving up. A call that runs out of time, or that the progress function stops, cancels the work
// that it has sent and returns at once. The daemon stops at the next chunk, before it starts any
// later request of this client. What that work was writing is then unspecified.
//
// Order. The requests of one client take effect, and end, in the order in which they were made.
//
// Threads. A client and the objects made from it belong to one thread at a time. Different clients
// are independent.
//
// Fork. A client serves the process that connected. In a child its calls return AXF_ERROR_FORKED,
// and releasing it and its objects is safe and leaves the parent's alone; the child connects
// anew. Shared memory stays shared with the parent, that of large results included. Every
// descriptor is closed on exec.
#ifndef AXFOLD_H
#define AXFOLD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Of this header. axf_version gives the library's, as in "0.2.0".
#define AXF_VERSION_MAJOR 0
#define AXF_VERSION_MINOR 2
#define AXF_VERSION_PATCH 0

#define AXF_API __attribute__((visibility("default")))

// In C++ an enum holds the values of later versions only if its type is fixed.
#if defined(__cplusplus) && __cplusplus >= 201103L
#define AXF_ENUM_TYPE : unsigned
#else
#define AXF_ENUM_TYPE
#endif

#define AXF_MAX_RANK 16
// As the extent of axis 0 of a stream or a state: as many as there turn out to be.
#define AXF_UNKNOWN_EXTENT (-1)

// A connection to the daemon.
typedef struct axf_client axf_client;
// A view over a buffer. The buffer lives as long as any tensor or request that uses it.
typedef struct axf_tensor axf_tensor;
// A reduction that takes its input in batches.
typedef struct axf_state axf_state;
// The outcome of a reduction: a tensor for each operation.
typedef struct axf_result axf_result;
// Work that was sent and may not be done yet.
typedef struct axf_request axf_request;

// ---- Statuses, dtypes and operations ------------------------------------------------------------

// Later versions may add failures: treat any value but AXF_OK as one.
typedef enum axf_status AXF_ENUM_TYPE {
    AXF_OK = 0,
    AXF_ERROR_INVALID = 1,       // an argument is wrong: a view, an axis, a descriptor
    AXF_ERROR_NOT_FOUND = 2,     // no such tensor or program
    AXF_ERROR_NO_MEMORY = 3,     // on the host or on a device
    AXF_ERROR_LIMIT = 4,         // a quota or a fixed limit would be passed
    AXF_ERROR_PERMISSION = 5,    // this user may not do that
    AXF_ERROR_IO = 6,            // a file could not be read, or a system call failed
    AXF_ERROR_UNSUPPORTED = 7,   // this daemon or library cannot do that
    AXF_ERROR_PROTOCOL = 8,      // the two sides did not understand each other
    AXF_ERROR_NO_DAEMON = 9,     // nothing answers on the socket
    AXF_ERROR_DISCONNECTED = 10, // the connection has ended, and with it the daemon's buffers
    AXF_ERROR_NO_DEVICE = 11,    // the daemon does not have the device that was named
    AXF_ERROR_DEVICE_LOST = 12,  // a device failed, and what it held is gone
    AXF_ERROR_TIMEOUT = 13,      // the time ran out
    AXF_ERROR_CANCELLED = 14,    // the work was stopped before its end
    AXF_ERROR_INTERNAL = 15,     // a fault in axfold
    AXF_ERROR_FORKED = 100,      // the client belongs to the parent process
    AXF_ERROR_STALE = 101        // the object dates from before axf_reconnect
} axf_status;

typedef enum axf_dtype AXF_ENUM_TYPE {
    AXF_BOOL = 1, // one byte; any but 0 is true
    AXF_I8 = 2,
    AXF_I16 = 3,
    AXF_I32 = 4,
    AXF_I64 = 5,
    AXF_U8 = 6,
    AXF_U16 = 7,
    AXF_U32 = 8,
    AXF_U64 = 9,
    AXF_F16 = 10,
    AXF_BF16 = 11,
    AXF_F32 = 12,
    AXF_F64 = 13,
    AXF_F8E4M3 = 14, // the "fn" form, which has no infinities
    AXF_F8E5M2 = 15
} axf_dtype;

// For float input a result is f64 if the input is, and otherwise f32, except that indices and
// counts are i64 and truths are bool. The comments give the result for integers and bool.
typedef enum axf_op AXF_ENUM_TYPE {
    AXF_SUM = 1,            // i64, or u64 if unsigned; INVALID if it overflows
    AXF_PROD = 2,           // as AXF_SUM
    AXF_MEAN = 3,           // f64
    AXF_VAR = 4,            // f64
    AXF_STD = 5,            // f64
    AXF_NORM1 = 6,          // f64
    AXF_NORM2 = 7,          // f64
    AXF_SUMSQ = 8,          // f64
    AXF_LOGSUMEXP = 9,      // f64
    AXF_MIN = 10,           // the input's dtype
    AXF_MAX = 11,           // the input's dtype
    AXF_ABSMAX = 12,        // unsigned, of the input's width
    AXF_ARGMIN = 13,        // i64: the first winner, as a C-order index over the reduced axes
    AXF_ARGMAX = 14,        // as AXF_ARGMIN
    AXF_ANY = 15,           // bool
    AXF_ALL = 16,           // bool
    AXF_COUNT = 17,         // i64: the elements taken
    AXF_COUNT_NONZERO = 18, // i64
    AXF_COUNT_NAN = 19,     // i64
    AXF_COUNT_INF = 20,     // i64
    // These two take a parameter, a limit that is not negative and is the same for both. An element
    // is beyond it unless |x| <= limit, so NaN is beyond any, and DBL_MAX finds all that are not
    // finite.
    AXF_COUNT_BEYOND = 21, // i64
    AXF_FIRST_BEYOND = 22, // i64: an index like AXF_ARGMIN's, or -1 if there is none
    // Its parameter is a fraction from 0 to 1, and a request may have up to 32. It interpolates
    // as NumPy does by default, and is exact without AXF_REDUCE_APPROXIMATE.
    AXF_QUANTILE = 23,  // f64
    AXF_HISTOGRAM = 24, // i64, with one more axis, of bins, at the end
    // These take the input as a and the options' `other` as b, and cannot be mixed with the rest.
    // All but the two for mismatches give f64, for floats too.
    AXF_DOT = 25,
    AXF_MAX_ABS_DIFF = 26,   // the largest |a - b|
    AXF_MAX_REL_DIFF = 27,   // the largest |a - b| / |b|
    AXF_REL_L2_ERROR = 28,   // norm2(a - b) / norm2(b)
    AXF_COSINE = 29,         // dot(a, b) / (norm2(a) * norm2(b))
    AXF_COUNT_MISMATCH = 30, // i64: of the pairs with |a - b| > atol + rtol * |b|; NaN matches NaN
    AXF_FIRST_MISMATCH = 31, // i64: an index like AXF_ARGMIN's, or -1 if there is none
    AXF_L2_ERROR = 32,       // norm2(a - b)
    AXF_OTHER_NORM2 = 33,    // norm2(b), over the pairs that are finite
    // Their parameter is k, from 1 to 2^20 and the same for all four. The result has a last axis of
    // k, most extreme first. Ties go to the lowest index, and NaN is more extreme than any number.
    // Where fewer than k are taken, the rest are as AXF_MAX or AXF_MIN of none, with the index -1.
    AXF_TOPK = 34,      // the input's dtype
    AXF_ARGTOPK = 35,   // i64: indices like AXF_ARGMAX's
    AXF_BOTTOMK = 36,   // the input's dtype
    AXF_ARGBOTTOMK = 37 // i64
} axf_op;

// These may be called from any thread, and the text that they return is static. An unknown number
// has the name NULL and the size 0, and an unknown name has the number 0.
AXF_API const char *axf_version(void);
AXF_API const char *axf_dtype_name(axf_dtype dtype);
AXF_API size_t axf_dtype_size(axf_dtype dtype);
AXF_API axf_dtype axf_dtype_from_name(const char *name); // "f32" or "float32"
AXF_API const char *axf_op_name(axf_op op);
AXF_API axf_op axf_op_from_name(const char *name);
AXF_API axf_dtype axf_op_result_dtype(axf_op op, axf_dtype input);
AXF_API const char *axf_status_name(axf_status status); // "no_memory" for AXF_ERROR_NO_MEMORY
// A few words on a kind of failure. Never NULL.
AXF_API const char *axf_status_text(axf_status status);

// ---- Connecting ---------------------------------------------------------------------------------

// If no socket is named and no daemon answers, start one for this user. It is safe for many
// processes to do so at once. That daemon leaves after ten idle minutes if it holds no named
// tensor. It is started through a brief child, which the library waits for.
#define AXF_CONNECT_START 1u
// Do not connect yet. The first call that needs a daemon does, and may give axf_connect's errors.
#define AXF_CONNECT_LAZY 2u

// How far some work has come, in bytes of input. It never changes its size.
typedef struct axf_progress {
    uint64_t done;
    uint64_t total; // 0 if it is not known
} axf_progress;

// Returns 0 to go on, and anything else to make the call give up with AXF_ERROR_CANCELLED. It must
// not use the client or its objects.
typedef int axf_progress_function(void *context, const axf_progress *progress);

typedef struct axf_connect_options {
    size_t size;
    // NULL: $AXFOLD_SOCKET if it is set; else the system's socket, then the user's own.
    const char *socket;
    // The program for AXF_CONNECT_START. NULL: axfoldd beside this program, then on $PATH.
    const char *daemon;
    // The longest that any one call on this client may block, axf_wait apart. 0 or less: no limit.
    int64_t timeout_ms;
    uint64_t flags; // AXF_CONNECT_*
    // Called on the caller's thread about every 100 ms while a call on this client lasts, axf_wait
    // included, and when a signal interrupts its sleep. Release calls never call it.
    axf_progress_function *progress;
    void *progress_context;
} axf_connect_options;

// *client is set even on failure, to carry the message, and must be passed to axf_disconnect.
// It is NULL only if there was no memory for it.
// Errors: NO_DAEMON, PERMISSION, NOT_FOUND for the program, PROTOCOL, INVALID for the path, LIMIT.
AXF_API axf_status axf_connect(axf_client **client, const axf_connect_options *options);

// Ends the connection, if there still is one, and makes another with the options of axf_connect.
// A client that has been connected stays with the daemon that it named, the system's or the user's
// own, unless it chose the last only for its named tensors: it then chooses anew. It tries once,
// and may be called again after any failure. axf_descriptor changes.
//
// Whether or not it succeeds, all that the daemon held for the client is gone. Pending requests end
// with AXF_ERROR_STALE, and so does any later use of a state, or of a tensor on a device, in a file
// or in shared memory. They must still be released, and until then their host memory stays
// readable. Tensors over the caller's memory go on working. Errors: as axf_connect.
AXF_API axf_status axf_reconnect(axf_client *client);

// Releases the client and ends its connection; the daemon frees all that it held but named tensors.
// Pending requests end with AXF_ERROR_DISCONNECTED. Other objects must still be released, and until
// then their host memory stays readable.
AXF_API void axf_disconnect(axf_client *client);

// One line on the last failure of a call on this client or its objects. Never NULL, also for a NULL
// client, and valid until the next such call.
AXF_API const char *axf_message(const axf_client *client);

// ---- Requests -----------------------------------------------------------------------------------

// Returns the request's outcome, as often as it is asked. If that is not known within timeout_ms it
// returns AXF_ERROR_TIMEOUT, and the request goes on. 0 does not block; negative is no limit. If
// the progress function stops the wait, the request is cancelled, and a later wait gives its end.
AXF_API axf_status axf_wait(axf_request *request, int64_t timeout_ms);

// Asks the daemon to stop the work at its next chunk, and does not wait. The request then ends with
// AXF_ERROR_CANCELLED, unless it was too late. Other requests go on.
AXF_API axf_status axf_cancel(axf_request *request);

// Asks the daemon, which answers ahead of earlier requests. A request that has succeeded has `done`
// equal to `total`; both may be 0 if it had ended before it was first asked about.
AXF_API axf_status axf_progress_get(axf_progress *progress, axf_request *request);

// If the request is pending its work still happens, but the outcome is dropped: the library writes
// no more to the caller's memory for it, and its result or info is never filled.
AXF_API void axf_request_release(axf_request *request);

// A descriptor for poll or epoll, readable when a reply has come or the connection has ended; -1
// if there is no connection. It stays the library's. Any call on the client may take replies off
// it, so sleep on it only after axf_wait(request, 0) has timed out for the oldest request.
AXF_API int axf_descriptor(const axf_client *client);

// Which daemon the client has reached and why, as in "the system's"; NULL if it has reached none.
AXF_API const char *axf_daemon_reason(const axf_client *client);

// What the user should be told of that daemon, such as that it is older than the library; or NULL.
// Both texts last for ever.
AXF_API const char *axf_daemon_warning(const axf_client *client);

// ---- Tensors ------------------------------------------------------------------------------------

typedef enum axf_byte_order {
    AXF_NATIVE_ENDIAN = 0,
    AXF_LITTLE_ENDIAN = 1,
    AXF_BIG_ENDIAN = 2
} axf_byte_order;

// Where a tensor's elements lie in a buffer. It owns nothing, and never changes its size.
typedef struct axf_view {
    axf_dtype dtype;
    axf_byte_order byte_order;
    int64_t rank;   // 0 to AXF_MAX_RANK
    int64_t offset; // in bytes from the buffer's start, of the element whose coordinates are all 0
    int64_t shape[AXF_MAX_RANK];
    int64_t strides[AXF_MAX_RANK]; // in bytes; any sign, any alignment, and 0 repeats an element
} axf_view;

// Describes packed elements in C order and native byte order, from offset 0. It leaves no message.
// Errors: INVALID for a bad dtype or rank, a negative extent, or more than 2^63 - 1 bytes.
AXF_API axf_status axf_view_init(axf_view *view, axf_dtype dtype, int rank, const int64_t *shape);

#define AXF_TENSOR_EXPORTABLE 1u // axf_export_get will take it; for a GPU only

typedef struct axf_tensor_options {
    size_t size;
    // "cpu", "cuda[:N]" or "opencl[:N]": the daemon's memory on that device. "auto": on its first
    // GPU, or else its CPU. NULL: memory shared with the daemon, which axf_tensor_data points to.
    const char *device;
    uint64_t flags; // AXF_TENSOR_*
} axf_tensor_options;

// Makes a tensor of zeros in C order. Shared memory is filled in place and never copied on the
// host. Reuse it: first touch and pinning cost far more than a reduction does.
// Errors: INVALID, NO_DEVICE, NO_MEMORY, LIMIT; PERMISSION or UNSUPPORTED for an exportable one.
AXF_API axf_status axf_tensor_create(axf_tensor **tensor, axf_client *client, axf_dtype dtype,
                                     int rank, const int64_t *shape,
                                     const axf_tensor_options *options, axf_request **request);

// Makes a read-only tensor over a regular file that is open for reading; the view's offset counts
// from the file's start. The descriptor stays the caller's, and may be closed at once. The file is
// read whenever the tensor is used, and if it has become too short that request fails.
// Errors: INVALID for another kind of descriptor or a view outside the file, LIMIT.
AXF_API axf_status axf_tensor_from_file(axf_tensor **tensor, axf_client *client, int descriptor,
                                        const axf_view *view, axf_request **request);

// Makes a read-only tensor over `size` bytes of the caller's memory, which must stay valid while
// this tensor or a view of it is used. Each call that reads the tensor copies the view's span,
// or just its elements if that is mostly gaps, before it returns, even an asynchronous one: into
// the message if that is little, and otherwise through shared memory that the client keeps.
// Errors: INVALID for a view outside the memory.
AXF_API axf_status axf_tensor_from_memory(axf_tensor **tensor, axf_client *client, const void *data,
                                          size_t size, const axf_view *view);

// Reads as read(2) does: returns how many bytes it stored, 0 at the stream's end, or -1 with errno
// set. After EAGAIN or EINTR it is called again, unless the call gives up. It must not use the
// client or its objects.
typedef ptrdiff_t axf_read_function(void *context, void *data, size_t size);

typedef struct axf_stream_options {
    size_t size;
    // Bytes that were already read from the descriptor. The stream begins with a copy of them.
    const void *head;
    size_t head_size;
    // Takes the place of the descriptor, which is then ignored: for bytes that must be decoded.
    axf_read_function *read;
    void *read_context;
} axf_stream_options;

// Makes a read-only tensor over what is still to be read from any descriptor, such as a pipe. The
// view's offset counts from the stream's start. The descriptor stays the caller's, and must stay
// open while this tensor or a view of it is used. A pipe's capacity is raised to 1 MiB.
//
// Nothing is read until the tensor is the input of a call. That call reads up to the view's last
// byte, in bounded memory, while the daemon works on what came before. Those bytes are then gone,
// so only a view that lies further on can still be read. The bytes go through an unlinked file in
// $TMPDIR where one pass cannot serve: for rows that overlap, a reduction whose state would be too
// large, exact quantiles of a dtype wider than 16 bits, or a mask or second input whose order in
// its stream is not the input's.
//
// shape[0] may be AXF_UNKNOWN_EXTENT if strides[0] is positive and spans the other axes. Only
// axf_reduce and axf_state_add take such a tensor: they read to the stream's end, and set the
// tensor's extent.
// Errors: INVALID. Of the call that reads: IO if the stream fails, ends early or ends within a row,
// or if $TMPDIR is full; INVALID for bytes that are gone.
AXF_API axf_status axf_tensor_from_stream(axf_tensor **tensor, axf_client *client, int descriptor,
                                          const axf_view *view, const axf_stream_options *options);

// Opens this user's tensor "NAME", or "USER/NAME" that another user shares, which is read-only.
// It stays usable if its name goes. Its view is all zeros until the request has succeeded.
// Errors: NOT_FOUND, also for a tensor that is not shared; INVALID for the name; UNSUPPORTED for a
// dtype that is newer than this library.
AXF_API axf_status axf_tensor_from_name(axf_tensor **tensor, axf_client *client, const char *name,
                                        axf_request **request);

// Makes another tensor over the buffer of `base`, of any dtype and layout. Nothing is copied. The
// offset counts from the start of the buffer, not from that of `base`.
// Errors: INVALID for a view outside the buffer.
AXF_API axf_status axf_tensor_from_view(axf_tensor **tensor, axf_tensor *base,
                                        const axf_view *view);

AXF_API void axf_tensor_release(axf_tensor *tensor);

// Valid as long as the tensor.
AXF_API const axf_view *axf_tensor_view(const axf_tensor *tensor);
// The number of elements; 0 while that is not known.
AXF_API int64_t axf_tensor_count(const axf_tensor *tensor);
// The element whose coordinates are all 0, valid as long as the tensor; NULL for a tensor on a
// device, in a file or in a stream. A request sees shared memory as it is while the request runs.
AXF_API void *axf_tensor_data(const axf_tensor *tensor);
// "cpu", "cuda:N" or "opencl:N" for a tensor in the daemon's memory, valid as long as the tensor.
// NULL for any other, and until the request that makes it has succeeded.
AXF_API const char *axf_tensor_device(const axf_tensor *tensor);

// ---- Moving data --------------------------------------------------------------------------------
// Tensors may have any layout; the caller's bytes are packed, in C order and native byte order. A
// tensor that is written must be in shared memory or on a device.
// Errors: INVALID, IO for a file or a stream, LIMIT, PERMISSION for writing to another user's.

// Sets every element to *element, which is one value of the tensor's dtype.
AXF_API axf_status axf_fill(axf_tensor *tensor, const void *element, axf_request **request);

// The two must be of one client, dtype and shape. Their spans, from the lowest byte to the highest,
// must not overlap, so one column of a matrix cannot be copied to another in one call.
AXF_API axf_status axf_copy(axf_tensor *to, axf_tensor *from, axf_request **request);

// `size` must be the tensor's size in bytes. `data` is copied before the call returns.
AXF_API axf_status axf_upload(axf_tensor *to, const void *data, size_t size, axf_request **request);

// `size` must be the tensor's size in bytes. `data` must stay valid until the request has ended or
// is released. The library writes to it only inside calls on this client.
AXF_API axf_status axf_download(void *data, size_t size, axf_tensor *from, axf_request **request);

// ---- Reducing -----------------------------------------------------------------------------------

#define AXF_REDUCE_KEEPDIMS 1u // reduced axes stay in the result, with extent 1
#define AXF_REDUCE_OMIT_NAN 2u // NaNs are left out of everything but AXF_COUNT_NAN
// Quantiles and a histogram are of |x|, and top-k ranks by it. Other operations that this would
// change are refused.
#define AXF_REDUCE_MAGNITUDES 4u
// Quantiles of a dtype wider than 16 bits may come from one pass over elements rounded to 8
// significant bits, and are then within 2^-8 of the larger neighbour's magnitude, or of the
// smallest normal number if that is more. A state needs it.
#define AXF_REDUCE_APPROXIMATE 8u
// Results that would be f32 are f64, and so are sums of integers, but not their products. It is for
// sums, products, means, variances, norms and AXF_LOGSUMEXP.
#define AXF_REDUCE_F64 16u
// A histogram's equal bins keep their f64 edges, as listed edges do. Otherwise they are rounded to
// the dtype of a narrower float, so that the f32 nearest to 0.7 lies in a range from 0.7.
#define AXF_REDUCE_F64_EDGES 32u
// `other` holds each element's weight, and all results are f64. It is for AXF_SUM, AXF_MEAN,
// AXF_VAR, AXF_STD and AXF_HISTOGRAM. A variance divides by the weights' sum less ddof.
#define AXF_REDUCE_WEIGHTED 64u

typedef struct axf_reduce_options {
    size_t size;
    // The axes to reduce, negative ones from the end. NULL: all of them. Any other pointer with an
    // axis_count of 0 is the empty set, which reduces nothing.
    const int *axes;
    size_t axis_count;
    uint64_t flags; // AXF_REDUCE_*
    double ddof;    // AXF_VAR and AXF_STD divide by n - ddof
    // "cpu", "cuda[:N]" or "opencl[:N]", which is never replaced by another. NULL or "auto": the
    // daemon's choice, which for a tensor on a device is that device. Tensors on a GPU, outputs
    // too, bind the work to it; those on the host may go with any device.
    const char *device;
    // A tensor for each operation to be written into, in shared memory or on a device: packed,
    // aligned, in native byte order, and with the result's dtype and number of elements.
    // NULL: the results come back in new host memory.
    axf_tensor *const *outputs;
    // A number for each operation, which those that take no parameter ignore. NULL: all 0.
    const double *parameters;
    // These two are tensors of any kind, and are broadcast to the input's shape by NumPy's rules.
    // But weights that have the shape of the reduced axes run along those, as labels do.
    axf_tensor *mask;  // bool, i8 or u8: elements are left out where it is 0. NULL: none are
    axf_tensor *other; // of any dtype, for weights and the operations that take two inputs
    // AXF_HISTOGRAM needs these: 1 to 2^24 bins, with the edges of numpy.linspace over the range.
    int64_t bin_count;
    double range_low;
    double range_high;
    // The tolerances of AXF_COUNT_MISMATCH and AXF_FIRST_MISMATCH, which are not negative.
    double atol;
    double rtol;
    // In place of the range: bin_count + 1 edges that do not fall, for up to 4096 bins. A state
    // takes none.
    const double *edges;
    // Integers that put each element in a group, or if negative in none. Every result gains an axis
    // of groups, after the kept axes and before any bins or k. An empty group gives what a mask of
    // zeros would. The operations that take two inputs take no labels.
    axf_tensor *labels;
    // Up to 2^26, and above every label. 0: the largest label plus 1, and at least 1; the call then
    // waits while the labels are read, and they cannot be a stream.
    int64_t group_count;
} axf_reduce_options;

// Applies 1 to 64 different operations to `input`; only AXF_QUANTILE may come again, with another
// fraction. `result` may be NULL if outputs are given.
// Errors: INVALID for a repeated or out-of-range axis, a repeated operation, an output or operand
// that does not fit, a label that is too large, an extreme of no elements, or a k above their
// number; UNSUPPORTED for what the device cannot run; NO_DEVICE; IO; NO_MEMORY; LIMIT.
AXF_API axf_status axf_reduce(axf_result **result, axf_tensor *input, const axf_op *ops,
                              size_t op_count, const axf_reduce_options *options,
                              axf_request **request);

// What these return belongs to the result and is valid as long as it is. They return NULL until the
// reduction has succeeded, and for an index that is not one of the operations'.
// The tensor of the index-th operation: in C order and only to be read, or else as it was given in
// the outputs. axf_tensor_from_view makes one that lasts.
AXF_API axf_tensor *axf_result_tensor(const axf_result *result, size_t index);
// axf_tensor_data of that tensor.
AXF_API const void *axf_result_data(const axf_result *result, size_t index);
// Where the reduction ran: "cpu", "cuda:N" or "opencl:N". Later versions may have other kinds.
AXF_API const char *axf_result_device(const axf_result *result);

AXF_API void axf_result_release(axf_result *result);

// ---- Running states -----------------------------------------------------------------------------
// A state reduces a whole tensor that is never in one place. It lives on one device, and holds a
// few bytes for each element of the results; for quantiles, a table of 2 KiB to 4 MiB. Results are
// as accurate as those of axf_reduce, and indices are the whole tensor's. A row is a place on axis
// 0, and the rows so far end with the furthest that was added or merged.

// `shape` is the whole tensor's; shape[0] may be AXF_UNKNOWN_EXTENT if axis 0 is reduced. The
// options are those of axf_reduce, without any tensor; batches have labels if they give a
// group_count. A state stays on a device that they name. Otherwise it begins on the CPU, and moves
// to the GPU of any input or output.
// Errors: as axf_reduce, but a k may pass the number of elements; LIMIT or NO_MEMORY if there is no
// room for it; INVALID for quantiles of a dtype wider than 16 bits without AXF_REDUCE_APPROXIMATE.
AXF_API axf_status axf_state_create(axf_state **state, axf_client *client, axf_dtype dtype,
                                    int rank, const int64_t *shape, const axf_op *ops,
                                    size_t op_count, const axf_reduce_options *options,
                                    axf_request **request);

// For a state of one axis, which is reduced: the batch has any shape, and stands for the run of its
// elements in C order. Its origin is one number.
#define AXF_BATCH_FLAT 1u
// More batches follow at once. The embedded engine may hold this one back, to launch many small
// ones together, until a call on the state lacks the flag. Its memory must stay as it is until
// then.
#define AXF_BATCH_MORE 2u

typedef struct axf_batch_options {
    size_t size;
    // The coordinates in the whole tensor of the batch's first element, one for each axis.
    // NULL: it follows the rows so far.
    const int64_t *origin;
    uint64_t flags; // AXF_BATCH_*
    // As in axf_reduce_options, and broadcast to the batch's shape.
    axf_tensor *mask;
    axf_tensor *other;
    axf_tensor *labels; // unless they are a stream, the call waits to check that none is too large
} axf_batch_options;

// Takes in a block of the whole tensor, of its dtype and rank and in any layout. Batches may come
// in any order; an element that is added twice counts twice. If a batch fails or is cancelled
// midway, the state is spoilt, and every later request on it fails: release it. A batch counts
// among the rows so far once this call has succeeded, also if its request then fails.
// Errors: INVALID for a batch that does not lie within the whole, or a tensor on another GPU
// than the one named, which change nothing; IO.
AXF_API axf_status axf_state_add(axf_state *state, axf_tensor *batch,
                                 const axf_batch_options *options, axf_request **request);

// Gives the results for the batches so far, and leaves the state ready for more. `outputs` is as in
// axf_reduce_options, and with it `result` may be NULL.
AXF_API axf_status axf_state_finish(axf_result **result, axf_state *state,
                                    axf_tensor *const *outputs, axf_request **request);

AXF_API void axf_state_release(axf_state *state);

// ---- Saved states -------------------------------------------------------------------------------
// A saved state is bytes, to be kept in a file or sent to another machine. They describe
// themselves, carry a version and a checksum, and suit any device; later versions will read them.
// A call that takes them has done with them when it returns, even an asynchronous one.
// Errors of those calls: INVALID for bytes that are not a state, or are damaged or cut short;
// UNSUPPORTED for a state from a newer version.

// Only the library allocates this structure, which grows at the end.
typedef struct axf_saved_state {
    const void *data; // NULL until the request has succeeded
    size_t size;
} axf_saved_state;

// Saves the state as it is after the batches so far, and leaves it ready for more.
AXF_API axf_status axf_state_save(axf_saved_state **saved, axf_state *state, axf_request **request);
AXF_API void axf_saved_state_release(axf_saved_state *saved);

// Makes a state that goes on from a saved one, on `device`, which is as for axf_state_create. If
// axis 0 is reduced, its extent is unknown. Errors: also those of axf_state_create.
AXF_API axf_status axf_state_load(axf_state **state, axf_client *client, const void *data,
                                  size_t size, const char *device, axf_request **request);

typedef struct axf_merge_options {
    size_t size;
    // One number: the row of the whole at which the saved state's row 0 lies. That is 0 if its
    // batches had their origins in the same whole. NULL: it follows the rows so far.
    const int64_t *origin;
} axf_merge_options;

// Takes in a saved state, as if its batches were added. Where axis 0 is kept, the state must have
// room for the saved rows. The two must agree in dtype, axes, the extents after the first, the set
// of operations and their options; the order of the operations, the quantiles' fractions, ddof and
// AXF_REDUCE_KEEPDIMS may differ, and the state's own hold. A state of one axis, which is reduced,
// takes any that reduces all its axes, as it does a flat batch. One that has taken nothing yet
// gains AXF_REDUCE_F64_EDGES from a saved state that needs it. Errors: also INVALID for a state
// that does not fit. A refused one changes nothing.
AXF_API axf_status axf_state_merge(axf_state *state, const void *data, size_t size,
                                   const axf_merge_options *options, axf_request **request);

// The arguments with which axf_state_create makes a state that the saved one fits. Only the library
// allocates this structure, which grows at the end.
typedef struct axf_state_info {
    axf_dtype dtype;
    int rank;
    const int64_t *shape; // shape[0] is AXF_UNKNOWN_EXTENT if axis 0 is reduced
    const axf_op *ops;
    size_t op_count;
    // Its parameters are never NULL. Its axes are NULL if all are reduced, and else rise from 0.
    // Its size is the library's, so give a copy your own sizeof.
    const axf_reduce_options *options;
    int64_t row_count; // the rows so far; 0 at rank 0
} axf_state_info;

// Checks a saved state and describes it. It does not reach the daemon: the client only carries the
// message.
AXF_API axf_status axf_state_info_get(axf_state_info **info, axf_client *client, const void *data,
                                      size_t size);
AXF_API void axf_state_info_release(axf_state_info *info);

// ---- The embedded engine ------------------------------------------------------------------------
// In libaxfold-embedded, work goes to the data. A reduction or a copy whose tensors are all in the
// process's own memory runs there, in place, and needs no daemon. So does a state that names no
// GPU, until a batch comes that only the daemon can read. All else goes to the daemon, as does host
// memory for which a GPU is named.
//
// Work in the process does not wait for the daemon's earlier requests, and goes on when the daemon
// has gone. A state in the process outlasts axf_reconnect. A tensor that is wrapped as writable may
// be an output, or take a copy or an upload, but not axf_fill.
//
// Host memory is reduced on the calling thread and, if there is much, on a pool of threads that all
// clients share. It starts when first needed, and again in a forked child. The work has ended when
// the call returns, even an asynchronous one.
//
// Work on CUDA memory is queued on the stream of its first such tensor, in the GPU's primary
// context. It follows what is queued on the streams of all its tensors, and precedes what is queued
// on them later, so their memory may be freed in stream order at once. A call waits for the work
// only if that writes to host memory or may yet fail: with labels, or with an integer sum or
// product that could overflow. The CUDA driver is loaded by the first such work, and no sooner.

#define AXF_WRAP_WRITABLE 1u // the embedded engine may write results and copies to it
#define AXF_WRAP_CUDA 2u     // it is a GPU's memory

typedef struct axf_wrap_options {
    size_t size;
    uint64_t flags; // AXF_WRAP_*
    int ordinal;    // of the GPU, as this process counts
    // A cudaStream_t, which must last while the tensor is used. NULL is the legacy stream.
    void *stream;
} axf_wrap_options;

// As axf_tensor_from_memory, for memory that may be written or that lies on a GPU.
// Errors: also UNSUPPORTED for any flag in libaxfold. Of the call that first uses a GPU: NO_DEVICE.
AXF_API axf_status axf_tensor_wrap(axf_tensor **tensor, axf_client *client, void *data, size_t size,
                                   const axf_view *view, const axf_wrap_options *options);

// The most threads that one call uses, the caller's included. Any thread may call these. The
// default, which 0 restores, is $AXFOLD_NUM_THREADS, or else $OMP_NUM_THREADS. It never passes the
// CPUs of the process's affinity, or its control group's quota. In libaxfold it is always 1.
AXF_API int axf_threads_get(void);
AXF_API void axf_threads_set(int count);

// ---- Named tensors ------------------------------------------------------------------------------
// A name belongs to a user, and keeps a tensor in the daemon's memory after its client has gone:
// until it is removed or replaced, its time runs out, or the daemon ends. Nothing else evicts it.
// A name is 1 to 255 letters, digits and _ . - + = : and does not begin with - or a dot. USER is a
// login name or a user id.

#define AXF_NAME_SHARE 1u // other users may read it as "USER/NAME"; its elements must leave no gaps

typedef struct axf_name_options {
    size_t size;
    int64_t ttl_ms; // the time to live, from now. 0: no limit
    uint64_t flags; // AXF_NAME_*
} axf_name_options;

// Names a tensor that is on a device, in place of any that has the name. Nothing is copied, so
// later writes show under the name; wait for earlier ones, since their failure does not stop this
// call. Errors: INVALID for the name or the tensor, PERMISSION for another user's tensor, LIMIT.
AXF_API axf_status axf_name_set(axf_tensor *tensor, const char *name,
                                const axf_name_options *options, axf_request **request);

// Errors: NOT_FOUND, PERMISSION for another user's name.
AXF_API axf_status axf_name_remove(axf_client *client, const char *name, axf_request **request);

// Only the library allocates these two structures, which grow at the end.
typedef struct axf_name_info {
    const char *name;   // as axf_tensor_from_name takes it: "NAME", or another user's "USER/NAME"
    const char *user;   // the owner
    const char *device; // "cpu", "cuda:N" or "opencl:N"
    axf_view view;
    uint64_t size; // in bytes, from its first element to its last
    int64_t age_ms;
    int64_t ttl_ms; // what is left of it. 0: no limit
    uint64_t flags; // AXF_NAME_SHARE
} axf_name_info;

typedef struct axf_name_list {
    size_t count;
    const axf_name_info *const *names;
} axf_name_list;

// Lists this user's names and those that others share, by user id and then by name, but for tensors
// of a dtype that is newer than this library. *list is empty until the request has succeeded. A
// long list comes in pages, and axf_wait asks for those after the first.
AXF_API axf_status axf_name_list_get(axf_name_list **list, axf_client *client,
                                     axf_request **request);
AXF_API void axf_name_list_release(axf_name_list *list);

// ---- Exporting to CUDA programs -----------------------------------------------------------------
// A program that uses CUDA itself maps a tensor with the driver's calls: it gives `descriptor` to
// cuMemImportFromShareableHandle as a CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, then `size` to
// cuMemAddressReserve, cuMemMap and cuMemSetAccess. The mapping holds the tensor's buffer and
// zeros, and outlives the tensor and the export. Nothing orders the two sides' work: wait for
// requests before a kernel uses the memory, and synchronize with the GPU before a request does.

// Only the library allocates this structure, which grows at the end.
typedef struct axf_export {
    int descriptor;         // closed by axf_export_release; -1 until the request has succeeded
    uint64_t size;          // of the mapping, in bytes
    const char *device;     // "cuda:N", as the daemon counts
    unsigned char uuid[16]; // the GPU's, as cuDeviceGetUuid gives it
    axf_view view;          // its offset counts from the start of the mapping
} axf_export;

// Errors: INVALID unless the tensor was made with AXF_TENSOR_EXPORTABLE; PERMISSION for another
// user's tensor, or if the daemon's operator has turned exports off.
AXF_API axf_status axf_export_get(axf_export **exported, axf_tensor *tensor, axf_request **request);
AXF_API void axf_export_release(axf_export *exported);

// ---- The daemon ---------------------------------------------------------------------------------
// The daemon's own user and root see every user's activity, and others only their own: all that
// follows counts just the users that the caller may see, but for a device's memory and buffers.
// A job is a request that reads or writes elements. Its time runs from its arrival to its answer.
//
// Only the library allocates the structures named _info, which grow at the end.

// One step of a cumulative histogram. It never changes its size.
typedef struct axf_time_bucket {
    uint64_t bound_ns;
    uint64_t count; // of the jobs that took no longer
} axf_time_bucket;

typedef struct axf_device_info {
    const char *name;        // "cpu", "cuda:N" or "opencl:N"
    const char *description; // the card's model, or the CPU's threads and instruction set
    uint64_t memory_total;   // in bytes
    uint64_t memory_used;    // by the buffers that the daemon has allocated on it
    uint64_t buffer_count;   // of those buffers
    uint64_t job_count;      // waiting or running
    // The jobs that have ended since the daemon started.
    uint64_t ended_count;
    uint64_t failed_count; // of those, cancelled ones included
    uint64_t ended_bytes;  // of input
    uint64_t ended_time_ns;
    size_t bucket_count;
    const axf_time_bucket *buckets; // by rising bound
    unsigned char uuid[16];         // a GPU's, as in axf_export; all zeros if it is not known
} axf_device_info;

#define AXF_NO_LIMIT UINT64_MAX
#define AXF_QUOTA_BYTES 1u // `used` and `limit` are bytes, and not a count

typedef struct axf_quota_info {
    const char *name;   // its key in the daemon's configuration, such as "shared_memory"
    const char *device; // NULL unless there is a limit for each device
    uint64_t used;
    uint64_t limit; // or AXF_NO_LIMIT
    uint64_t flags; // AXF_QUOTA_*
} axf_quota_info;

typedef struct axf_user_info {
    const char *user; // the login name, or else the id in digits
    int64_t uid;
    size_t quota_count; // 0 for a user who holds nothing now
    const axf_quota_info *const *quotas;
    // Since the daemon started.
    uint64_t request_count;
    uint64_t refusal_count;
    uint64_t ended_count; // of jobs
    uint64_t ended_bytes;
} axf_user_info;

// Its device has the job, which otherwise waits for its client's earlier requests.
#define AXF_JOB_RUNNING 1u
#define AXF_JOB_STALLED 2u // a read of its file has not returned for two seconds

typedef struct axf_job_info {
    const char *user;
    int64_t uid;
    int64_t pid;        // of the process that connected
    const char *action; // as in axf_event
    const char *device;
    axf_progress progress;
    uint64_t age_ns;
    uint64_t flags; // AXF_JOB_*
} axf_job_info;

typedef struct axf_refusal_info {
    axf_status status;
    uint64_t count; // of the requests that were refused with it since the daemon started
} axf_refusal_info;

#define AXF_INFO_ALL_USERS 1u // the caller may see them all

typedef struct axf_info {
    const char *version;
    const char *socket;
    int64_t pid;
    uint64_t uptime_ms;
    uint64_t client_count;
    uint64_t request_count; // answered since it started
    uint64_t buffer_count;  // over all devices
    size_t device_count;
    const axf_device_info *const *devices;
    uint64_t instance; // random, not 0, and new each time that a daemon starts
    uint64_t flags;    // AXF_INFO_*
    size_t user_count; // who have connected since it started, by rising id
    const axf_user_info *const *users;
    uint64_t users_omitted; // the least lately active, where there are very many
    size_t job_count;       // waiting or running, the oldest first
    const axf_job_info *const *jobs;
    uint64_t jobs_omitted;
    size_t refusal_count; // one for each status that there has been a refusal with
    const axf_refusal_info *const *refusals;
} axf_info;

// Asks for the daemon's state. *info is all zeros until the request has succeeded.
AXF_API axf_status axf_info_get(axf_info **info, axf_client *client, axf_request **request);
AXF_API void axf_info_release(axf_info *info);

// Asks the daemon to exit, which ends every client's connection.
// Errors: PERMISSION for anyone but the daemon's own user and root.
AXF_API axf_status axf_stop(axf_client *client, axf_request **request);

// ---- Events -------------------------------------------------------------------------------------
// The daemon keeps its latest events, and waits for no one to read them. Its own user and root see
// all of them; others see their own and those of the daemon itself. The events that a user sees are
// numbered from 1, with no holes. None holds the name of a file or of a tensor, or any element.

// A place among the events. It holds across connections, and never changes its size.
typedef struct axf_event_cursor {
    uint64_t instance; // as in axf_info
    uint64_t sequence; // of the last event before this place
} axf_event_cursor;

// Only the library allocates these two structures, which grow at the end.
typedef struct axf_event {
    uint64_t sequence;
    int64_t time_us; // since 1970
    // Later versions may add kinds and actions.
    //   "job"      "reduce", "copy", "state_add", "state_finish", "state_save", "state_merge": it
    //              has ended, well or not
    //   "refusal"  those, "allocate", "attach", "export", "name", "state_open", "stop", "request"
    //   "buffer"   "create", "free": device memory, or shared memory, which has no device
    //   "client"   "connect", "disconnect"
    //   "fault"    "device_lost"
    //   "daemon"   "start", "reload", "stop"
    const char *kind;
    const char *action;
    const char *user;     // as in axf_user_info; NULL for a fault and for the daemon
    int64_t uid;          // or -1
    int64_t pid;          // of the client, or 0
    const char *device;   // or NULL
    uint64_t bytes;       // of a buffer, or of the input that a job got through
    uint64_t duration_ns; // of a job
    axf_status status;
    const char *message; // the cause of a failure, a remark, or ""
} axf_event;

typedef struct axf_event_list {
    size_t count;
    const axf_event *const *events; // the oldest first
    uint64_t missed;                // events before these, which the daemon no longer had
    axf_event_cursor cursor;        // after the last, for the next call
} axf_event_list;

// Waits for events after the cursor. A cursor of all zeros, or from another instance, stands for
// this daemon's start. With NULL it does not wait, and gives no events and the present's cursor.
// Requests end in order, so until an event comes this one holds back the client's later ones: watch
// with a client that does nothing else. *list is all zeros until the request has succeeded.
// Errors: INVALID for a cursor that lies in the future.
AXF_API axf_status axf_event_list_get(axf_event_list **list, axf_client *client,
                                      const axf_event_cursor *after, axf_request **request);
AXF_API void axf_event_list_release(axf_event_list *list);

#ifdef __cplusplus
}
#endif

#endif

// What has been released, which programs that are already built rely on: the header's numbers,
// structures and functions, and the protocol's fields. Entries are added here, and never changed.
#include "client/include/axfold.h"
#include "proto/axfold.pb-c.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#define IS(name, value) cr_expect((int64_t)(name) == (int64_t)(value), #name " has changed");
#define SAME(first, second) __builtin_types_compatible_p(first, second)

// clang-format off
Test(released, numbers_stay)
{
    IS(AXF_MAX_RANK, 16) IS(AXF_UNKNOWN_EXTENT, -1) IS(AXF_CONNECT_START, 1)
    IS(AXF_TENSOR_EXPORTABLE, 1) IS(AXF_REDUCE_KEEPDIMS, 1) IS(AXF_REDUCE_OMIT_NAN, 2)
    IS(AXF_REDUCE_MAGNITUDES, 4) IS(AXF_REDUCE_APPROXIMATE, 8) IS(AXF_BATCH_FLAT, 1)
    IS(AXF_NAME_SHARE, 1) IS(AXF_QUOTA_BYTES, 1) IS(AXF_INFO_ALL_USERS, 1)
    IS(AXF_NO_LIMIT, UINT64_MAX) IS(AXF_JOB_RUNNING, 1) IS(AXF_OK, 0) IS(AXF_ERROR_INVALID, 1)
    IS(AXF_ERROR_NOT_FOUND, 2) IS(AXF_ERROR_NO_MEMORY, 3) IS(AXF_ERROR_LIMIT, 4)
    IS(AXF_ERROR_PERMISSION, 5) IS(AXF_ERROR_IO, 6) IS(AXF_ERROR_UNSUPPORTED, 7)
    IS(AXF_ERROR_PROTOCOL, 8) IS(AXF_ERROR_NO_DAEMON, 9) IS(AXF_ERROR_DISCONNECTED, 10)
    IS(AXF_ERROR_NO_DEVICE, 11) IS(AXF_ERROR_DEVICE_LOST, 12) IS(AXF_ERROR_TIMEOUT, 13)
    IS(AXF_ERROR_CANCELLED, 14) IS(AXF_ERROR_INTERNAL, 15) IS(AXF_ERROR_FORKED, 100)
    IS(AXF_ERROR_STALE, 101) IS(AXF_BOOL, 1) IS(AXF_I8, 2) IS(AXF_I16, 3) IS(AXF_I32, 4)
    IS(AXF_I64, 5) IS(AXF_U8, 6) IS(AXF_U16, 7) IS(AXF_U32, 8) IS(AXF_U64, 9) IS(AXF_F16, 10)
    IS(AXF_BF16, 11) IS(AXF_F32, 12) IS(AXF_F64, 13) IS(AXF_F8E4M3, 14) IS(AXF_F8E5M2, 15)
    IS(AXF_SUM, 1) IS(AXF_PROD, 2) IS(AXF_MEAN, 3) IS(AXF_VAR, 4) IS(AXF_STD, 5) IS(AXF_NORM1, 6)
    IS(AXF_NORM2, 7) IS(AXF_SUMSQ, 8) IS(AXF_LOGSUMEXP, 9) IS(AXF_MIN, 10) IS(AXF_MAX, 11)
    IS(AXF_ABSMAX, 12) IS(AXF_ARGMIN, 13) IS(AXF_ARGMAX, 14) IS(AXF_ANY, 15) IS(AXF_ALL, 16)
    IS(AXF_COUNT, 17) IS(AXF_COUNT_NONZERO, 18) IS(AXF_COUNT_NAN, 19) IS(AXF_COUNT_INF, 20)
    IS(AXF_COUNT_BEYOND, 21) IS(AXF_FIRST_BEYOND, 22) IS(AXF_QUANTILE, 23) IS(AXF_HISTOGRAM, 24)
    IS(AXF_DOT, 25) IS(AXF_MAX_ABS_DIFF, 26) IS(AXF_MAX_REL_DIFF, 27) IS(AXF_REL_L2_ERROR, 28)
    IS(AXF_COSINE, 29) IS(AXF_COUNT_MISMATCH, 30) IS(AXF_FIRST_MISMATCH, 31)
    IS(AXF_NATIVE_ENDIAN, 0) IS(AXF_LITTLE_ENDIAN, 1) IS(AXF_BIG_ENDIAN, 2)
    IS(AXF_L2_ERROR, 32) IS(AXF_OTHER_NORM2, 33) IS(AXF_TOPK, 34) IS(AXF_ARGTOPK, 35)
    IS(AXF_BOTTOMK, 36) IS(AXF_ARGBOTTOMK, 37) IS(AXF_CONNECT_LAZY, 2) IS(AXF_REDUCE_F64, 16)
    IS(AXF_REDUCE_F64_EDGES, 32) IS(AXF_REDUCE_WEIGHTED, 64) IS(AXF_BATCH_MORE, 2)
    IS(AXF_WRAP_WRITABLE, 1) IS(AXF_WRAP_CUDA, 2) IS(AXF_JOB_STALLED, 2)
}

// Of the structure that `in` names.
#define AT(offset, type, field) \
    cr_expect(offsetof(in, field) == (offset) && SAME(__typeof__(((in *)0)->field), type), \
              #field " has changed");
#define FIXED(name, size, fields) \
    { typedef name in; fields cr_expect(sizeof(in) == (size), #name " has changed"); }
#define GROWS(name, size, fields) \
    { typedef name in; fields cr_expect(sizeof(in) >= (size), #name " has shrunk"); }

Test(released, structures_stay)
{
    if (sizeof(void *) != 8)
        cr_skip_test("these are the layouts for 64 bits");
    FIXED(axf_progress, 16,
        AT(0, uint64_t, done) AT(8, uint64_t, total))
    GROWS(axf_connect_options, 56,
        AT(0, size_t, size) AT(8, const char *, socket) AT(16, const char *, daemon)
        AT(24, int64_t, timeout_ms) AT(32, uint64_t, flags)
        AT(40, axf_progress_function *, progress) AT(48, void *, progress_context))
    FIXED(axf_view, 280,
        AT(0, axf_dtype, dtype) AT(4, axf_byte_order, byte_order) AT(8, int64_t, rank)
        AT(16, int64_t, offset) AT(24, int64_t[16], shape) AT(152, int64_t[16], strides))
    GROWS(axf_tensor_options, 24,
        AT(0, size_t, size) AT(8, const char *, device) AT(16, uint64_t, flags))
    GROWS(axf_stream_options, 40,
        AT(0, size_t, size) AT(8, const void *, head) AT(16, size_t, head_size)
        AT(24, axf_read_function *, read) AT(32, void *, read_context))
    GROWS(axf_reduce_options, 144,
        AT(0, size_t, size) AT(8, const int *, axes) AT(16, size_t, axis_count)
        AT(24, uint64_t, flags) AT(32, double, ddof) AT(40, const char *, device)
        AT(48, axf_tensor *const *, outputs) AT(56, const double *, parameters)
        AT(64, axf_tensor *, mask) AT(72, axf_tensor *, other) AT(80, int64_t, bin_count)
        AT(88, double, range_low) AT(96, double, range_high) AT(104, double, atol)
        AT(112, double, rtol) AT(120, const double *, edges) AT(128, axf_tensor *, labels)
        AT(136, int64_t, group_count))
    GROWS(axf_batch_options, 48,
        AT(0, size_t, size) AT(8, const int64_t *, origin) AT(16, uint64_t, flags)
        AT(24, axf_tensor *, mask) AT(32, axf_tensor *, other) AT(40, axf_tensor *, labels))
    GROWS(axf_wrap_options, 32,
        AT(0, size_t, size) AT(8, uint64_t, flags) AT(16, int, ordinal) AT(24, void *, stream))
    GROWS(axf_saved_state, 16,
        AT(0, const void *, data) AT(8, size_t, size))
    GROWS(axf_merge_options, 16,
        AT(0, size_t, size) AT(8, const int64_t *, origin))
    GROWS(axf_state_info, 48,
        AT(0, axf_dtype, dtype) AT(4, int, rank) AT(8, const int64_t *, shape)
        AT(16, const axf_op *, ops) AT(24, size_t, op_count)
        AT(32, const axf_reduce_options *, options) AT(40, int64_t, row_count))
    GROWS(axf_name_options, 24,
        AT(0, size_t, size) AT(8, int64_t, ttl_ms) AT(16, uint64_t, flags))
    GROWS(axf_name_info, 336,
        AT(0, const char *, name) AT(8, const char *, user) AT(16, const char *, device)
        AT(24, axf_view, view) AT(304, uint64_t, size) AT(312, int64_t, age_ms)
        AT(320, int64_t, ttl_ms) AT(328, uint64_t, flags))
    GROWS(axf_name_list, 16,
        AT(0, size_t, count) AT(8, const axf_name_info *const *, names))
    GROWS(axf_export, 320,
        AT(0, int, descriptor) AT(8, uint64_t, size) AT(16, const char *, device)
        AT(24, unsigned char[16], uuid) AT(40, axf_view, view))
    FIXED(axf_time_bucket, 16,
        AT(0, uint64_t, bound_ns) AT(8, uint64_t, count))
    GROWS(axf_device_info, 112,
        AT(0, const char *, name) AT(8, const char *, description) AT(16, uint64_t, memory_total)
        AT(24, uint64_t, memory_used) AT(32, uint64_t, buffer_count) AT(40, uint64_t, job_count)
        AT(48, uint64_t, ended_count) AT(56, uint64_t, failed_count) AT(64, uint64_t, ended_bytes)
        AT(72, uint64_t, ended_time_ns) AT(80, size_t, bucket_count)
        AT(88, const axf_time_bucket *, buckets) AT(96, unsigned char[16], uuid))
    GROWS(axf_quota_info, 40,
        AT(0, const char *, name) AT(8, const char *, device) AT(16, uint64_t, used)
        AT(24, uint64_t, limit) AT(32, uint64_t, flags))
    GROWS(axf_user_info, 64,
        AT(0, const char *, user) AT(8, int64_t, uid) AT(16, size_t, quota_count)
        AT(24, const axf_quota_info *const *, quotas) AT(32, uint64_t, request_count)
        AT(40, uint64_t, refusal_count) AT(48, uint64_t, ended_count)
        AT(56, uint64_t, ended_bytes))
    GROWS(axf_job_info, 72,
        AT(0, const char *, user) AT(8, int64_t, uid) AT(16, int64_t, pid)
        AT(24, const char *, action) AT(32, const char *, device) AT(40, axf_progress, progress)
        AT(56, uint64_t, age_ns) AT(64, uint64_t, flags))
    GROWS(axf_refusal_info, 16,
        AT(0, axf_status, status) AT(8, uint64_t, count))
    GROWS(axf_info, 152,
        AT(0, const char *, version) AT(8, const char *, socket) AT(16, int64_t, pid)
        AT(24, uint64_t, uptime_ms) AT(32, uint64_t, client_count) AT(40, uint64_t, request_count)
        AT(48, uint64_t, buffer_count) AT(56, size_t, device_count)
        AT(64, const axf_device_info *const *, devices) AT(72, uint64_t, instance)
        AT(80, uint64_t, flags) AT(88, size_t, user_count)
        AT(96, const axf_user_info *const *, users) AT(104, uint64_t, users_omitted)
        AT(112, size_t, job_count) AT(120, const axf_job_info *const *, jobs)
        AT(128, uint64_t, jobs_omitted) AT(136, size_t, refusal_count)
        AT(144, const axf_refusal_info *const *, refusals))
    FIXED(axf_event_cursor, 16,
        AT(0, uint64_t, instance) AT(8, uint64_t, sequence))
    GROWS(axf_event, 96,
        AT(0, uint64_t, sequence) AT(8, int64_t, time_us) AT(16, const char *, kind)
        AT(24, const char *, action) AT(32, const char *, user) AT(40, int64_t, uid)
        AT(48, int64_t, pid) AT(56, const char *, device) AT(64, uint64_t, bytes)
        AT(72, uint64_t, duration_ns) AT(80, axf_status, status) AT(88, const char *, message))
    GROWS(axf_event_list, 40,
        AT(0, size_t, count) AT(8, const axf_event *const *, events) AT(16, uint64_t, missed)
        AT(24, axf_event_cursor, cursor))
}

#define HAS(result, name, ...) \
    cr_expect(SAME(__typeof__(name), result(__VA_ARGS__)), #name " has changed");
#define CALL(name, ...) HAS(axf_status, name, __VA_ARGS__)
#define WORK(name, ...) CALL(name, __VA_ARGS__, axf_request **)

Test(released, functions_stay)
{
    HAS(const char *, axf_version, void)
    HAS(const char *, axf_dtype_name, axf_dtype)
    HAS(size_t, axf_dtype_size, axf_dtype)
    HAS(axf_dtype, axf_dtype_from_name, const char *)
    HAS(const char *, axf_op_name, axf_op)
    HAS(axf_op, axf_op_from_name, const char *)
    HAS(axf_dtype, axf_op_result_dtype, axf_op, axf_dtype)
    HAS(const char *, axf_status_name, axf_status)
    HAS(const char *, axf_status_text, axf_status)
    HAS(int, axf_progress_function, void *, const axf_progress *)
    CALL(axf_connect, axf_client **, const axf_connect_options *)
    CALL(axf_reconnect, axf_client *)
    HAS(void, axf_disconnect, axf_client *)
    HAS(const char *, axf_message, const axf_client *)
    CALL(axf_wait, axf_request *, int64_t)
    CALL(axf_cancel, axf_request *)
    CALL(axf_progress_get, axf_progress *, axf_request *)
    HAS(void, axf_request_release, axf_request *)
    HAS(int, axf_descriptor, const axf_client *)
    HAS(const char *, axf_daemon_reason, const axf_client *)
    HAS(const char *, axf_daemon_warning, const axf_client *)
    CALL(axf_tensor_wrap, axf_tensor **, axf_client *, void *, size_t, const axf_view *,
        const axf_wrap_options *)
    HAS(int, axf_threads_get, void)
    HAS(void, axf_threads_set, int)
    CALL(axf_view_init, axf_view *, axf_dtype, int, const int64_t *)
    WORK(axf_tensor_create, axf_tensor **, axf_client *, axf_dtype, int, const int64_t *,
        const axf_tensor_options *)
    WORK(axf_tensor_from_file, axf_tensor **, axf_client *, int, const axf_view *)
    CALL(axf_tensor_from_memory, axf_tensor **, axf_client *, const void *, size_t,
        const axf_view *)
    HAS(ptrdiff_t, axf_read_function, void *, void *, size_t)
    CALL(axf_tensor_from_stream, axf_tensor **, axf_client *, int, const axf_view *,
        const axf_stream_options *)
    WORK(axf_tensor_from_name, axf_tensor **, axf_client *, const char *)
    CALL(axf_tensor_from_view, axf_tensor **, axf_tensor *, const axf_view *)
    HAS(void, axf_tensor_release, axf_tensor *)
    HAS(const axf_view *, axf_tensor_view, const axf_tensor *)
    HAS(int64_t, axf_tensor_count, const axf_tensor *)
    HAS(void *, axf_tensor_data, const axf_tensor *)
    HAS(const char *, axf_tensor_device, const axf_tensor *)
    WORK(axf_fill, axf_tensor *, const void *)
    WORK(axf_copy, axf_tensor *, axf_tensor *)
    WORK(axf_upload, axf_tensor *, const void *, size_t)
    WORK(axf_download, void *, size_t, axf_tensor *)
    WORK(axf_reduce, axf_result **, axf_tensor *, const axf_op *, size_t,
        const axf_reduce_options *)
    HAS(axf_tensor *, axf_result_tensor, const axf_result *, size_t)
    HAS(const void *, axf_result_data, const axf_result *, size_t)
    HAS(const char *, axf_result_device, const axf_result *)
    HAS(void, axf_result_release, axf_result *)
    WORK(axf_state_create, axf_state **, axf_client *, axf_dtype, int, const int64_t *,
        const axf_op *, size_t, const axf_reduce_options *)
    WORK(axf_state_add, axf_state *, axf_tensor *, const axf_batch_options *)
    WORK(axf_state_finish, axf_result **, axf_state *, axf_tensor *const *)
    HAS(void, axf_state_release, axf_state *)
    WORK(axf_state_save, axf_saved_state **, axf_state *)
    HAS(void, axf_saved_state_release, axf_saved_state *)
    WORK(axf_state_load, axf_state **, axf_client *, const void *, size_t, const char *)
    WORK(axf_state_merge, axf_state *, const void *, size_t, const axf_merge_options *)
    CALL(axf_state_info_get, axf_state_info **, axf_client *, const void *, size_t)
    HAS(void, axf_state_info_release, axf_state_info *)
    WORK(axf_name_set, axf_tensor *, const char *, const axf_name_options *)
    WORK(axf_name_remove, axf_client *, const char *)
    WORK(axf_name_list_get, axf_name_list **, axf_client *)
    HAS(void, axf_name_list_release, axf_name_list *)
    WORK(axf_export_get, axf_export **, axf_tensor *)
    HAS(void, axf_export_release, axf_export *)
    WORK(axf_info_get, axf_info **, axf_client *)
    HAS(void, axf_info_release, axf_info *)
    WORK(axf_stop, axf_client *)
    WORK(axf_event_list_get, axf_event_list **, axf_client *, const axf_event_cursor *)
    HAS(void, axf_event_list_release, axf_event_list *)
}

// Each message's fields by rising number; [] marks a repeated one, and | a member of a oneof.
static const char *const messages[] = {
    "Request: 1 uint64 id; 2 |Hello hello; 3 |Allocate allocate; 4 |Attach attach;"
        " 5 |Release release; 6 |Fill fill; 7 |Copy copy; 8 |Reduce reduce; 9 |Status status;"
        " 10 |Stop stop; 11 |Cancel cancel; 12 |Inquire inquire; 13 |Export export_tensor;"
        " 14 |Put put; 15 |Lookup lookup; 16 |List list; 17 |Remove remove;"
        " 18 |OpenState open_state; 19 |Feed feed; 20 |Finish finish; 21 |Watch watch;"
        " 22 |Save save; 23 |Merge merge;",
    "Reply: 1 uint64 id; 2 uint32 status; 3 string message; 4 string device; 5 uint64 handle;"
        " 6 Result[] results; 7 Welcome welcome; 8 Report report; 9 Progress progress;"
        " 10 Mapping mapping; 11 Entry[] entries; 12 bool more; 13 Events events;"
        " 14 int64[] part_words; 15 uint32[] field_words;",
    "Tensor: 1 |uint64 handle; 2 |uint32 file; 3 |bytes data; 4 uint32 dtype; 5 int64[] shape;"
        " 6 sint64[] strides; 7 int64 offset; 8 bool big_endian;",
    "Result: 1 uint32 dtype; 2 int64[] shape; 3 bytes data;",
    "Hello: 1 uint32 version;",
    "Welcome: 1 uint32 version; 2 string release;",
    "Allocate: 1 string device; 2 uint64 bytes; 3 bool exportable;",
    "Attach: 1 bool shared;",
    "Release: 1 uint64 handle;",
    "Fill: 1 Tensor destination; 2 bytes value;",
    "Copy: 1 Tensor source; 2 Tensor destination;",
    "Operation: 1 uint32 op; 2 double parameter; 3 Tensor destination;",
    "Question: 1 Operation[] operations; 2 bool axes_given; 3 sint64[] axes; 4 bool keepdims;"
        " 5 double ddof; 6 NanPolicy nan_policy; 7 string device; 8 bool magnitudes;"
        " 9 bool approximate; 10 int64 bin_count; 11 double range_low; 12 double range_high;"
        " 13 double atol; 14 double rtol;"
        " 15 double[] edges; 16 bool f64; 17 bool f64_edges; 18 int64 group_count;"
        " 19 bool weighted;",
    "Reduce: 1 Tensor input; 2 Question question; 3 Tensor mask; 4 Tensor other;"
        " 5 Tensor labels;",
    "OpenState: 1 uint32 dtype; 2 sint64[] shape; 3 Question question;",
    "Feed: 1 uint64 state; 2 Tensor batch; 3 int64[] origin; 4 Tensor mask; 5 Tensor other;"
        " 6 Frame frame; 7 Tensor labels;",
    "Frame: 1 int64 start; 2 int64[] shape;",
    "Save: 1 uint64 state; 2 StatePart part; 3 int64 first_word; 4 int64 word_count;"
        " 5 Tensor destination; 6 uint32 version;",
    "Merge: 1 uint64 state; 2 StatePart part; 3 int64 first_word; 4 Tensor words;"
        " 5 int64 index_shift; 6 uint32 version;",
    "Finish: 1 uint64 state; 2 Operation[] operations;",
    "Cancel: 1 uint64 id;",
    "Inquire: 1 uint64 id;",
    "Progress: 1 uint64 done_bytes; 2 uint64 total_bytes;",
    "Export: 1 Tensor tensor;",
    "Mapping: 1 uint64 bytes; 2 Tensor tensor; 3 bytes uuid;",
    "Put: 1 string name; 2 Tensor tensor; 3 uint64 ttl_ms; 4 bool shared;",
    "Key: 1 string name; 2 |uint32 user;",
    "Lookup: 1 Key key;",
    "List: 1 Key after;",
    "Remove: 1 string name;",
    "Entry: 1 string name; 2 uint32 user; 3 Tensor tensor; 4 string device; 5 uint64 bytes;"
        " 6 bool shared; 7 bool writable; 8 bool exportable; 9 uint64 age_ms; 10 uint64 ttl_ms;",
    "Status:",
    "Report: 1 string release; 2 uint32 pid; 3 uint64 uptime_ms; 4 uint32 connections;"
        " 5 uint64 requests; 6 DeviceReport[] devices; 7 fixed64 instance; 8 bool all_users;"
        " 9 Resource[] resources; 10 UserReport[] users; 11 uint64 users_omitted;"
        " 12 JobReport[] queue; 13 uint64 queue_omitted; 14 uint64[] refusals;"
        " 15 uint64[] time_bounds_ns;",
    "DeviceReport: 1 string name; 2 string description; 3 uint64 total_bytes; 4 uint64 used_bytes;"
        " 5 uint64 buffers; 6 uint64 jobs; 7 uint64 jobs_ended; 8 uint64 jobs_failed;"
        " 9 uint64 job_bytes; 10 uint64 job_time_ns; 11 uint64[] jobs_within; 12 bytes uuid;",
    "Resource: 1 string name; 2 string device; 3 bool in_bytes;",
    "UserReport: 1 uint32 user; 2 uint64[] used; 3 uint64[] limits; 4 uint64 requests;"
        " 5 uint64 refusals; 6 uint64 jobs_ended; 7 uint64 job_bytes;",
    "JobReport: 1 uint32 user; 2 uint32 pid; 3 string action; 4 string device; 5 bool running;"
        " 6 uint64 done_bytes; 7 uint64 total_bytes; 8 uint64 age_ns; 9 bool stalled;",
    "Watch: 1 Cursor after;",
    "Cursor: 1 fixed64 instance; 2 uint64 sequence;",
    "Events: 1 Event[] events; 2 Cursor cursor; 3 uint64 missed;",
    "Event: 1 int64 time_us; 2 string kind; 3 string action; 4 |uint32 user; 5 uint32 pid;"
        " 6 string device; 7 uint64 bytes; 8 uint64 duration_ns; 9 uint32 status;"
        " 10 string message;",
    "Stop:",
};
// clang-format on

static const char *type_name(const ProtobufCFieldDescriptor *field)
{
    static const char *const names[] = {
        [PROTOBUF_C_TYPE_INT64] = "int64",     [PROTOBUF_C_TYPE_SINT64] = "sint64",
        [PROTOBUF_C_TYPE_UINT32] = "uint32",   [PROTOBUF_C_TYPE_UINT64] = "uint64",
        [PROTOBUF_C_TYPE_FIXED64] = "fixed64", [PROTOBUF_C_TYPE_DOUBLE] = "double",
        [PROTOBUF_C_TYPE_BOOL] = "bool",       [PROTOBUF_C_TYPE_STRING] = "string",
        [PROTOBUF_C_TYPE_BYTES] = "bytes"};
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return ((const ProtobufCMessageDescriptor *)field->descriptor)->short_name;
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        return ((const ProtobufCEnumDescriptor *)field->descriptor)->short_name;
    return names[field->type] ? names[field->type] : "?";
}

// Marks each entry that this message, or one within it, still begins with.
static void messages_find(bool *found, const ProtobufCMessageDescriptor *message)
{
    char text[4096];
    char *end = text + sprintf(text, "%s:", message->short_name);
    for (unsigned i = 0; i < message->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->fields[i];
        end += sprintf(end, " %u %s%s%s %s;", field->id,
                       field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? "|" : "", type_name(field),
                       field->label == PROTOBUF_C_LABEL_REPEATED ? "[]" : "", field->name);
        if (field->type == PROTOBUF_C_TYPE_MESSAGE)
            messages_find(found, field->descriptor);
    }
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++)
        found[i] |= strncmp(text, messages[i], strlen(messages[i])) == 0;
}

Test(released, messages_stay)
{
    bool found[sizeof messages / sizeof *messages] = {0};
    messages_find(found, &axfold__request__descriptor);
    messages_find(found, &axfold__reply__descriptor);
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++)
        cr_expect(found[i], "no longer so: %s", messages[i]);
    IS(AXFOLD__NAN_POLICY__NAN_POLICY_PROPAGATE, 0)
    IS(AXFOLD__NAN_POLICY__NAN_POLICY_OMIT, 1)
    IS(AXFOLD__STATE_PART__STATE_PART_ACCUMULATORS, 0)
    IS(AXFOLD__STATE_PART__STATE_PART_HISTOGRAM, 1)
    IS(AXFOLD__STATE_PART__STATE_PART_QUANTILES, 2)
    IS(AXFOLD__STATE_PART__STATE_PART_TOP, 3)
}

Test(released, statuses_have_the_names_of_their_constants)
{
    static const char *const names[] = {"ok",          "invalid",    "not_found",    "no_memory",
                                        "limit",       "permission", "io",           "unsupported",
                                        "protocol",    "no_daemon",  "disconnected", "no_device",
                                        "device_lost", "timeout",    "cancelled",    "internal"};
    for (axf_status status = AXF_OK; status <= AXF_ERROR_INTERNAL; status++)
        cr_expect_str_eq(axf_status_name(status), names[status]);
    cr_expect_str_eq(axf_status_name(AXF_ERROR_FORKED), "forked");
    cr_expect_str_eq(axf_status_name(AXF_ERROR_STALE), "stale");
}

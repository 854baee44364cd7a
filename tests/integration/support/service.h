// A daemon of the test's own, and a client of it.
#pragma once

#include "tests/support/harness.h"
#include "tests/support/request.h"
#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
#include <string.h>

struct service {
    const char *device; // "cpu", "cuda" or "opencl"
    pid_t daemon;
    axf_client *client;
};

extern struct service service;

void service_open(const char *device);
void service_open_with(const struct daemon_options *options);
// Fails the test unless the daemon still serves, and then ends cleanly.
void service_close(void);
// Replaces the daemon and the client. The new daemon takes one more argument.
void service_restart(const char *option);
// The same with a configuration, such as "[limits]\nconnections = 2\n".
void service_configure(const char *config);
// Replaces the client.
void service_reconnect(const axf_connect_options *options);

// Makes service.client that of one of two other users, or with 0 root's again. The test is skipped
// unless it runs as root.
enum {
    USER_FIRST = 61001,
    USER_SECOND = 61002,
};
void user_become(uid_t user);

#define SERVICE_TEST_ON(device, name, body)                                         \
    Test(device, name, .init = sandbox_open, .fini = sandbox_close, .timeout = 600) \
    {                                                                               \
        service_open(#device);                                                      \
        body();                                                                     \
        service_close();                                                            \
    }

// Only the daemon has OpenCL.
#ifdef ENGINE_IS_EMBEDDED
#define OPENCL_TEST_OF(name, body)
#else
#define OPENCL_TEST_OF(name, body) SERVICE_TEST_ON(opencl, name, body)
#endif

// Defines cpu/name, whose body follows.
#define CPU_TEST(name)                      \
    static void name##_body(void);          \
    SERVICE_TEST_ON(cpu, name, name##_body) \
    static void name##_body(void)

// The same, and cuda/name and opencl/name.
#define SERVICE_TEST(name)                   \
    static void name##_body(void);           \
    SERVICE_TEST_ON(cpu, name, name##_body)  \
    OPENCL_TEST_OF(name, name##_body)        \
    SERVICE_TEST_ON(cuda, name, name##_body) \
    static void name##_body(void)

// Defines cuda/name alone.
#define CUDA_TEST(name)                      \
    static void name##_body(void);           \
    SERVICE_TEST_ON(cuda, name, name##_body) \
    static void name##_body(void)

// These two take a call on service.client.
#define MUST(call) service_must(call, __FILE__, __LINE__)
#define REFUSED(call, status, cause) service_refused(call, status, cause, __FILE__, __LINE__)

void service_must(axf_status status, const char *file, int line);
void service_refused(axf_status status, axf_status expected, const char *cause, const char *file,
                     int line);

// With a NULL device, in shared memory.
axf_tensor *tensor_make(const char *device, axf_dtype dtype, int rank, const int64_t *shape);
// An element, counted in C order, of the result of the operation at `index`.
long double result_element(const axf_result *result, size_t index, int64_t place);
// The sum of all elements, on service.device.
long double tensor_sum(axf_tensor *tensor);
// The status of that sum.
axf_status sum_try(axf_tensor *tensor);

// Of i32 that all equal `value`, on service.device.
axf_tensor *tensor_filled(int64_t count, int32_t value);

// A sum that was sent and not waited for.
struct pending {
    axf_result *result;
    axf_request *request;
};

struct pending sum_start(axf_tensor *tensor);
void pending_release(struct pending pending);
// Waits for it to succeed, and releases it.
long double sum_finish(struct pending pending);

// 64 TiB in a sparse file. No test outlasts its sum, so that sum holds back the client's later
// requests for exactly as long as the test wants.
axf_tensor *endless_make(void);
struct pending endless_start(void);
// Waits until the daemon has done more than `bytes` of it, and returns how much.
uint64_t progress_await(struct pending pending, uint64_t bytes);
// Cancels it, fails the test unless it ends as cancelled, and releases it.
void endless_cancel(struct pending pending);

int daemon_buffer_count(void);
// Waiting or running, over all devices.
int daemon_job_count(void);
// Of the daemon's open descriptors, of its threads, and of its mappings of shared memory.
int daemon_descriptor_count(void);
int daemon_thread_count(void);
int daemon_mapping_count(void);
// Waits until `count` gives at most `limit`: the daemon lets go of things in the background.
void count_await(int (*count)(void), int limit, const char *what);

// A daemon of the test's own, and a client of it.
#pragma once

#include "tests/support/harness.h"
#include "tests/support/request.h"
#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
#include <string.h>

struct service {
    const char *device; // "cpu" or "cuda"
    pid_t daemon;
    axf_client *client;
};

extern struct service service;

void service_open(const char *device);
// Fails the test unless the daemon still serves, and then ends cleanly.
void service_close(void);

#define SERVICE_TEST_ON(device, name, body)                                         \
    Test(device, name, .init = sandbox_open, .fini = sandbox_close, .timeout = 600) \
    {                                                                               \
        service_open(#device);                                                      \
        body();                                                                     \
        service_close();                                                            \
    }

// Defines cpu/name, whose body follows.
#define CPU_TEST(name)                      \
    static void name##_body(void);          \
    SERVICE_TEST_ON(cpu, name, name##_body) \
    static void name##_body(void)

// The same, and cuda/name.
#define SERVICE_TEST(name)                   \
    static void name##_body(void);           \
    SERVICE_TEST_ON(cpu, name, name##_body)  \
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
// The sum of all elements, on service.device.
long double tensor_sum(axf_tensor *tensor);

// Of the daemon's open descriptors, and of its mappings of shared memory.
int daemon_descriptor_count(void);
int daemon_mapping_count(void);
// Waits until `count` gives at most `limit`: the daemon lets go of things in the background.
void count_await(int (*count)(void), int limit, const char *what);

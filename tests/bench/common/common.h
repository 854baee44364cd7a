// What the benchmarks and the soak share. Whatever fails here ends the program with status 2.
#pragma once

#include "client/include/axfold.h"
#include "tests/bench/floor.h"

#include <stdbool.h>
#include <sys/types.h>

#define KIB (INT64_C(1) << 10)
#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)

enum {
    SMALL_COUNT = 1024, // f32 in a small request
};

// ---- daemon.c

// A daemon of the benchmark's own, and a client of it.
struct daemon {
    pid_t pid;
    char folder[32], socket[48];
    axf_client *client;
    bool has_gpu;
};

// `device` is the value of axfoldd's --device.
void daemon_open(struct daemon *daemon, const char *device);
// The same with another build of the daemon.
void daemon_open_program(struct daemon *daemon, const char *program, const char *device);
void daemon_close(struct daemon *daemon);
axf_client *daemon_connect(const struct daemon *daemon);
// A field of /proc/PID/status, such as "VmRSS:", or NaN if this kernel lacks it.
double daemon_mebibytes(const struct daemon *daemon, const char *field);
// As fork, but the child dies with this process.
pid_t child_fork(void);
void child_join(pid_t child, const char *name);

// Exits with the client's message unless `status` is AXF_OK.
void must(axf_client *client, axf_status status);
// f32 of one axis; with a NULL device, in shared memory.
axf_tensor *vector_create(axf_client *client, int64_t bytes, const char *device);
axf_tensor *vector_from_file(axf_client *client, int64_t bytes, int file);
axf_tensor *vector_from_memory(axf_client *client, int64_t bytes, const float *values);

struct timing {
    double seconds; // from submitting to holding the value
    char device[16];
};

// Reduces a vector of the sample's values, and checks the result against `expected`.
struct timing reduce_time(axf_client *client, axf_tensor *input, axf_op op, const char *device,
                          double expected);

// ---- sample.c: values whose sum and logsumexp are known for any length

enum {
    SAMPLE_PERIOD = 251
};

void sample_fill(float *values, int64_t bytes);
// An unlinked file in $TMPDIR.
int sample_file(int64_t bytes);
double sample_expect(axf_op op, int64_t bytes);

// ---- rows.c

void rows_start(void);
// A baseline that is NaN could not be measured. `name` is a format for the arguments that follow.
__attribute__((format(printf, 5, 6))) void row_print(double figure, double baseline,
                                                     const char *unit, const char *note,
                                                     const char *name, ...);
// Such as "4KiB". Valid until the next call.
const char *size_text(int64_t bytes);
// Sorts the values.
double median(double *values, int count);
// Reports a value that is further from `expected` than f32's rounding allows.
void value_check(const char *what, double value, double expected);
void wrong_report(const char *what);
bool wrong_seen(void);

// ---- options.c

// The value of an option such as "--seed".
int64_t integer_parse(const char *option, const char *text, int64_t lowest, int64_t highest);
// The value of --shrink, a power of two.
int64_t shrink_parse(const char *text, int64_t highest);

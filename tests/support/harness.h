// Runs numbered trials in several ways, checks every output against the reference, and goes on
// after a failure. Each failure, and a crash too, prints the command that replays that trial alone.
//
//   AXFOLD_TEST_SEED     the seed of all drawn data (1)
//   AXFOLD_TEST_CASE     the one trial to run
//   AXFOLD_TEST_SCALE    below 1, the share of the trials to run; above 1, a factor on drawn ones
//   AXFOLD_REQUIRE_CUDA  1 makes a missing GPU a failure rather than a skip; AXFOLD_REQUIRE_OPENCL
//   likewise AXFOLD_TEST_OPENCL   the share of the tests that run on OpenCL too, whose kernels take
//   long to build (0)
#pragma once

#include "tests/support/query.h"

enum {
    HARNESS_MAX_RUNNERS = 12
};

struct outcome {
    void *results[OP_END];
    void *memory; // holds the results; freed by the harness
    bool overflowed;
    char error[256]; // empty unless the run failed
};

// One way to run a trial.
struct runner {
    char name[48];
    void (*run)(struct outcome *outcome, const struct runner *runner, const struct trial *trial);
    void *context;
    bool repeats; // must give the same bits as the runner before it
};

struct harness {
    struct runner runners[HARNESS_MAX_RUNNERS];
    int runner_count;
    bool native;          // the runners take native views only
    struct random random; // the current trial's own
    double scale;
    uint64_t seed;
    int64_t number, only, runs, failures;
};

// Values that one operation is known to give, repeated over the outputs.
struct known {
    enum op op;
    int64_t count;
    const long double *values;
};

#define KNOWN(op, ...)                                                               \
    (&(struct known){op, sizeof((long double[]){__VA_ARGS__}) / sizeof(long double), \
                     (long double[]){__VA_ARGS__}})

void harness_start(struct harness *harness);
struct runner *harness_add(struct harness *harness, const struct runner *runner);
// Fails the test if any trial failed.
void harness_finish(struct harness *harness);

// Moves on to the next trial, and says whether to run it.
bool harness_next(struct harness *harness);

void harness_check(struct harness *harness, const struct trial *trial);
// The same for one operation whose values are known: the reference must find them too.
void harness_check_known(struct harness *harness, const struct trial *trial,
                         const struct known *known);
// Draws and checks `count` trials, from one element up to `elements`.
void harness_check_drawn(struct harness *harness, enum dtype dtype, int count, int64_t elements);

// Runs a query in up to HARNESS_MAX_RUNNERS ways, and returns how many.
typedef int query_runner(struct attempt *attempts, const struct query *query,
                         struct random *random);
// Takes the place of harness_check and of the runners.
void harness_check_query(struct harness *harness, const struct query *given, query_runner *run);

// Skips the test, or fails it where that kind of device is required.
void device_missing(const char *device, const char *reason);
// Lets this process and its children find OpenCL's drivers, and keep their kernels in the build's
// folder.
void opencl_prepare(void);
// The same, but first skips the test unless it is in the share that is to run on OpenCL.
void opencl_admit(void);

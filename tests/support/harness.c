#include "tests/support/harness.h"

#include "tests/support/element.h"
#include "tests/support/memory.h"
#include "tests/support/reference.h"

#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    PRINTED_FAILURES = 24,
    QUERY_FAILURES = 6, // end the test
};

// Criterion's runner loses a timer of its own when a test starts beside one with a longer timeout.
// Each test is a new process, where this hook does not run, so tests are still checked for leaks.
static bool is_runner;

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    is_runner = true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): LeakSanitizer's own name
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);

int __lsan_is_turned_off(void)
{
    return is_runner;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// The trial that is running and how to replay it, kept where a signal handler can reach it.
static char current[4096];
static struct sigaction earlier_actions[NSIG];

static void crash_report(int signal_number)
{
    static const char title[] = "CRASH in ";
    if (write(STDERR_FILENO, title, sizeof title - 1) > 0)
        (void)!write(STDERR_FILENO, current, strlen(current));
    // The fault happens again on return, and meets a sanitizer's handler or the default.
    sigaction(signal_number, &earlier_actions[signal_number], NULL);
}

static double setting_read(const char *name, double fallback)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    double value = strtod(text, &end);
    cr_assert(*end == '\0' && value >= 0 && value <= 0x1p53, "%s=%s is not usable", name, text);
    return value;
}

void harness_start(struct harness *harness)
{
    *harness = (struct harness){
        .seed = (uint64_t)setting_read("AXFOLD_TEST_SEED", 1),
        .only = (int64_t)setting_read("AXFOLD_TEST_CASE", 0),
        .scale = setting_read("AXFOLD_TEST_SCALE", 1),
    };
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    static bool installed;
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes && !installed; i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = crash_report},
                  &earlier_actions[crashes[i]]);
    installed = true;
}

struct runner *harness_add(struct harness *harness, const struct runner *runner)
{
    cr_assert_lt(harness->runner_count, HARNESS_MAX_RUNNERS);
    harness->runners[harness->runner_count] = *runner;
    return &harness->runners[harness->runner_count++];
}

void harness_finish(struct harness *harness)
{
    if (harness->runs == 0)
        cr_skip_test("no trial was chosen");
    cr_assert_eq(harness->failures, 0, "%" PRId64 " of %" PRId64 " trials failed",
                 harness->failures, harness->runs);
}

static uint64_t test_stream(uint64_t number)
{
    for (const char *letter = criterion_current_test->name; *letter; letter++)
        number = number * 1000003 + (unsigned char)*letter;
    return number;
}

bool harness_next(struct harness *harness)
{
    harness->random = random_start(harness->seed, test_stream((uint64_t)++harness->number));
    bool chosen = random_chance(&harness->random, harness->scale) || harness->number == 1;
    return harness->only ? harness->number == harness->only : chosen;
}

// Criterion gives each test's process another name.
static const char *program_name(void)
{
    static char path[PATH_MAX];
    if (!*path)
        cr_assert_gt(readlink("/proc/self/exe", path, sizeof path - 1), 0);
    return basename(path);
}

static FILE *current_open(void)
{
    FILE *stream = fmemopen(current, sizeof current - 1, "w");
    cr_assert_not_null(stream);
    return stream;
}

static void current_close(FILE *stream, const struct harness *harness)
{
    fputs("\n  ", stream);
    if (harness->scale > 1)
        fprintf(stream, "AXFOLD_TEST_SCALE=%g ", harness->scale);
    fprintf(stream, "AXFOLD_TEST_SEED=%" PRIu64 " AXFOLD_TEST_CASE=%" PRId64 " %s --filter %s/%s\n",
            harness->seed, harness->number, program_name(), criterion_current_test->category,
            criterion_current_test->name);
    fclose(stream);
}

static bool known_apply(struct expectation *expected, const struct known *known, int64_t output)
{
    long double value = known->values[output % known->count];
    if ((known->op == OP_SUM || known->op == OP_MEAN) && dtype_kind(expected->dtype) == KIND_FLOAT)
        value = expected->dtype == DTYPE_F32 ? (float)value : (double)value;
    if (isnan(value))
        return isnan(expected->value);
    if (value == 0 && expected->signed_zero && !signbit(value) != !signbit(expected->value))
        return false;
    return value == expected->value || fabsl(value - expected->value) <= 0x1p-60L * fabsl(value);
}

static void output_check(struct outcome *outcome, const struct expectation *expected, enum op op,
                         int64_t output)
{
    const char *address = (const char *)outcome->results[op] + output * dtype_size(expected->dtype);
    uint64_t bits = element_read(address, expected->dtype, false);
    if (!expectation_met(expected, bits))
        snprintf(outcome->error, sizeof outcome->error,
                 "%s[%" PRId64 "] is %.20Lg (0x%" PRIx64 "), not %.20Lg within %.2Lg", op_name(op),
                 output, element_decode(expected->dtype, bits), bits, expected->value,
                 expected->tolerance);
}

// Gives each outcome that has no error yet the first wrong output as its error.
static void outcomes_check(struct outcome *outcomes, int count, const struct trial *trial,
                           const struct known *known)
{
    const struct view *view = &trial->view;
    int64_t outputs = trial_outputs(trial), length = trial_length(trial);
    long double *values = memory_take(length, sizeof *values);
    struct slice slice = {view->dtype,
                          length,
                          values,
                          NULL,
                          trial->options.omit_nan,
                          trial->options.ddof,
                          trial->options.limit.real};
    struct walk kept = walk_start(trial, false), reduced = walk_start(trial, true);

    for (int64_t output = 0; output < outputs; output++, walk_step(&kept)) {
        for (int64_t index = 0; index < length; index++, walk_step(&reduced)) {
            const void *address = trial->data + (view->offset + kept.offset + reduced.offset);
            values[index] =
                element_decode(view->dtype, element_read(address, view->dtype, view->swapped));
        }
        OPS_EACH (op, trial->options.ops) {
            struct expectation expected = reference_expect(op, &slice);
            if (known && !known_apply(&expected, known, output))
                cr_expect_fail("the reference gives %.20Lg for %s", expected.value, current);
            for (struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++)
                if (!*outcome->error)
                    output_check(outcome, &expected, op, output);
        }
    }
    free(values);
}

static void repeat_check(struct outcome *outcome, const struct outcome *earlier,
                         const struct trial *trial)
{
    OPS_EACH (op, *outcome->error || *earlier->error ? 0 : trial->options.ops) {
        size_t bytes = (size_t)trial_result_bytes(trial, op);
        if (bytes && memcmp(outcome->results[op], earlier->results[op], bytes) != 0)
            snprintf(outcome->error, sizeof outcome->error, "the bits of %s did not repeat",
                     op_name(op));
    }
}

static void failure_print(const struct harness *harness, const struct outcome *outcomes, int first)
{
    // One write, so that tests running side by side do not mix their lines.
    char others[512] = "";
    size_t used = 0;
    for (int i = first + 1; i < harness->runner_count && used < sizeof others; i++)
        if (*outcomes[i].error)
            used += (size_t)snprintf(others + used, sizeof others - used, " %s",
                                     harness->runners[i].name);
    fprintf(stderr, "FAIL %s%s: %s\n  %s", harness->runners[first].name, others,
            outcomes[first].error, current);
}

static void trial_run(struct harness *harness, const struct trial *trial, const struct known *known,
                      bool overflows)
{
    struct outcome outcomes[HARNESS_MAX_RUNNERS] = {0};
    int count = harness->runner_count;
    cr_assert_gt(count, 0);

    FILE *stream = current_open();
    trial_print(stream, trial);
    current_close(stream, harness);
    for (int i = 0; i < count; i++)
        harness->runners[i].run(&outcomes[i], &harness->runners[i], trial);
    for (struct outcome *outcome = outcomes; outcome < outcomes + count; outcome++)
        if (!*outcome->error && outcome->overflowed != overflows)
            snprintf(outcome->error, sizeof outcome->error, "it %s",
                     overflows ? "missed an overflow" : "overflowed");
    if (!overflows)
        outcomes_check(outcomes, count, trial, known);
    for (int i = 1; i < count && !overflows; i++)
        if (harness->runners[i].repeats)
            repeat_check(&outcomes[i], &outcomes[i - 1], trial);

    int first = 0;
    while (first < count && !*outcomes[first].error)
        first++;
    harness->runs++;
    if (first < count && harness->failures++ < PRINTED_FAILURES)
        failure_print(harness, outcomes, first);
    for (int i = 0; i < count; i++)
        free(outcomes[i].memory);
}

// An operation that overflows must fail, and so is run by itself.
static void trial_check(struct harness *harness, const struct trial *trial,
                        const struct known *known)
{
    struct query query = {.input = *trial};
    OPS_EACH (op, trial->options.ops)
        query_add(&query, op, 0);
    const uint64_t overflowing = query_overflowing_ops(&query);
    struct trial part = *trial;
    OPS_EACH (op, overflowing) {
        part.options.ops = OP_BIT(op);
        trial_run(harness, &part, NULL, true);
    }
    part.options.ops = trial->options.ops & ~overflowing;
    if (part.options.ops)
        trial_run(harness, &part, known, false);
}

void harness_check(struct harness *harness, const struct trial *trial)
{
    trial_check(harness, trial, NULL);
}

void harness_check_known(struct harness *harness, const struct trial *trial,
                         const struct known *known)
{
    struct trial single = *trial;
    single.options.ops = OP_BIT(known->op);
    if (harness_next(harness))
        trial_check(harness, &single, known);
}

void harness_check_drawn(struct harness *harness, enum dtype dtype, int count, int64_t elements)
{
    int64_t total = (int64_t)(count * fmax(1, harness->scale));
    for (int64_t i = 0; i < total || harness->number < harness->only; i++) {
        if (!harness_next(harness))
            continue;
        // Most trials are small, since they find the most for their time.
        double size = random_unit(&harness->random);
        int64_t high = size < 0.55 ? elements / 2048 : size < 0.9 ? elements / 32 : elements;
        int64_t drawn = random_magnitude(&harness->random, size < 0.55 ? 1 : high / 48, high);
        struct trial trial = trial_draw(&harness->random, dtype, drawn, harness->native);
        harness_check(harness, &trial);
        trial_destroy(&trial);
    }
}

void harness_check_query(struct harness *harness, const struct query *given, query_runner *run)
{
    struct query fitting = *given, *const query = &fitting;
    query_avoid_overflow(query);
    struct attempt attempts[HARNESS_MAX_RUNNERS] = {0};
    FILE *stream = current_open();
    query_print(stream, query);
    current_close(stream, harness);
    int count = run(attempts, query, &harness->random);
    cr_assert_gt(count, 0);
    query_check(attempts, count, query);

    char report[sizeof attempts] = "";
    int used = 0;
    for (struct attempt *attempt = attempts; attempt < attempts + count; attempt++) {
        if (*attempt->error)
            used += snprintf(report + used, sizeof report - (size_t)used, "FAIL %s: %s\n",
                             attempt->name, attempt->error);
        attempt_destroy(attempt);
    }
    harness->runs++;
    if (used)
        fprintf(stderr, "%s  %s", report, current);
    if (used && ++harness->failures == QUERY_FAILURES)
        harness_finish(harness);
}

void device_missing(const char *device, const char *reason)
{
    const bool cuda = strncmp(device, "opencl", strlen("opencl")) != 0;
    if (setting_read(cuda ? "AXFOLD_REQUIRE_CUDA" : "AXFOLD_REQUIRE_OPENCL", 0) != 0)
        cr_assert_fail("%s is required, but %s", device, reason);
    cr_skip_test("%s", reason);
}

void opencl_prepare(void)
{
    char path[PATH_MAX] = "", cache[PATH_MAX + 16];
    cr_assert_gt(readlink("/proc/self/exe", path, sizeof path - 1), 0);
    snprintf(cache, sizeof cache, "%.*s/../cache", (int)(basename(path) - 1 - path), path);
    setenv("XDG_CACHE_HOME", cache, 1);
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1); // or PoCL builds each kernel twice
    unsetenv("OCL_ICD_VENDORS");
}

void opencl_admit(void)
{
    struct random random =
        random_start((uint64_t)setting_read("AXFOLD_TEST_SEED", 1), test_stream(0));
    if (!random_chance(&random, setting_read("AXFOLD_TEST_OPENCL", 0)))
        cr_skip_test("it is not in the share of AXFOLD_TEST_OPENCL");
    opencl_prepare();
}

// Small runs of axfold-soak, whose exit status holds its checks.
#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(soak, .init = sandbox_open, .fini = sandbox_close, .timeout = 300);

// Over the mock GPU, so that both kinds of device are at work on any machine. These runs are too
// short for the heap to reach its size, so host memory is not judged.
Test(soak, a_crowd_with_kills_gets_right_results_and_leaves_nothing)
{
    struct finished run = program_run(ARGUMENTS("axfold-soak", "crowd", "--daemon=axfoldd-faulty",
                                                "--clients=6", "--requests=8000", "--any-memory"));
    cr_assert_eq(run.status, 0, "%s%s", run.output, run.errors);
    cr_assert(strstr(run.output, " clients killed") && !strstr(run.output, " 0 clients killed"),
              "%s", run.output);
}

Test(soak, small_sums_beside_large_ones_are_right)
{
    struct finished run = program_run(
        ARGUMENTS("axfold-soak", "fairness", "--daemon=axfoldd-faulty", "--shrink=512"));
    cr_assert_eq(run.status, 0, "%s%s", run.output, run.errors);
    cr_assert(strstr(run.output, "the worst 99th percentile"), "%s", run.output);
}

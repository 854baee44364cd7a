// The benchmarks: the tables that they read, and the rows that they print. No time is judged.
#include "tests/integration/support/service.h"

#include <stdio.h>
#include <string.h>

TestSuite(bench, .init = sandbox_open, .fini = sandbox_close, .timeout = 120);

static struct finished table_run(const char *table)
{
    file_write("cases.tsv", table, strlen(table));
    return program_run(ARGUMENTS("axfold-bench", "--cases=cases.tsv", "--match=none"));
}

Test(bench, refuses_operations_that_it_cannot_check)
{
    static const char *const names[] = {"quantile", "histogram", "first_beyond", "dot"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char table[64], cause[64];
        snprintf(table, sizeof table, "case\tsum,%s\tf32\t1000\tall\n", names[i]);
        snprintf(cause, sizeof cause, "cases.tsv:1: %s needs more", names[i]);
        struct finished run = table_run(table);
        cr_expect(run.status == 2 && strstr(run.errors, cause), "%s", run.errors);
    }
}

Test(bench, reads_the_tables_that_it_draws)
{
    struct finished run = program_run(ARGUMENTS("axfold-bench", "--random=500"));
    cr_assert(run.status == 0 && strstr(run.output, "random-1-499\t"), "%s", run.errors);
    run = table_run(run.output);
    cr_expect(strstr(run.errors, "no case matches 'none'"), "%s", run.errors);
}

SERVICE_TEST(the_benchmark_times_and_checks_drawn_cases)
{
    struct finished run =
        program_run(ARGUMENTS("axfold-bench", "--random", "6", "--min-bytes", "9000000"));
    cr_assert_eq(run.status, 0, "%s", run.errors);
    file_write("cases.tsv", run.output, strlen(run.output));

    run = program_run(ARGUMENTS("axfold-bench", "--cases", "cases.tsv", "--device", service.device,
                                "--match", "*-[0-4]"));
    cr_expect(run.status == 0 && strstr(run.errors, "5 cases, 0 wrong"), "%s", run.errors);
    cr_expect(strstr(run.output, "\nrandom-1-4\t"), "%s", run.output);

    static const char bad[] = "fine\tsum\tf32\t4\tall\nbad\tsum\tf32\t4\t1\n";
    file_write("cases.tsv", bad, strlen(bad));
    run = program_run(ARGUMENTS("axfold-bench", "--cases", "cases.tsv"));
    cr_expect(run.status == 2 && strstr(run.errors, "cases.tsv:2: "), "%s", run.errors);
}

CPU_TEST(the_benchmark_of_paths_prints_checked_rows)
{
    struct finished run = program_run(
        ARGUMENTS("axfold-bench-paths", "--shrink", "1024", "cpu-latency", "auto", "memory"));
    cr_expect_eq(run.status, 0, "%s", run.errors);
    cr_expect(strstr(run.output, "\ncpu-latency\t") && strstr(run.output, "\nauto-sum-4MiB\t") &&
                  strstr(run.output, "\nmemory-cpu-40MiB\t"),
              "%s", run.output);
    run = program_run(ARGUMENTS("axfold-bench-paths", "nothing"));
    cr_expect(run.status == 2 && strstr(run.errors, "'nothing'"), "%s", run.errors);
}

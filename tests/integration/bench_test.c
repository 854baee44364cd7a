// The benchmark's tables. Nothing here is timed.
#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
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

// Numbers under a locale with a decimal comma. The test compiles its own, since few machines have
// one installed.
#include "client/common/number.h"
#include "tests/integration/cli_support.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TestSuite(cli_locale, .init = cli_open, .fini = sandbox_close, .timeout = 120);

// For this process and the programs that it starts.
static void comma_adopt(void)
{
    static const char characters[] = "<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n"
                                     "<U0000>..<U007F> /x00\nEND CHARMAP\n";
    static const char source[] = "LC_NUMERIC\ndecimal_point \"<U002C>\"\n"
                                 "thousands_sep \"<U002E>\"\ngrouping 3\nEND LC_NUMERIC\n";
    file_write("characters", characters, strlen(characters));
    file_write("source", source, strlen(source));
    // It warns of the other categories, so its status tells nothing.
    struct finished run = program_run(
        ARGUMENTS("localedef", "-c", "-f", "./characters", "-i", "./source", "./comma"));
    unsetenv("LC_ALL");
    unsetenv("LANG");
    setenv("LOCPATH", sandbox_folder(), 1);
    setenv("LC_NUMERIC", "comma", 1);
    cr_assert_not_null(setlocale(LC_NUMERIC, ""), "%s", run.errors);
    cr_assert_str_eq(localeconv()->decimal_point, ",");
}

Test(cli_locale, the_command_keeps_its_points)
{
    comma_adopt();
    EXPECT_OUTPUT("3.5\n", "reduce", "mean", "x.npy");
    EXPECT_OUTPUT("5\n", "reduce", "var", "x.npy", "--ddof", "2.5", "--timeout", "99.5");
    SHELL_OUTPUT("1234.75\n", "printf '1234.5\\n0.25\\n' | axfold reduce sum -");
    SHELL_OUTPUT("1\n", "axfold describe x.npy | grep -c ' 3[.]5  *1[.]7078 '");
    SHELL_OUTPUT("1\n", "axfold reduce mean x.npy --json | grep -cF '[3.5]'");
    SHELL_OUTPUT("1\n", "axfold check x.npy --max-abs 5.5 | grep -cF '1 beyond 5.5;'");
    SHELL_OUTPUT("3.5\n", "axfold reduce mean x.npy -o o.csv && cat o.csv");
}

Test(cli_locale, numbers_are_read_and_written_alike_in_a_process_that_adopts_it)
{
    comma_adopt();
    static const char *const texts[] = {"0.5", "1234.25", "0.30000000000000004",
                                        "1.7976931348623157e+308", "2.2250738585072014e-308"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        double value;
        char text[NUMBER_BYTES];
        cr_assert_eq(number_parse(&value, AXF_F64, texts[i], strchr(texts[i], '\0'), '.'),
                     NUMBER_STORED);
        number_format(text, AXF_F64, &value, 0);
        cr_expect_str_eq(text, texts[i]);
    }
}

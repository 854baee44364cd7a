// --match, --exclude, --floats and --rank, and the integers that a model keeps beside its weights.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/service.h"

#include <stdlib.h>

static void model_write(void)
{
    CHECKPOINT("m.safetensors", {"bn.steps", "I64", "", ELEMENTS(int64_t, 1000000)},
               {"bn.weight", "F32", "2", ELEMENTS(float, 1, 2)},
               {"fc.weight", "BF16", "1,2", ELEMENTS(uint16_t, 0x4000, 0x4080)}, // 2 and 4
               {"fc.bias", "F16", "1", ELEMENTS(uint16_t, 0x3c00)});             // 1
}

static void model_open(void)
{
    cli_open();
    model_write();
}

TestSuite(cli_selection, .init = model_open, .fini = sandbox_close, .timeout = 120);

#define NAMES_EXPECT(names, options) \
    SHELL_OUTPUT(names "\n",         \
                 "axfold reduce sum m.safetensors --json " options " | cut -d '\"' -f 8 | xargs")

Test(cli_selection, options_combine_and_repeat)
{
    NAMES_EXPECT("bn.steps fc.bias", "--match '*steps' --match '*bias'");
    NAMES_EXPECT("fc.weight", "--exclude 'bn.*' --exclude '*bias'");
    NAMES_EXPECT("bn.weight", "--match '*.weight' --exclude 'fc*'");
    NAMES_EXPECT("bn.weight fc.weight fc.bias", "--floats");
    NAMES_EXPECT("bn.weight fc.bias", "--rank 1");
    NAMES_EXPECT("bn.steps", "--rank 0");
    EXPECT_REFUSAL("no tensor matches --floats --rank", "check", "m.safetensors", "--floats",
                   "--rank", "0");
    EXPECT_REFUSAL("from 0 to 16", "check", "m.safetensors", "--rank", "-1");
}

Test(cli_selection, only_match_must_find_something_in_each_input)
{
    EXPECT_OUTPUT("1000000\n", "reduce", "sum", "x.npy", "m.safetensors", "--rank", "0",
                  "--concat");
    EXPECT_REFUSAL("no tensor of any input", "check", "x.npy", "m.safetensors", "--rank", "3");
    EXPECT_REFUSAL("x.npy: no tensor matches", "check", "x.npy", "m.safetensors", "--match", "fc*");
    SHELL_REFUSAL("@x: no tensor matches", "axfold put x x.npy; axfold check @x --exclude x");
}

Test(cli_selection, diff_compares_a_pair_if_either_side_is_chosen)
{
    CHECKPOINT("q.safetensors", {"bn.steps", "I64", "", ELEMENTS(int64_t, 7)},
               {"bn.weight", "I8", "2", ELEMENTS(int8_t, 1, 2)});
    EXPECT_OUTPUT("", "diff", "q.safetensors", "m.safetensors", "--floats", "--exclude", "fc.*");
    shell_expect(1, "", "fc.weight  only in m.safetensors\n",
                 "axfold diff q.safetensors m.safetensors --rank 2");
}

Test(cli_selection, counters_stay_out_of_the_limit_and_the_total)
{
    EXPECT_OUTPUT("", "check", "m.safetensors", "--max-abs", "65504");
    shell_expect_part(1, "", "fc.weight: 1 beyond 3", "axfold check m.safetensors --max-abs 3");
    shell_expect_part(1, "", "bn.steps: 1 beyond",
                      "axfold check m.safetensors --max-abs 9 --rank 0");
    SHELL_OUTPUT("total floats 5 1 4 2 1.0954 0 0 0\n",
                 "axfold describe m.safetensors | tail -n 1 | tr -s ' '");
    // An archive holds data of all kinds, such as frames of integers.
    CHECKPOINT("d.safetensors", {"frames", "U16", "2", ELEMENTS(uint16_t, 1, 5000)},
               {"steps", "I32", "1", ELEMENTS(int32_t, 5000)},
               {"t", "F32", "", ELEMENTS(float, 1)});
    shell_expect(1, "", "d.npz: frames: 1 beyond 4095; first at [1]\n",
                 "axfold cp d.safetensors d.npz; axfold check d.npz --max-abs 4095");
}

SERVICE_TEST(cli_joins_floats_of_any_dtypes)
{
    cli_prepare(service.device);
    model_write();
    EXPECT_REFUSAL("--floats takes only floats", "reduce", "sumsq", "m.safetensors", "--concat");
    SHELL_OUTPUT(
        "sumsq   26\nargmax  3\nmedian  2\n",
        "axfold reduce sumsq,argmax,median m.safetensors --concat --floats --device $DEVICE");
    npy_write("half.npy", "<f2", "1, 3", ELEMENTS(uint16_t, 0x3c00, 0x8000, 0x7c00));
    npy_write("double.npy", "<f8", "1, 3", ELEMENTS(double, 1e-300, -0.0, 1));
    SHELL_OUTPUT("1e-300\n-0\n1\n",
                 "axfold put half half.npy --device $DEVICE; "
                 "axfold reduce min @half x.npy double.npy --concat --floats --axis 0");
    SHELL_OUTPUT("inf\n3\n6\n1\n",
                 "axfold reduce max half.npy x.npy double.npy --concat --floats --axis 1");

    // More than one tile, with the greatest element in the last.
    npy_write_sparse("large.npy", 3000, 1000);
    SHELL_OUTPUT("2999999\n", "truncate -s -4 large.npy; printf '\\0\\0\\0\\100' >>large.npy; "
                              "axfold reduce argmax large.npy double.npy --concat --floats");
}

Test(cli_selection, resident_tensors_join_without_a_disk)
{
    SHELL_OUTPUT("3.5\n", "axfold put x x.npy; TMPDIR=gone axfold reduce median @x @x --concat");
}

Test(cli_selection, one_cause_is_printed_once)
{
    SHELL_OUTPUT(
        "2\naxfold: cut.safetensors: 3 more tensors fail likewise: bn.weight, fc.weight, fc.bias\n",
        "head -c -22 m.safetensors >cut.safetensors; axfold check cut.safetensors 2>errors; "
        "wc -l <errors; tail -n 1 errors");
    SHELL_OUTPUT("2\n", "axfold diff m.safetensors cut.safetensors 2>&1 | wc -l");
    SHELL_OUTPUT("1\n", "axfold reduce sum,median m.safetensors --abs 2>&1 | wc -l");
}

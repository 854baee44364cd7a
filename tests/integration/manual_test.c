// The examples in the manual. A worked job writes the files that its commands name, runs them, and
// then compares the files that they wrote with values that are worked out here.
#include "tests/integration/cli_support.h"
#include "tests/integration/manual.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(manual, .init = cli_open, .fini = sandbox_close, .timeout = 120);

static const char jobs[] = "docs/jobs.md";

Test(manual, the_commands_page)
{
    cr_assert_eq(symlink(project_path("docs"), "docs"), 0);
    manual_run("docs/cli.md", NULL);
}

Test(manual, each_job_has_a_test_here)
{
    cr_expect_eq(manual_count_sections(jobs), 4);
}

// `key` is a tensor's name in the file. Its max over no axis is its elements as they are.
static void values_expect(const char *path, const char *key, const double *values, size_t count)
{
    struct finished run =
        program_run(ARGUMENTS("axfold", "reduce", "max", path, "--match", key, "--axis", "()"));
    cr_assert_eq(run.status, 0, "%s", run.errors);
    const char *next = run.output;
    for (size_t i = 0; i < count; i++) {
        char *end;
        double found = strtod(next, &end);
        cr_expect(end != next && fabs(found - values[i]) <= 1e-12 * fabs(values[i]),
                  "%s of %s holds %.17g at %zu, not %.17g", key, path, found, i, values[i]);
        next = end;
    }
    cr_expect_str_eq(next, "\n");
}

enum {
    TENSORS = 3,
    ROWS = 4,
    COLUMNS = 8
};

static const char *const tensor_names[TENSORS] = {"embed.weight", "layers.0.weight",
                                                  "layers.1.weight"};

// Multiples of 1/64, which bf16 holds exactly.
static void weights_fill(float weights[TENSORS][ROWS][COLUMNS])
{
    for (int tensor = 0; tensor < TENSORS; tensor++)
        for (int row = 0; row < ROWS; row++)
            for (int column = 0; column < COLUMNS; column++)
                weights[tensor][row][column] =
                    (float)(((column * 7 + row * 5 + tensor * 3) % 23 - 11) * (row + tensor + 1)) /
                    64;
}

static void checkpoint_write(const char *path, float weights[TENSORS][ROWS][COLUMNS])
{
    struct {
        uint64_t header_size;
        char header[512];
        uint16_t elements[TENSORS * ROWS * COLUMNS];
    } file = {.header_size = sizeof file.header};
    int used = 0, bytes = ROWS * COLUMNS * (int)sizeof(uint16_t);
    for (int i = 0; i < TENSORS; i++)
        used += snprintf(file.header + used, sizeof file.header - (size_t)used,
                         "%c\"%s\":{\"dtype\":\"BF16\",\"shape\":[%d,%d],\"data_offsets\":[%d,%d]}",
                         i ? ',' : '{', tensor_names[i], ROWS, COLUMNS, i * bytes, (i + 1) * bytes);
    file.header[used++] = '}';
    memset(file.header + used, ' ', sizeof file.header - (size_t)used);
    for (int i = 0; i < TENSORS * ROWS * COLUMNS; i++) {
        uint32_t bits;
        memcpy(&bits, &weights[i / (ROWS * COLUMNS)][i / COLUMNS % ROWS][i % COLUMNS], sizeof bits);
        file.elements[i] = (uint16_t)(bits >> 16);
    }
    file_write(path, &file, sizeof file);
}

Test(manual, gate_a_checkpoint)
{
    float weights[TENSORS][ROWS][COLUMNS];
    weights_fill(weights);
    checkpoint_write("step-1000.safetensors", weights);
    weights[1][1][6] = 131072;
    weights[2][2][5] = weights[2][3][0] = NAN;
    checkpoint_write("step-2000.safetensors", weights);
    manual_run(jobs, "Gate a checkpoint in CI");

    SHELL_REFUSAL("cut.safetensors", "head -c 700 step-1000.safetensors > cut.safetensors;"
                                     "axfold check cut.safetensors");
}

Test(manual, per_channel_absmax)
{
    float weights[TENSORS][ROWS][COLUMNS];
    weights_fill(weights);
    checkpoint_write("model.safetensors", weights);
    manual_run(jobs, "Per-channel absmax for quantisation");

    for (int tensor = 1; tensor < TENSORS; tensor++) {
        double largest[ROWS] = {0};
        for (int row = 0; row < ROWS; row++)
            for (int column = 0; column < COLUMNS; column++)
                largest[row] = fmax(largest[row], fabsf(weights[tensor][row][column]));
        char key[64];
        snprintf(key, sizeof key, "%s/absmax", tensor_names[tensor]);
        values_expect("absmax.safetensors", key, largest, ROWS);
    }
}

Test(manual, mean_and_std_of_images)
{
    enum {
        PIXELS = 64 * 16 * 16,
        CHANNELS = 3
    };
    static uint8_t images[PIXELS][CHANNELS];
    double means[CHANNELS], deviations[CHANNELS];
    for (int channel = 0; channel < CHANNELS; channel++) {
        int64_t sum = 0, squares = 0;
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            int64_t value = (pixel * 37 + pixel / 16 * channel) % (251 - 22 * channel);
            images[pixel][channel] = (uint8_t)value;
            sum += value;
            squares += value * value;
        }
        means[channel] = (double)sum / PIXELS;
        deviations[channel] = sqrt((double)(squares * PIXELS - sum * sum)) / PIXELS;
    }
    npy_write("images.npy", "|u1", "64, 16, 16, 3", images, sizeof images);
    SHELL_OUTPUT("", "gzip -k images.npy");
    manual_run(jobs, "Mean and std of an image set");

    values_expect("normalise.npz", "mean", means, CHANNELS);
    values_expect("normalise.npz", "std", deviations, CHANNELS);
}

Test(manual, dark_frame)
{
    enum {
        UNSETTLED = 10,
        FRAMES = UNSETTLED + 64,
        PIXELS = 4 * 6,
        HOT = 15
    };
    struct {
        char header[512];
        uint16_t frames[FRAMES][PIXELS];
    } file = {.header = "DETECTOR"};
    double dark[PIXELS] = {0};
    for (int frame = 0; frame < FRAMES; frame++) {
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            int level = frame < UNSETTLED ? 3000 : pixel == HOT ? 870 : 100 + pixel % 5;
            int value = level + (frame * 13 + pixel * 7) % (5 + pixel % 4);
            file.frames[frame][pixel] = (uint16_t)value;
            dark[pixel] += frame < UNSETTLED ? 0 : (double)value / (FRAMES - UNSETTLED);
        }
    }
    file_write("dark.raw", &file, sizeof file);
    manual_run(jobs, "Dark frame from a detector stack");

    values_expect("dark.npy", "dark", dark, PIXELS);
    EXPECT_OUTPUT("", "ls");
}

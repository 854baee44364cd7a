// The examples in the manual. A worked job writes the files that its commands name, runs them, and
// then compares the files that they wrote with values that are worked out here.
#include "tests/integration/cli_support.h"
#include "tests/integration/support/manual.h"
#include "tests/integration/support/service.h"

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
    // The training loop's is in test_torch.py, those of published models in test_downloads.py, and
    // those of scientific files, labels and top-k in test_manual.py.
    cr_expect_eq(manual_count_sections(jobs), 17);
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

// The first `count` tensors, as f32 or rounded to bf16.
static void checkpoint_write_as(const char *path, float weights[TENSORS][ROWS][COLUMNS], int count,
                                bool wide)
{
    struct {
        uint64_t header_size;
        char header[512];
        union {
            uint32_t wide[TENSORS * ROWS * COLUMNS];
            uint16_t narrow[TENSORS * ROWS * COLUMNS];
        };
    } file = {.header_size = sizeof file.header};
    int used = 0, bytes = ROWS * COLUMNS * (wide ? 4 : 2);
    for (int i = 0; i < count; i++)
        used += snprintf(file.header + used, sizeof file.header - (size_t)used,
                         "%c\"%s\":{\"dtype\":\"%s\",\"shape\":[%d,%d],\"data_offsets\":[%d,%d]}",
                         i ? ',' : '{', tensor_names[i], wide ? "F32" : "BF16", ROWS, COLUMNS,
                         i * bytes, (i + 1) * bytes);
    file.header[used++] = '}';
    memset(file.header + used, ' ', sizeof file.header - (size_t)used);
    for (int i = 0; i < TENSORS * ROWS * COLUMNS; i++) {
        uint32_t bits;
        memcpy(&bits, &weights[i / (ROWS * COLUMNS)][i / COLUMNS % ROWS][i % COLUMNS], sizeof bits);
        if (wide)
            file.wide[i] = bits;
        else
            file.narrow[i] = (uint16_t)((bits + 0x8000) >> 16);
    }
    file_write(path, &file, sizeof file - sizeof file.wide + (size_t)(count * bytes));
}

static void checkpoint_write(const char *path, float weights[TENSORS][ROWS][COLUMNS])
{
    checkpoint_write_as(path, weights, TENSORS, false);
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

Test(manual, constants_of_shards)
{
    enum {
        SAMPLES = 100,
        FEATURES = 3
    };
    int32_t samples[SAMPLES][FEATURES];
    double means[FEATURES], deviations[FEATURES];
    for (int feature = 0; feature < FEATURES; feature++) {
        int64_t sum = 0, squares = 0;
        for (int row = 0; row < SAMPLES; row++) {
            int64_t value = row * 37 % (11 + 20 * feature) + row * feature;
            samples[row][feature] = (int32_t)value;
            sum += value;
            squares += value * value;
        }
        means[feature] = (double)sum / SAMPLES;
        deviations[feature] = sqrt((double)(squares * SAMPLES - sum * sum)) / SAMPLES;
    }
    npy_write("shard-0.npy", "<i4", "50, 3", samples, 50 * sizeof samples[0]);
    npy_write("shard-1.npy", "<i4", "43, 3", samples + 50, 43 * sizeof samples[0]);
    npy_write("shard-2.npy", "<i4", "7, 3", samples + 93, 7 * sizeof samples[0]);
    manual_run(jobs, "Normalisation constants of a sharded data set");

    values_expect("constants.npz", "mean", means, FEATURES);
    values_expect("constants.npz", "std", deviations, FEATURES);
}

// f16 magnitudes rise with their bits, so the element of each rank is known. The 99.9th percentile
// of 2,001 is that of rank 1,998.
Test(manual, percentile_calibration)
{
    enum {
        COUNT = 2001,
        STEP = 4,
        THREE = 0x4200,
        OUTLIER = 0x5a00
    };
    uint16_t elements[COUNT];
    for (int rank = 0; rank < COUNT; rank++)
        elements[rank * 7 % COUNT] =
            (uint16_t)((rank == COUNT - 1 ? OUTLIER : THREE + (rank - 1998) * STEP) | rank % 2
                                                                                          << 15);
    npy_write("batch-0.npy", "<f2", "1000,", elements, 1000 * sizeof elements[0]);
    npy_write("batch-1.npy", "<f2", "1001,", elements + 1000, 1001 * sizeof elements[0]);
    manual_run(jobs, "Percentile calibration");

    values_expect("clip.npy", "clip", (double[]){3}, 1);
}

// In the ring, the pixels at a position are its level and that plus 2, in equal numbers.
Test(manual, ring_mask)
{
    enum {
        POSITIONS = 3 * 4,
        SIDE = 8
    };
    uint16_t scan[POSITIONS][SIDE * SIDE];
    bool ring[SIDE * SIDE];
    double medians[POSITIONS];
    for (int pixel = 0; pixel < SIDE * SIDE; pixel++) {
        double radius = hypot(floor((double)pixel / SIDE) - 3.5, pixel % SIDE - 3.5);
        ring[pixel] = radius > 2 && radius < 3.6;
        for (int position = 0; position < POSITIONS; position++) {
            int level = position == 6 ? 40 : 10 + position % 3;
            scan[position][pixel] = (uint16_t)(ring[pixel] ? level + pixel % 2 * 2 : 5000);
            medians[position] = level + 1;
        }
    }
    npy_write("scan.npy", "<u2", "3, 4, 8, 8", scan, sizeof scan);
    npy_write("ring.npy", "|b1", "8, 8", ring, sizeof ring);
    manual_run(jobs, "Ring mask on a resident scan");

    SHELL_OUTPUT("", "axfold cp background.npy flat.npy --reshape -1");
    values_expect("flat.npy", "flat", medians, POSITIONS);
    EXPECT_OUTPUT("", "ls");
}

Test(manual, compare_a_converted_checkpoint)
{
    float weights[TENSORS][ROWS][COLUMNS];
    weights_fill(weights);
    for (int i = ROWS * COLUMNS; i < TENSORS * ROWS * COLUMNS; i++)
        weights[i / (ROWS * COLUMNS)][i / COLUMNS % ROWS][i % COLUMNS] *= 1.1f;
    checkpoint_write_as("source.safetensors", weights, TENSORS, true);
    checkpoint_write("converted.safetensors", weights);
    for (int column = 0; column < COLUMNS; column++) {
        float element = weights[1][2][column];
        weights[1][2][column] = weights[1][3][column];
        weights[1][3][column] = element;
    }
    checkpoint_write_as("broken.safetensors", weights, TENSORS - 1, false);
    manual_run(jobs, "Compare a converted checkpoint with its source");
}

SERVICE_TEST(the_example_runs)
{
    struct finished run = program_run(ARGUMENTS("axfold-example", service.device));
    cr_assert_eq(run.status, 0, "%s", run.errors);
    const char *rest = run.output;
    for (int column = 0; column < 3 && rest; column++) {
        char line[64];
        snprintf(line, sizeof line, ": mean %.1f, std 866.025\n", 1498.5 + column);
        rest = strstr(rest, line);
    }
    cr_expect_not_null(rest, "%s", run.output);
}

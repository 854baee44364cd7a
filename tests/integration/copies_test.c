// Moving data: uploads, downloads, fills, and parts copied between any two places.
#include "tests/integration/support/service.h"
#include "tests/support/memory.h"

static unsigned char *noise_make(int64_t bytes)
{
    struct random random = random_start(1, (uint64_t)bytes);
    uint64_t *words = memory_take(bytes / 8 + 1, 8);
    for (int64_t i = 0; i <= bytes / 8; i++)
        words[i] = random_bits(&random);
    return (unsigned char *)words;
}

SERVICE_TEST(bytes_survive_a_round_trip)
{
    static const int64_t sizes[] = {0, 1, 61439, 61440, 61441, 65537, 1000003, 70000001};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        size_t size = (size_t)sizes[i];
        unsigned char *sent = noise_make(sizes[i]), *received = memory_take(sizes[i], 1);
        axf_tensor *first = tensor_make(service.device, AXF_U8, 1, &sizes[i]);
        axf_tensor *second = tensor_make(service.device, AXF_U8, 1, &sizes[i]);
        axf_tensor *shared = tensor_make(NULL, AXF_U8, 1, &sizes[i]);

        MUST(axf_upload(first, sent, size, NULL));
        MUST(axf_copy(second, first, NULL));
        MUST(axf_download(received, size, second, NULL));
        MUST(axf_copy(shared, second, NULL));
        cr_expect(memcmp(received, sent, size) == 0, "%zu bytes", size);
        cr_expect(!size || memcmp(axf_tensor_data(shared), sent, size) == 0, "%zu bytes", size);

        axf_tensor_release(shared);
        axf_tensor_release(second);
        axf_tensor_release(first);
        free(received);
        free(sent);
    }
}

SERVICE_TEST(any_view_downloads_in_c_order)
{
    for (int number = 0; number < 200; number++) {
        struct random random = random_start(3, (uint64_t)number);
        enum dtype dtype = (enum dtype)random_between(&random, DTYPE_I8, DTYPE_END - 1);
        struct trial trial =
            trial_draw(&random, dtype, random_magnitude(&random, 1, 100000), false);
        trial.axes = AXES_ALL;
        struct request_form form;
        request_form_init(&form, &trial, NULL);

        int size = dtype_size(dtype);
        int64_t bytes = trial_length(&trial) * size, wrong = 0;
        unsigned char *received = memory_take(bytes, 1);
        axf_tensor *base = tensor_make(service.device, AXF_U8, SHAPE(trial.bytes)), *view;
        MUST(axf_upload(base, trial.data, (size_t)trial.bytes, NULL));
        MUST(axf_tensor_from_view(&view, base, &form.view));
        MUST(axf_download(received, (size_t)bytes, view, NULL));

        struct walk walk = walk_start(&trial, true);
        for (int64_t at = 0; at < bytes; at += size, walk_step(&walk))
            for (int i = 0; i < size; i++)
                wrong += received[at + (trial.view.swapped ? size - 1 - i : i)] !=
                         trial.data[trial.view.offset + walk.offset + i];
        cr_expect_eq(wrong, 0, "trial %d", number);
        axf_tensor_release(view);
        axf_tensor_release(base);
        free(received);
        trial_destroy(&trial);
    }
}

SERVICE_TEST(a_fill_touches_its_view_alone)
{
    int16_t values[12];
    axf_tensor *base = tensor_make(service.device, AXF_I16, SHAPE(12)), *part;
    axf_view view = {
        .dtype = AXF_I16, .rank = 2, .offset = 14, .shape = {2, 2}, .strides = {-12, 4}};
    MUST(axf_tensor_from_view(&part, base, &view));
    MUST(axf_fill(part, &(int16_t){258}, NULL));
    MUST(axf_download(values, sizeof values, base, NULL));
    static const int16_t expected[12] = {[1] = 258, [3] = 258, [7] = 258, [9] = 258};
    cr_expect_arr_eq(values, expected, sizeof values);
    axf_tensor_release(part);
    axf_tensor_release(base);
}

enum {
    ROWS = 1500,
    COLUMNS = 1501,
    BYTES = 4 * ROWS * COLUMNS,
};

static axf_view part_draw(struct random *random, int64_t rows, int64_t columns)
{
    axf_view view = {.dtype = AXF_I32,
                     .rank = 2,
                     .offset = 4 * (random_between(random, 0, ROWS - rows) * COLUMNS +
                                    random_between(random, 0, COLUMNS - columns)),
                     .shape = {rows, columns},
                     .strides = {4 * COLUMNS, 4}};
    if (random_chance(random, 0.3)) {
        view.offset += (rows - 1) * view.strides[0];
        view.strides[0] *= -1;
    }
    return view;
}

static int64_t part_index(const axf_view *view, int64_t row, int64_t column)
{
    return (view->offset + row * view->strides[0] + column * view->strides[1]) / 4;
}

// A NULL device is shared memory.
static void parts_copy(const char *to_device, const char *from_device, struct random *random)
{
    int32_t *source = memory_take(BYTES, 1), *expected = memory_take(BYTES, 1);
    int32_t *received = memory_take(BYTES, 1);
    for (int32_t i = 0; i < ROWS * COLUMNS; i++)
        source[i] = i + 1;
    axf_tensor *to = tensor_make(to_device, AXF_I32, SHAPE(ROWS, COLUMNS));
    axf_tensor *from = tensor_make(from_device, AXF_I32, SHAPE(ROWS, COLUMNS));
    MUST(axf_upload(from, source, BYTES, NULL));

    for (int round = 0; round < 12; round++) {
        int64_t rows = round < 2 ? ROWS - 7 : random_magnitude(random, 1, ROWS);
        int64_t columns = round < 2 ? COLUMNS - round : random_magnitude(random, 1, COLUMNS);
        axf_view to_view = part_draw(random, rows, columns);
        axf_view from_view = part_draw(random, rows, columns);
        axf_tensor *to_part, *from_part;
        MUST(axf_tensor_from_view(&to_part, to, &to_view));
        MUST(axf_tensor_from_view(&from_part, from, &from_view));
        MUST(axf_copy(to_part, from_part, NULL));
        axf_tensor_release(from_part);
        axf_tensor_release(to_part);

        for (int64_t row = 0; row < rows; row++)
            for (int64_t column = 0; column < columns; column++)
                expected[part_index(&to_view, row, column)] =
                    source[part_index(&from_view, row, column)];
        MUST(axf_download(received, BYTES, to, NULL));
        cr_expect(memcmp(received, expected, BYTES) == 0, "round %d from %s to %s", round,
                  from_device ? from_device : "shared", to_device ? to_device : "shared");
    }
    axf_tensor_release(from);
    axf_tensor_release(to);
    free(received);
    free(expected);
    free(source);
}

SERVICE_TEST(parts_are_copied_between_any_two_places)
{
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    struct random random = random_start(1, 0);
    size_t count = info->device_count;
    for (size_t to = 0; to <= count; to++)
        for (size_t from = 0; from <= count; from++)
            parts_copy(to < count ? info->devices[to]->name : NULL,
                       from < count ? info->devices[from]->name : NULL, &random);
    axf_info_release(info);
}

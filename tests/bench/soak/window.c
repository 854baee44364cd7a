#include "tests/bench/soak/window.h"

enum {
    LARGE_ONE_IN = 64,
    SMALL_EXTENT = 48,
    LARGE_EXTENT = 500,
    MAX_GAP = 8,
};

const axf_op window_ops[WINDOW_OP_COUNT] = {AXF_SUM, AXF_MAX, AXF_ARGMIN, AXF_COUNT_NONZERO};

struct window window_draw(struct random *random)
{
    int64_t extent = random_chance(random, 1.0 / LARGE_ONE_IN) ? LARGE_EXTENT : SMALL_EXTENT;
    struct window window;
    window.rows = random_between(random, 1, extent);
    window.columns = random_between(random, 1, extent);
    window.pitch =
        window.columns + (random_chance(random, 0.5) ? random_between(random, 0, MAX_GAP) : 0);
    window.first = random_between(random, 0, VALUE_COUNT - window.rows * window.pitch);
    window.axis = (int)random_between(random, -1, 1);
    return window;
}

int64_t window_count(const struct window *window)
{
    return window->rows * window->columns;
}

int64_t window_place(const struct window *window, int64_t index)
{
    return window->first + index / window->columns * window->pitch + index % window->columns;
}

axf_view window_view(const struct window *window, axf_dtype dtype)
{
    return (axf_view){.dtype = dtype,
                      .rank = 2,
                      .offset = window->first * VALUE_BYTES,
                      .shape = {window->rows, window->columns},
                      .strides = {window->pitch * VALUE_BYTES, VALUE_BYTES}};
}

struct window window_packed(const struct window *window)
{
    struct window packed = *window;
    packed.first = 0;
    packed.pitch = packed.columns;
    return packed;
}

axf_reduce_options window_options(const struct window *window, const char *device)
{
    return (axf_reduce_options){.size = sizeof(axf_reduce_options),
                                .axes = window->axis < 0 ? NULL : &window->axis,
                                .axis_count = window->axis < 0 ? 0 : 1,
                                .device = device};
}

double number_read(const void *data, axf_dtype dtype, int64_t index)
{
    if (dtype == AXF_F32)
        return ((const float *)data)[index];
    if (dtype == AXF_I32)
        return ((const int32_t *)data)[index];
    return (double)((const int64_t *)data)[index];
}

bool window_agrees(const struct window *window, const uint8_t *values, const axf_result *result)
{
    int64_t outputs = window->axis < 0 ? 1 : window->axis == 0 ? window->columns : window->rows;
    int64_t length = window_count(window) / outputs;
    for (int64_t output = 0; output < outputs; output++) {
        int64_t sum = 0, most = 0, least = VALUE_LIMIT, least_index = 0, nonzero = 0;
        for (int64_t i = 0; i < length; i++) {
            int64_t index = window->axis == 0 ? i * outputs + output : output * length + i;
            int64_t value = values[window_place(window, index)];
            sum += value;
            nonzero += value != 0;
            most = value > most ? value : most;
            least_index = value < least ? i : least_index;
            least = value < least ? value : least;
        }
        const int64_t expected[WINDOW_OP_COUNT] = {sum, most, least_index, nonzero};
        for (size_t op = 0; op < WINDOW_OP_COUNT; op++) {
            const axf_tensor *tensor = axf_result_tensor(result, op);
            if (axf_tensor_count(tensor) != outputs ||
                number_read(axf_tensor_data(tensor), axf_tensor_view(tensor)->dtype, output) !=
                    (double)expected[op])
                return false;
        }
    }
    return true;
}

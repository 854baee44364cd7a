// A client's data is VALUE_COUNT small whole numbers, so every result over a window of them is
// exact in any order of summing, and a plain loop can check it.
#pragma once

#include "client/include/axfold.h"
#include "tests/support/random.h"

#include <stdbool.h>

enum {
    VALUE_COUNT = 1 << 18, // enough to be pinned, and to be shared among threads
    VALUE_BYTES = 4,
    VALUE_LIMIT = 64, // so that a sum stays within f32's 24 bits
    WINDOW_OP_COUNT = 4,
};

extern const axf_op window_ops[WINDOW_OP_COUNT];

// A matrix within the values, counted in elements, and the axis to reduce.
struct window {
    int64_t first, rows, columns, pitch;
    int axis; // -1 for both
};

struct window window_draw(struct random *random);
int64_t window_count(const struct window *window);
// The place among the values of the index-th element in C order.
int64_t window_place(const struct window *window, int64_t index);
axf_view window_view(const struct window *window, axf_dtype dtype);
// The same shape without gaps, from the start of a buffer.
struct window window_packed(const struct window *window);
// They point into the window.
axf_reduce_options window_options(const struct window *window, const char *device);

// Of an array of i32, i64 or f32.
double number_read(const void *data, axf_dtype dtype, int64_t index);
// Whether `result` holds window_ops over the window of `values`.
bool window_agrees(const struct window *window, const uint8_t *values, const axf_result *result);

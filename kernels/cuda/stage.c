#include "kernels/cuda/stage.h"

#include "kernels/plan/arithmetic.h"

enum {
    SECTOR_BYTES = 32, // a shorter gap saves no traffic if it is skipped

    BANKS = 32,
    BANK_BYTES = 4,
    BANKS_BYTES = BANKS * BANK_BYTES,
};

static int64_t modulo(int64_t number, int64_t divisor)
{
    return (number % divisor + divisor) % divisor;
}

static bool runs_are_aligned(const struct tiles_shape *tiles, const struct plan *plan)
{
    int64_t starts = plan->offset;
    for (int i = 0; i < plan->rank; i++) {
        int64_t extent = tiles->tiling.extents[i];
        if (i >= tiles->run_rank)
            starts |= plan->axes[i].stride;
        else if (extent < plan->axes[i].extent)
            starts |= extent * plan->axes[i].stride;
    }
    return starts % UNIT_BYTES == 0;
}

void stage_lay_out(struct tiles_shape *tiles, const struct plan *plan, int max_run_rank, int skew)
{
    const int64_t *extents = tiles->tiling.extents;
    int64_t span = dtype_size(plan->dtype);
    int axis = 0;
    for (; axis < max_run_rank; axis++) {
        int64_t stride = plan->axes[axis].stride;
        if (extents[axis] > 1 && stride - span >= SECTOR_BYTES)
            break;
        tiles->stage_strides[axis] = extents[axis] > 1 ? stride : 0;
        span += (extents[axis] - 1) * stride;
    }
    tiles->run_rank = axis;
    tiles->run_bytes = span;
    tiles->aligned = runs_are_aligned(tiles, plan);

    // No two runs share a unit, and each keeps its place within one.
    for (tiles->runs = 1; axis < plan->rank; axis++) {
        int64_t stride = 0;
        if (extents[axis] > 1 && plan->axes[axis].stride != 0) {
            stride = span + (tiles->aligned ? 0 : UNIT_BYTES - 1);
            stride += modulo(plan->axes[axis].stride - stride, UNIT_BYTES);
            if (skew != 0 && tiles->runs == 1)
                stride += modulo(skew - stride / UNIT_BYTES * UNIT_BYTES, (int64_t)2 * skew);
            span += (extents[axis] - 1) * stride;
            tiles->runs *= extents[axis];
        }
        tiles->stage_strides[axis] = stride;
    }
    tiles->stage_bytes = round_up(span + (tiles->aligned ? 0 : UNIT_BYTES - 1), BANKS_BYTES);
}

enum reading stage_reading(const struct tiles_shape *tiles, const struct plan *plan)
{
    const int size = dtype_size(plan->dtype);
    const int64_t batches = tiles->tiling.extents[tiles->line] / tile_packed_batch(size);
    if (tiles->stage_strides[tiles->line] != size)
        return READ_ELEMENTS;
    int64_t starts = 0;
    for (int i = 0; i < plan->rank; i++)
        starts |= i == tiles->line ? 0 : tiles->stage_strides[i];
    if (tiles->aligned && starts % UNIT_BYTES == 0 && batches >= tiles->along)
        return READ_UNITS;
    return size < BANK_BYTES && batches + 1 >= tiles->along ? READ_WORDS : READ_ELEMENTS;
}

// Where a thread's first element lies, or -1 if it has none.
static int thread_offset(const struct tiles_shape *tiles, const struct plan *plan, int thread)
{
    int lane = thread / tiles->near;
    int output = lane / (tiles->along * tiles->across) * tiles->near + thread % tiles->near;
    int line = lane / tiles->along % tiles->across;
    if (output >= tiles->tiling.outputs)
        return -1;

    const int size = dtype_size(plan->dtype);
    const int lane_bytes = tiles->reading == READ_UNITS   ? UNIT_BYTES
                           : tiles->reading == READ_WORDS ? tile_packed_batch(size) * size
                                                          : (int)tiles->stage_strides[tiles->line];
    int offset = lane % tiles->along * lane_bytes +
                 ((output + line) & tiles->shuffle) * tiles->along * UNIT_BYTES;
    for (int i = 0; i < plan->rank; i++) {
        int extent = (int)tiles->tiling.extents[i];
        int *number = plan->axes[i].reduced ? &line : &output;
        if (i != tiles->line && *number > 0) {
            offset += *number % extent * (int)tiles->stage_strides[i];
            *number /= extent;
        }
    }
    return offset;
}

int stage_read_cycles(const struct tiles_shape *tiles, const struct plan *plan)
{
    // A read of several words serves that much less of the warp at a time.
    int parts = (int)divide_up(tiles->reading == READ_UNITS ? UNIT_BYTES : dtype_size(plan->dtype),
                               BANK_BYTES);
    int last_words[BANKS];
    int counts[BANKS] = {0};
    int most = 1;
    for (int thread = 0; thread < WARP_THREADS / parts; thread++) {
        int offset = thread_offset(tiles, plan, thread);
        int word = offset / BANK_BYTES;
        int bank = word % BANKS;
        if (offset >= 0 && (counts[bank] == 0 || last_words[bank] != word)) {
            last_words[bank] = word;
            most = (int)greater(most, ++counts[bank]);
        }
    }
    return most * parts;
}

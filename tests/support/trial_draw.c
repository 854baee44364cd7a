// Draws trials at random, leaning towards the extents and layouts at which kernels change course.
#include "tests/support/trial.h"

#include "tests/support/memory.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    // Bytes outside the view read as NaN or as a huge number, so that taking one shows.
    POISON = 0x7f,
    // Above this the reference's time is spent on a few operations.
    MANY_ELEMENTS = 100000,
};

static void order_shuffle(int *order, struct random *random, int count)
{
    for (int i = 0; i < count; i++) {
        int other = (int)random_between(random, 0, i);
        order[i] = i == other ? i : order[other];
        order[other] = i;
    }
}

static int64_t extent_snap(struct random *random, int64_t extent)
{
    int64_t power = INT64_C(1) << ilogb((double)extent);
    switch (random_between(random, 0, 5)) {
    case 0:
        return power;
    case 1:
        return power > 1 ? power + random_between(random, -1, 1) : 1;
    case 2:
        return extent > 16 ? extent / 16 * 16 : extent;
    default:
        return extent;
    }
}

static void shape_draw(struct view *view, struct random *random, int64_t elements)
{
    static const int ranks[] = {1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5};
    view->rank = ranks[random_between(random, 0, sizeof ranks / sizeof *ranks - 1)];
    if (random_chance(random, 0.06))
        view->rank = (int)random_between(random, 0, VIEW_MAX_RANK);

    int order[VIEW_MAX_RANK];
    order_shuffle(order, random, view->rank);
    for (int i = 0; i < view->rank; i++) {
        int left = view->rank - i;
        double share = left == 1 ? 1 : 2 * random_unit(random) / left;
        int64_t extent = llround(pow((double)elements, share));
        if (left > 1 && elements >= 12 && random_chance(random, 0.25))
            extent = random_between(random, 1, 12);
        extent = extent_snap(random, extent);
        view->shape[order[i]] = extent;
        elements = elements > extent ? elements / extent : 1;
    }
    if (view->rank && random_chance(random, 0.02))
        view->shape[random_between(random, 0, view->rank - 1)] = 0;
}

void trial_draw_layout(struct trial *trial, struct random *random, bool native)
{
    struct view *view = &trial->view;
    int64_t size = dtype_size(view->dtype);
    bool strided = random_chance(random, 0.5);
    int64_t unit = random_chance(random, 0.15) && !native ? 1 : size;
    view->swapped = random_chance(random, 0.15) && !native;

    int order[VIEW_MAX_RANK];
    for (int i = 0; i < view->rank; i++)
        order[i] = view->rank - 1 - i;
    if (random_chance(random, 0.25))
        order_shuffle(order, random, view->rank);

    view->offset = random_chance(random, 0.5) ? 0 : unit * random_between(random, 1, 40);
    trial->bytes = view->offset + size;
    int64_t stride = size;
    int64_t growth = 1; // keeps the padding of many axes from multiplying up
    for (int i = 0; i < view->rank; i++) {
        int axis = order[i];
        int64_t last = view->shape[axis] ? view->shape[axis] - 1 : 0;
        int64_t twist = strided ? random_between(random, 0, 11) : -1;
        int64_t padding = twist == 0   ? stride * random_between(random, 1, 2)
                          : twist <= 2 ? unit * random_between(random, 1, 4)
                                       : 0;
        if (twist >= 0 && growth <= 3) {
            growth *= 1 + padding / stride;
            stride += padding;
        }
        // Broadcast axes, and windows that overlap.
        int64_t step = twist == 3 ? 0 : twist == 4 && i > 0 ? size : stride;
        bool reversed = strided && random_chance(random, 0.25);
        view->strides[axis] = reversed ? -step : step;
        view->offset += reversed ? step * last : 0;
        trial->bytes += step * last;
        stride += step * last;
    }
    trial->data = memory_take(trial->bytes, 1);
    memset(trial->data, POISON, (size_t)trial->bytes);
}

enum op op_draw(struct random *random, uint64_t ops)
{
    for (int64_t skip = random_between(random, 0, __builtin_popcountll(ops) - 1); skip > 0; skip--)
        ops &= ops - 1;
    return (enum op)__builtin_ctzll(ops);
}

void trial_draw_options(struct trial *trial, struct random *random, int64_t elements)
{
    static const double ddofs[] = {0, 0, 0, 1, 1, 2, 0.5, 7};
    static const double limits[] = {0, 0.1, 1, 2.5, 127, 1e6, 0x1p63, DBL_MAX, INFINITY};
    struct reduction_options *options = &trial->options;
    int64_t choice = random_between(random, 0, 9);

    if (choice == 0 && elements < MANY_ELEMENTS)
        options->ops = OPS_PLAIN;
    else if (choice <= 1)
        options->ops = OPS_STATS;
    for (int64_t count = choice <= 1 ? 0 : choice <= 4 ? choice : 1; count > 0; count--)
        options->ops |= OP_BIT(op_draw(random, OPS_PLAIN));
    options->omit_nan = random_chance(random, 0.35);
    options->ddof = ddofs[random_between(random, 0, sizeof ddofs / sizeof *ddofs - 1)];

    options->limit =
        limit_of(limits[random_between(random, 0, sizeof limits / sizeof *limits - 1)]);

    // These are refused before they reach a device.
    OPS_EACH (op, options->ops)
        if (op_needs_elements(op) && trial_length(trial) == 0)
            options->ops = (options->ops & ~OP_BIT(op)) | OP_BIT(OP_SUM);
}

struct trial trial_draw_shape(struct random *random, enum dtype dtype, int64_t elements)
{
    struct view view = {0};
    shape_draw(&view, random, elements);
    int64_t every_axis = AXIS(view.rank) - 1;
    uint32_t axes = 0;
    if (every_axis && random_chance(random, 0.97))
        axes = (uint32_t)random_between(random, 1, every_axis);
    return trial_shape(dtype, view.rank, view.shape, axes);
}

struct trial trial_draw(struct random *random, enum dtype dtype, int64_t elements, bool native)
{
    struct trial trial = trial_draw_shape(random, dtype, elements);
    trial_draw_layout(&trial, random, native);
    trial_draw_options(&trial, random, elements);
    enum pattern_kind kind = (enum pattern_kind)random_between(random, 0, PATTERN_COUNT - 1);
    trial_fill(&trial, kind, random_bits(random));
    return trial;
}

// Plans, tiles and packings must each hold exactly the elements of the view that they came from.
#include "kernels/plan/packing.h"
#include "kernels/plan/tiling.h"
#include "tests/support/memory.h"
#include "tests/support/trial.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TRIALS = 3000
};

struct place {
    int64_t offset, output, index;
};

static int64_t plan_elements(const struct plan *plan)
{
    return plan_outputs(plan) * plan_length(plan);
}

static struct place plan_place(const struct plan *plan, int64_t number)
{
    struct place place = {plan->offset, plan->first_output, plan->first_index};
    for (const struct plan_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++) {
        int64_t coordinate = number % axis->extent;
        number /= axis->extent;
        place.offset += coordinate * axis->stride;
        *(axis->reduced ? &place.index : &place.output) += coordinate * axis->step;
    }
    return place;
}

static struct trial trial_number(struct random *random, int number)
{
    *random = random_start(1, (uint64_t)number);
    enum dtype dtype = (enum dtype)random_between(random, DTYPE_NONE + 1, DTYPE_END - 1);
    return trial_draw(random, dtype, random_magnitude(random, 1, 2000), false);
}

// The offset of every element, by output and then by index. Each is struck out when it is met.
struct ledger {
    int64_t *offsets;
    int64_t outputs, length, left;
};

static struct ledger ledger_open(const struct trial *trial)
{
    struct ledger ledger = {.outputs = trial_outputs(trial), .length = trial_length(trial)};
    ledger.offsets = memory_take(ledger.outputs * ledger.length, sizeof(int64_t));
    struct walk kept = walk_start(trial, false), reduced = walk_start(trial, true);
    for (int64_t output = 0; output < ledger.outputs; output++, walk_step(&kept))
        for (int64_t index = 0; index < ledger.length; index++, walk_step(&reduced))
            ledger.offsets[ledger.left++] = trial->view.offset + kept.offset + reduced.offset;
    return ledger;
}

static bool ledger_strike(struct ledger *ledger, const struct plan *plan, bool indexed)
{
    for (int64_t number = 0; number < plan_elements(plan); number++, ledger->left--) {
        struct place place = plan_place(plan, number);
        if (place.output < 0 || place.output >= ledger->outputs || place.index < 0 ||
            place.index >= (indexed ? ledger->length : 1))
            return false;
        int64_t *row = ledger->offsets + place.output * ledger->length;
        while (!indexed && place.index < ledger->length - 1 && row[place.index] != place.offset)
            place.index++;
        if (row[place.index] != place.offset)
            return false;
        row[place.index] = -1;
    }
    return true;
}

Test(plan, is_canonical_and_holds_the_view)
{
    for (int number = 0; number < TRIALS; number++) {
        struct random random;
        struct trial trial = trial_number(&random, number);
        struct ledger ledger = ledger_open(&trial);
        struct plan plan;
        plan_build(&plan, &trial.view, trial.axes, number % 2);

        cr_assert_eq(plan_outputs(&plan), ledger.outputs, "trial %d", number);
        if (ledger.outputs)
            cr_assert_eq(plan_length(&plan), ledger.length, "trial %d", number);
        int64_t nearest = 0;
        for (int i = 0; i < plan.rank && ledger.left; i++) {
            // Broadcast axes stand last.
            int64_t distance = plan.axes[i].stride ? plan.axes[i].stride : INT64_MAX;
            cr_assert(plan.axes[i].extent > 1 && distance >= nearest, "trial %d", number);
            nearest = distance;
        }
        cr_assert(ledger_strike(&ledger, &plan, number % 2) && !ledger.left, "trial %d", number);
        free(ledger.offsets);
        trial_destroy(&trial);
    }
}

Test(plan, numbers_a_block_as_part_of_its_whole)
{
    for (int number = 0; number < TRIALS; number++) {
        struct random random;
        struct trial trial = trial_number(&random, number);
        struct ledger ledger = ledger_open(&trial);
        int64_t elements = ledger.left, origin[VIEW_MAX_RANK];
        struct view block = trial.view;
        for (int axis = 0; axis < block.rank && elements; axis++) {
            origin[axis] = random_between(&random, 0, block.shape[axis] - 1);
            block.shape[axis] = random_between(&random, 1, block.shape[axis] - origin[axis]);
            block.offset += origin[axis] * block.strides[axis];
        }
        if (elements) {
            struct plan plan;
            plan_build_block(&plan, (const struct view *[ROLE_COUNT]){&block}, trial.axes, true,
                             origin, trial.view.shape);
            cr_assert(ledger_strike(&ledger, &plan, true), "trial %d", number);
            cr_assert_eq(elements - ledger.left, view_elements(&block), "trial %d", number);
        }
        free(ledger.offsets);
        trial_destroy(&trial);
    }
}

Test(plan, fuses_neighbours)
{
    struct plan plan;
    struct trial trial = trial_shape(DTYPE_F32, SHAPE(2, 3, 1, 5, 7), AXIS(3) | AXIS(4));
    plan_build(&plan, &trial.view, trial.axes, true);
    cr_assert_eq(plan.rank, 2);
    cr_expect(plan.axes[0].reduced && plan.axes[0].extent == 35 && plan.axes[0].stride == 4);
    cr_expect(!plan.axes[1].reduced && plan.axes[1].extent == 6 && plan.axes[1].stride == 140);

    // In Fortran order the indices do not follow memory.
    struct view fortran = {.dtype = DTYPE_U8, .rank = 2, .shape = {4, 5}, .strides = {1, 4}};
    plan_build(&plan, &fortran, 3, false);
    cr_expect_eq(plan.rank, 1);
    plan_build(&plan, &fortran, 3, true);
    cr_expect_eq(plan.rank, 2);
}

Test(plan, knows_what_is_native)
{
    static const struct {
        int64_t offset, stride;
        bool swapped, native;
    } rows[] = {
        {4, 8, false, true}, {2, 8, false, false}, {4, 6, false, false}, {4, 8, true, false}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        struct view view = {DTYPE_F32, rows[i].swapped, 1, rows[i].offset, {9}, {rows[i].stride}};
        struct plan plan;
        plan_build(&plan, &view, 1, false);
        cr_expect_eq(plan_is_native(&plan), rows[i].native, "row %zu", i);
    }
}

static void tiles_check(const struct tiling *tiling, const struct plan *plan,
                        const struct trial *trial, const struct tiling_limits *limits, int number)
{
    struct ledger ledger = ledger_open(trial);
    for (int64_t i = 0; i < tiling->groups * tiling->depth; i++) {
        struct plan tile;
        tiling_tile(&tile, tiling, plan, i / tiling->depth, i % tiling->depth);
        bool fits = plan_outputs(&tile) <= tiling->outputs && plan_length(&tile) <= tiling->length;
        if (limits && plan_elements(&tile)) {
            struct packing packing;
            packing_plan(&packing, &tile, limits->gap);
            fits &= packing.bytes <= limits->bytes;
        }
        if (!fits || !ledger_strike(&ledger, &tile, true))
            cr_assert_fail("trial %d: a tile is %s", number, fits ? "misplaced" : "too large");
    }
    cr_assert_eq(ledger.left, 0, "trial %d", number);
    free(ledger.offsets);
}

Test(tiling, covers_the_plan_once_within_its_limits)
{
    for (int number = 0; number < TRIALS; number++) {
        struct random random;
        struct trial trial = trial_number(&random, number);
        struct plan plan;
        plan_build(&plan, &trial.view, trial.axes, true);

        struct tiling tiling;
        struct tiling_limits limits = {.bytes = random_magnitude(&random, 8, 8192)};
        limits.gap = random_magnitude(&random, 1, 256) - 1;
        limits.outputs = random_magnitude(&random, 1, 256);
        tiling_cut(&tiling, &plan, &limits);
        cr_assert(tiling.depth == 1 || tiling.outputs <= limits.outputs, "trial %d", number);
        tiles_check(&tiling, &plan, &trial, &limits, number);

        int64_t length = random_magnitude(&random, 1, 256);
        tiling_fill(&tiling, &plan, limits.outputs, length);
        cr_assert(tiling.outputs <= limits.outputs && tiling.length <= length, "trial %d", number);
        tiles_check(&tiling, &plan, &trial, NULL, number);
        trial_destroy(&trial);
    }
}

Test(tiling, keeps_the_indices_of_a_tile_close)
{
    // The nearest axis in memory is the slowest in the index.
    int64_t far = INT64_C(1) << 30;
    struct view view = {.dtype = DTYPE_U8, .rank = 2, .shape = {64, far}, .strides = {1, 64}};
    struct plan plan, tile;
    struct tiling tiling;
    plan_build(&plan, &view, 3, true);
    tiling_cut(&tiling, &plan, &(struct tiling_limits){.bytes = INT64_C(1) << 40, .outputs = 1024});
    tiling_tile(&tile, &tiling, &plan, 0, 0);
    cr_expect_lt(plan_place(&tile, plan_elements(&tile) - 1).index - tile.first_index, 2 * far);
}

static int file_create(const struct trial *trial)
{
    int file = memfd_create("trial", MFD_CLOEXEC);
    cr_assert(file >= 0 && write(file, trial->data, (size_t)trial->bytes) == trial->bytes);
    return file;
}

static bool packed_matches(const struct packing *packing, const unsigned char *buffer,
                           const struct plan *plan, const struct trial *trial)
{
    int64_t size = dtype_size(plan->dtype);
    for (int64_t number = 0; number < plan_elements(plan); number++) {
        struct place from = plan_place(plan, number), to = plan_place(&packing->packed, number);
        if (to.output != from.output || to.index != from.index || to.offset % size ||
            to.offset + size > packing->bytes ||
            memcmp(buffer + to.offset, trial->data + from.offset, (size_t)size) != 0)
            return false;
    }
    return true;
}

Test(packing, brings_every_element_from_memory_and_files)
{
    for (int number = 0; number < TRIALS; number++) {
        struct random random;
        struct trial trial = trial_number(&random, number);
        struct plan plan;
        plan_build(&plan, &trial.view, trial.axes, true);
        if (plan_elements(&plan)) {
            struct packing packing;
            packing_plan(&packing, &plan, random_magnitude(&random, 1, 256) - 1);
            unsigned char *buffer = memory_take(packing.bytes, 1);
            int file = file_create(&trial);
            struct source source = {number % 2 ? trial.data : NULL, file, NULL};
            int64_t cut = random_between(&random, 0, packing.bytes);

            cr_assert_eq(packing_read(buffer + cut, &packing, &plan, &source, cut, packing.bytes),
                         0);
            cr_assert_eq(packing_read(buffer, &packing, &plan, &source, 0, cut), 0);
            cr_assert(packed_matches(&packing, buffer, &plan, &trial), "trial %d", number);
            close(file);
            free(buffer);
        }
        trial_destroy(&trial);
    }
}

Test(packing, reports_a_file_that_ends_early)
{
    struct trial trial = trial_create(DTYPE_F32, SHAPE(100), AXES_ALL);
    struct source source = {NULL, file_create(&trial), NULL};
    struct plan plan;
    struct packing packing;
    plan_build(&plan, &trial.view, trial.axes, false);
    packing_plan(&packing, &plan, 0);
    cr_assert_eq(ftruncate(source.descriptor, 399), 0);
    cr_expect_eq(packing_read(trial.data, &packing, &plan, &source, 0, 400), ENODATA);
    close(source.descriptor);
    trial_destroy(&trial);
}

// Tiles pass through two shared regions: the daemon fills one while the other is written out.
#include "client/cli/save.h"

#include "client/cli/interrupt.h"
#include "client/cli/progress.h"
#include "client/cli/text.h"
#include "client/formats/output.h"
#include "client/formats/tiling.h"

enum {
    // Large enough that a request's own cost vanishes, and small enough to be touched and pinned in
    // a few milliseconds. It is fixed because the last bits of a result may depend on the tiles.
    TILE_BYTES = 16 << 20,
    SLOTS = 2
};

struct slot {
    axf_tensor *region;
    axf_request *request;
    axf_result *result;
    struct output_piece piece;
    uint64_t input_bytes;
};

struct conveyor {
    struct work *work;
    struct source *source;
    struct recipe recipe;
    struct tiling tiling;
    struct slot slots[SLOTS];
    size_t sent, taken; // tiles
    uint64_t done;      // bytes of input
    char device[32];
    bool complained;
};

static void slot_clear(struct slot *slot)
{
    axf_request_release(slot->request);
    axf_result_release(slot->result);
    slot->request = NULL;
    slot->result = NULL;
}

static axf_status tile_send(struct conveyor *conveyor)
{
    struct slot *slot = &conveyor->slots[conveyor->sent++ % SLOTS];
    slot_clear(slot);
    axf_view tile, made;
    tiling_next(&tile, &conveyor->tiling);
    axf_status status = recipe_view(&made, &conveyor->recipe, &tile);
    if (status == AXF_OK && !slot->region) {
        int64_t size = conveyor->tiling.cut < 0 ? (int64_t)packed_bytes(&made) : TILE_BYTES;
        status =
            axf_tensor_create(&slot->region, conveyor->work->client, AXF_U8, 1, &size, NULL, NULL);
    }
    if (status != AXF_OK)
        return status;
    slot->piece = (struct output_piece){axf_tensor_data(slot->region), packed_bytes(&made),
                                        conveyor->tiling.ended};
    slot->input_bytes = packed_bytes(&tile);

    axf_tensor *from = NULL, *to = NULL;
    status = axf_tensor_from_view(&from, conveyor->source->tensor, &tile);
    if (status == AXF_OK)
        status = axf_tensor_from_view(&to, slot->region, &made);
    if (status == AXF_OK)
        status = recipe_run(&slot->result, &conveyor->recipe, to, from, &slot->request);
    axf_tensor_release(to);
    axf_tensor_release(from);
    return status;
}

static axf_status tile_await(struct conveyor *conveyor)
{
    return axf_wait(conveyor->slots[conveyor->taken % SLOTS].request, -1);
}

// Waits for the first tile, so that a refusal comes before anything is written.
static bool conveyor_start(struct conveyor *conveyor)
{
    struct work *work = conveyor->work;
    struct source *source = conveyor->source;
    tiling_init(&conveyor->tiling, &source->view, conveyor->recipe.kept,
                TILE_BYTES / (int64_t)axf_dtype_size(conveyor->recipe.result.dtype));
    if (!(tiling_ascends(&conveyor->tiling) || source_make_seekable(source, work)) ||
        !source_attach(source, work))
        return false;
    progress_advance(0, packed_bytes(&source->view));
    if (!work_check(work, tile_send(conveyor)) || !work_check(work, tile_await(conveyor)))
        return false;

    // A smaller last tile must not move `auto` to another device.
    const axf_result *first = conveyor->slots[0].result;
    if (first) {
        snprintf(conveyor->device, sizeof conveyor->device, "%s", axf_result_device(first));
        conveyor->recipe.reduce.device = conveyor->device;
    }
    return true;
}

static bool conveyor_read(struct output_piece *piece, void *context, struct failure *failure)
{
    (void)failure;
    struct conveyor *conveyor = context;
    struct work *work = conveyor->work;
    conveyor->complained = !work_check(work, tile_await(conveyor));
    if (conveyor->complained)
        return false;
    const struct slot *slot = &conveyor->slots[conveyor->taken++ % SLOTS];
    *piece = slot->piece;
    conveyor->done += slot->input_bytes;
    progress_advance(conveyor->done, packed_bytes(&conveyor->source->view));
    conveyor->complained = !piece->last && !work_check(work, tile_send(conveyor));
    return !conveyor->complained;
}

// No signal may come between a draft's making and the note to remove it.
static bool draft_open(struct output *output, const char *path)
{
    struct failure failure;
    interrupt_hold();
    bool opened = output_open(output, path, 1, &failure);
    interrupt_resume(output->draft);
    return opened || complain("%s: %s", path, failure.text);
}

static void draft_close(struct output *output)
{
    interrupt_hold();
    output_close(output);
    interrupt_resume(NULL);
}

bool save_made(struct work *work, const char *path, struct source *source,
               const struct recipe *recipe)
{
    struct conveyor conveyor = {.work = work, .source = source, .recipe = *recipe};
    struct output_tensor tensor = {recipe->op ? axf_op_name(recipe->op) : source->name,
                                   &recipe->result, conveyor_read, &conveyor};
    struct output output;
    struct failure failure;
    bool done = draft_open(&output, path) && conveyor_start(&conveyor) &&
                (output_write(&output, &tensor, 1, &failure) ||
                 (!conveyor.complained && complain("%s: %s", path, failure.text)));
    draft_close(&output);
    for (size_t i = 0; i < SLOTS; i++) {
        slot_clear(&conveyor.slots[i]);
        axf_tensor_release(conveyor.slots[i].region);
    }
    return done;
}

static bool held_read(struct output_piece *piece, void *tensor, struct failure *failure)
{
    (void)failure;
    *piece =
        (struct output_piece){axf_tensor_data(tensor), packed_bytes(axf_tensor_view(tensor)), true};
    return true;
}

bool save_held(const char *path, const char *key, axf_tensor *tensor)
{
    struct output_tensor held = {key, axf_tensor_view(tensor), held_read, tensor};
    struct output output;
    struct failure failure;
    bool done = draft_open(&output, path) && (output_write(&output, &held, 1, &failure) ||
                                              complain("%s: %s", path, failure.text));
    draft_close(&output);
    return done;
}

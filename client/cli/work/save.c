// Tiles pass through two shared regions: the daemon fills one while the other is written out. A
// tile's results lie side by side in its region, and the regions serve one tensor after another.
#include "client/cli/work/save.h"

#include "client/cli/work/overwrite.h"
#include "client/formats/output.h"
#include "client/jobs/tiling.h"
#include "client/terminal/interrupt.h"
#include "client/terminal/progress.h"
#include "client/terminal/text.h"

#include <stdlib.h>

enum {
    RESULT_ALIGNMENT = 64,
    SLOTS = 2
};

struct slot {
    axf_tensor *region;
    axf_request *request;
    axf_result *result;
    axf_view views[SPEC_MAX_OPS]; // over the region
    uint64_t input_bytes;
};

struct save {
    struct work *work;
    const char *path;
    struct output output;
    size_t filled; // tensors
    struct slot slots[SLOTS];
    struct failure failure;
};

struct tile_writer {
    struct save *save;
    struct source *source;
    struct output_spec spec;
    struct tiling tiling;
    size_t sent, taken; // tiles
    uint64_t done;      // bytes of input
    char device[DEVICE_NAME_BYTES];
};

// Takes the outcome of a call on the output. A closed pipe is no news.
static bool save_check(struct save *save, bool done)
{
    save->work->job.abandoned |= !done;
    if (!done && !save->output.file.deserted)
        complain("%s: %s", save->path, save->failure.text);
    return done;
}

struct save *save_open(struct work *work, const char *path)
{
    struct save *save = calloc(1, sizeof *save);
    if (!save) {
        complain("out of memory");
        return NULL;
    }
    save->work = work;
    save->path = path;
    // No signal may come between a file's making and the note to remove it.
    interrupt_hold();
    bool opened = output_open(&save->output, path, &save->failure);
    interrupt_resume(save->output.file.name);
    if (save_check(save, opened))
        return save;
    save_close(save, false);
    return NULL;
}

bool save_narrow(struct save *save)
{
    return save_check(
        save, atomic_file_narrow(&save->output.file, &save->work->job.audience, &save->failure));
}

bool save_declare(struct save *save, const char *key, const axf_view *view,
                  const char *const *labels)
{
    return save_check(save, output_declare(&save->output, key, view, labels, &save->failure));
}

void save_seal(struct save *save)
{
    output_seal(&save->output);
}

bool save_is_roomy(const struct save *save)
{
    return !save->output.writer->single && !save_is_table(save);
}

bool save_is_table(const struct save *save)
{
    return save->output.writer->tabular;
}

void save_annotate(struct save *save, const struct source *source)
{
    save->output.metadata = source->input.metadata;
}

static bool save_fill(struct save *save, size_t index, const void *data, size_t size)
{
    return save_check(save, output_fill(&save->output, index, data, size, &save->failure));
}

bool save_held(struct save *save, const void *data, size_t size)
{
    return save_fill(save, save->filled++, data, size);
}

static void slot_clear(struct slot *slot)
{
    axf_request_release(slot->request);
    axf_result_release(slot->result);
    slot->request = NULL;
    slot->result = NULL;
}

// At least doubles, so that tensors of rising sizes make few regions.
static axf_status slot_reserve(struct slot *slot, axf_client *client, int64_t size)
{
    int64_t old = slot->region ? axf_tensor_count(slot->region) : 0;
    if (slot->region && size <= old)
        return AXF_OK;
    int64_t doubled = old < TILE_BYTES / 2 ? 2 * old : TILE_BYTES;
    size = size > doubled ? size : doubled;
    axf_tensor_release(slot->region);
    return axf_tensor_create(&slot->region, client, AXF_U8, 1, &size, NULL, NULL);
}

static axf_status slot_run(struct slot *slot, const struct output_spec *spec,
                           const struct operands *tile)
{
    axf_tensor *to[SPEC_MAX_OPS] = {0};
    axf_status status = AXF_OK;
    for (size_t i = 0; i < spec->count && status == AXF_OK; i++)
        status = axf_tensor_from_view(&to[i], slot->region, &slot->views[i]);
    if (status == AXF_OK)
        status = output_spec_run(&slot->result, spec, to, tile, &slot->request);
    for (size_t i = 0; i < spec->count; i++)
        axf_tensor_release(to[i]);
    return status;
}

static bool slot_lay_out(struct slot *slot, const struct output_spec *spec, const axf_view *tile,
                         struct job *job)
{
    slot->input_bytes = packed_bytes(tile);
    int64_t size = 0;
    for (size_t i = 0; i < spec->count; i++) {
        if (!output_spec_view(&slot->views[i], spec, i, tile, job))
            return false;
        slot->views[i].offset = size;
        size += ((int64_t)packed_bytes(&slot->views[i]) + RESULT_ALIGNMENT - 1) & -RESULT_ALIGNMENT;
    }
    return job_check(job, slot_reserve(slot, job->client, size));
}

static bool tile_send(struct tile_writer *writer)
{
    struct job *job = writer->source->job;
    const struct output_spec *spec = &writer->spec;
    struct slot *slot = &writer->save->slots[writer->sent++ % SLOTS];
    slot_clear(slot);
    struct operands tile, whole = output_spec_operands(spec, writer->source->tensor);
    bool sent = job_check(job, tiling_take(&tile, &writer->tiling, &whole)) &&
                slot_lay_out(slot, spec, axf_tensor_view(tile.of[ROLE_INPUT]), job) &&
                source_check(writer->source, slot_run(slot, spec, &tile));
    operands_release(&tile);
    return sent;
}

// Waits for the oldest tile, and writes it out while the daemon works on the next.
static bool tile_take(struct tile_writer *writer, size_t first)
{
    struct save *save = writer->save;
    const struct slot *slot = &save->slots[writer->taken++ % SLOTS];
    if (!job_check(&save->work->job, axf_wait(slot->request, -1)))
        return false;
    // A smaller last tile must not move `auto` to another device.
    if (slot->result) {
        snprintf(writer->device, sizeof writer->device, "%s", axf_result_device(slot->result));
        writer->spec.device = writer->device;
    }
    writer->done += slot->input_bytes;
    progress_advance(writer->done, packed_bytes(&writer->source->view));
    if (!writer->tiling.ended && !tile_send(writer))
        return false;

    const char *region = axf_tensor_data(slot->region);
    for (size_t i = 0; i < writer->spec.count; i++) {
        size_t size = packed_bytes(&slot->views[i]);
        if (size > 0 && !save_fill(save, first + i, region + slot->views[i].offset, size))
            return false;
    }
    return true;
}

bool save_made(struct save *save, struct source *source, const struct output_spec *spec)
{
    size_t first = save->filled;
    save->filled += spec->count;
    struct tile_writer writer = {.save = save, .source = source, .spec = *spec};
    axf_dtype dtype = source->view.dtype;
    const int64_t width =
        spec->args ? args_width(spec->args, dtype) : (int64_t)axf_dtype_size(dtype);
    tiling_init(&writer.tiling, &source->view, spec->kept, width);
    if (!(tiling_ascends(&writer.tiling) || source_make_seekable(source)) || !source_attach(source))
        return false;
    tiling_fit_chunks(&writer.tiling, source->tensor, width);

    progress_advance(0, packed_bytes(&source->view));
    bool done = tile_send(&writer);
    while (done && writer.taken < writer.sent)
        done = tile_take(&writer, first);
    return done;
}

bool save_close(struct save *save, bool complete)
{
    for (size_t i = 0; i < SLOTS; i++) {
        slot_clear(&save->slots[i]);
        axf_tensor_release(save->slots[i].region);
    }
    complete = complete && save_check(save, output_complete(&save->output, &save->failure)) &&
               overwrite_approve(save->work, save->path, &save->output.file, 0);
    interrupt_hold();
    complete =
        complete && save_check(save, atomic_file_publish(&save->output.file, &save->failure));
    output_close(&save->output);
    interrupt_resume(NULL);
    free(save);
    return complete;
}

// Runners for the first OpenCL device, with its own size and with that of a large GPU.
#include "kernels/opencl/launch.h"
#include "kernels/opencl/programs.h"
#include "tests/kernels/devices.h"
#include "tests/support/memory.h"

static struct card card;
static struct stream stream;

struct way {
    enum chunking chunking;
    int64_t items; // that keep the card busy; 0 for its own number
};

static int chunk_run(void *data, struct launch *launch)
{
    struct target target = *launch->reduce.target;
    target.may_overflow = true;
    launch->reduce.target = &target;
    launch->operands[ROLE_INPUT].memory = (struct memory){.data = data, .resident = true};
    opencl_launch(&stream, launch);
    return stream.result;
}

static cl_mem buffer_upload(const void *data, int64_t bytes)
{
    cl_mem buffer = stream_allocate(&stream, bytes, 0);
    if (bytes > 0)
        STREAM_TRY(&stream, cl.EnqueueWriteBuffer(stream.commands, buffer, CL_TRUE, 0,
                                                  (size_t)bytes, data, 0, NULL, NULL));
    return buffer;
}

static void buffer_take_back(void *data, cl_mem buffer, int64_t bytes)
{
    STREAM_TRY(&stream, cl.EnqueueReadBuffer(stream.commands, buffer, CL_TRUE, 0, (size_t)bytes,
                                             data, 0, NULL, NULL));
    cl.ReleaseMemObject(buffer);
}

static void opencl_trial_run(struct outcome *outcome, const struct runner *runner,
                             const struct trial *trial)
{
    const struct way *way = runner->context;
    const int64_t own_items = card.items;
    card.items = way->items ? way->items : own_items;
    struct run run;
    run_prepare(&run, trial, &opencl_chunk_limits, way->chunking);
    outcome->memory = memset(memory_take(run.slab_bytes, 1), SLAB_FILL, (size_t)run.slab_bytes);
    struct flags flags = {0};
    cl_mem data = buffer_upload(trial->data, trial->bytes),
           slab = buffer_upload(outcome->memory, run.slab_bytes);
    stream.flags.buffer = buffer_upload(&flags, sizeof flags);
    run_chunks(&run, (void *)slab, chunk_run, data);
    buffer_take_back(outcome->memory, slab, run.slab_bytes);
    buffer_take_back(&flags, stream.flags.buffer, sizeof flags);
    cl.ReleaseMemObject(data);
    card.items = own_items;

    struct error error = {0};
    stream_check(&stream, "opencl:0", &error);
    snprintf(outcome->error, sizeof outcome->error, "%.255s", error.message);
    outcome->overflowed = flags.overflowed;
    run_collect(outcome, &run);
}

void opencl_open(struct harness *harness)
{
    static struct way usual, small = {CHUNKS_SMALL, 0}, spanning = {CHUNKS_SPANNING, 0},
                             large = {CHUNKS_USUAL, 1 << 18};
    opencl_admit();
    int count;
    struct error error;
    if (!cards_count(&count, &error) || !card_describe(&card, 0, &error))
        device_missing("opencl", error.message);
    card.has_traversals = true;
    card.context = cl.CreateContext(NULL, 1, &card.id, NULL, NULL, NULL);
    cr_assert_not_null(card.context);
    stream_open(&stream, &card);

    harness_start(harness);
    harness->native = true;
    harness_add(harness, &(struct runner){"opencl", opencl_trial_run, &usual, false});
    harness_add(harness, &(struct runner){"opencl/again", opencl_trial_run, &usual, true});
    harness_add(harness, &(struct runner){"opencl/small-chunks", opencl_trial_run, &small, false});
    harness_add(harness, &(struct runner){"opencl/spanning", opencl_trial_run, &spanning, false});
    harness_add(harness, &(struct runner){"opencl/large-card", opencl_trial_run, &large, false});
}

void opencl_close(struct harness *harness)
{
    stream_close(&stream);
    programs_release(&card);
    cl.ReleaseContext(card.context);
    harness_finish(harness);
}

// The stage of a histogram, which is counted straight into its result, or into a state's table.
#include "kernels/devices/transfer.h"
#include "kernels/engine/stage.h"
#include "kernels/plan/arithmetic.h"

enum {
    STEP_WORDS = 4 << 20 // of the result, that one step prepares
};

static int64_t edges_bytes(const struct pipeline *pipeline)
{
    return (pipeline->histogram.binning.bins + 1) * (int64_t)sizeof(double);
}

static void edges_reserve(struct pipeline *pipeline)
{
    pipeline->histogram.edges_offset = scratch_reserve(pipeline, edges_bytes(pipeline));
}

// The copy has a step to itself, since the next may stage an operand.
static enum stage_outcome edges_init(struct pipeline *pipeline)
{
    if (pipeline->at.moved > 0)
        return STAGE_DONE;
    pipeline->at.moved = edges_bytes(pipeline);
    struct device *device = pipeline->device;
    struct plan bytes;
    transfer_build_bytes(&bytes, 0, pipeline->histogram.edges_offset, edges_bytes(pipeline));
    struct launch copy = {.kind = LAUNCH_COPY,
                          .plan = &bytes,
                          .operands = {{{.data = (void *)pipeline->histogram.edges}, DTYPE_U8}},
                          .destination = {.data = pipeline->scratch, .resident = device->discrete}};
    return device->class->launch(device, &copy, pipeline->error) ? STAGE_CONTINUES : STAGE_FAILED;
}

// The result starts from zeros, or from a state's counts.
static enum stage_outcome histogram_init(struct pipeline *pipeline)
{
    int index = pipeline->histogram.result;
    int64_t first = pipeline->at.moved;
    int64_t left = pipeline->results[index].bytes / WORD_BYTES - first;
    struct launch launch = {
        .kind = LAUNCH_CLEAR,
        .words = {.to = ref_add(result_ref(pipeline, index), first * WORD_BYTES),
                  .count = lesser(left, STEP_WORDS)}};
    pipeline->at.moved += launch.words.count;
    if (!pipeline_launch(pipeline, &launch))
        return STAGE_FAILED;
    if (pipeline->state) {
        launch.kind = LAUNCH_ADD;
        launch.words.from = state_ref(pipeline, pipeline->histogram.state_word + first);
        if (!pipeline_launch(pipeline, &launch))
            return STAGE_FAILED;
    }
    return left > STEP_WORDS ? STAGE_CONTINUES : STAGE_DONE;
}

static bool histogram_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    struct ref counters = pipeline->state ? state_ref(pipeline, pipeline->histogram.state_word)
                                          : result_ref(pipeline, pipeline->histogram.result);
    struct table_arguments table = {.binning = &pipeline->histogram.binning, .counters = counters};
    if (pipeline->histogram.edges)
        table.edges = scratch_ref(pipeline, pipeline->histogram.edges_offset);
    return pipeline_launch(pipeline,
                           &(struct launch){.kind = LAUNCH_COUNT, .plan = chunk, .table = table});
}

void histogram_add(struct pipeline *pipeline, const struct spec *spec, int64_t state_word)
{
    static const struct stage edges = {.reserve = edges_reserve, .init = edges_init};
    static const struct stage whole = {.init = histogram_init, .chunk = histogram_chunk};
    static const struct stage batch = {.chunk = histogram_chunk};
    static const struct stage finish = {.init = histogram_init};
    if (!(spec_traits(spec) & OP_BINNED))
        return;
    binning_of_edges(&pipeline->histogram.binning, spec);
    pipeline->histogram.state_word = state_word;
    pipeline->histogram.edges = spec->edges;
    if (spec->edges)
        pipeline_add_stage(pipeline, &edges);
    for (int i = 0; i < pipeline->result_count; i++) {
        if (op_traits(pipeline->results[i].op) & OP_BINNED) {
            pipeline->histogram.result = i;
            pipeline->results[i].incremental = true;
        }
    }
    pipeline_add_stage(pipeline, pipeline->action == STATE_ADD      ? &batch
                                 : pipeline->action == STATE_FINISH ? &finish
                                                                    : &whole);
}

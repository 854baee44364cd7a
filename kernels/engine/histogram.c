// The stage of a histogram, which is counted straight into its result, or into a state's table. A
// weighted one always has a table, of exact totals, which are rounded at the end.
#include "kernels/devices/transfer.h"
#include "kernels/engine/stage.h"
#include "kernels/plan/arithmetic.h"
#include "proto/total.h"

enum {
    STEP_WORDS = 4 << 20,    // of the result, that one step prepares
    TOTALS_BYTES = 32 << 20, // of a chunk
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

static bool count_launch(struct pipeline *pipeline, const struct plan *chunk, struct ref counters)
{
    struct table_arguments table = {.binning = &pipeline->histogram.binning, .counters = counters};
    if (pipeline->histogram.edges)
        table.edges = scratch_ref(pipeline, pipeline->histogram.edges_offset);
    return pipeline_launch(pipeline,
                           &(struct launch){.kind = LAUNCH_COUNT, .plan = chunk, .table = table});
}

static bool histogram_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    return count_launch(pipeline, chunk,
                        pipeline->state ? state_ref(pipeline, pipeline->histogram.state_word)
                                        : result_ref(pipeline, pipeline->histogram.result));
}

// ---- With weights -------------------------------------------------------------------------------

int histogram_counter_words(const struct spec *spec)
{
    return spec->flags & SPEC_WEIGHTED ? total_format_of(DTYPE_F64).words : 1;
}

void histogram_choose_sum(struct reduction *reduction)
{
    reduction_init(reduction, &(struct reduction_options){.ops = OP_BIT(OP_SUM)});
}

// Of so many of the plan's outputs.
static int64_t totals_words(const struct pipeline *pipeline, int64_t outputs)
{
    return pipeline_rows(pipeline, outputs) * pipeline->histogram.binning.bins *
           total_format_of(DTYPE_F64).words;
}

static void totals_reserve(struct pipeline *pipeline)
{
    const int64_t bytes = totals_words(pipeline, pipeline->tiling.outputs) * WORD_BYTES;
    pipeline->histogram.totals_offset = scratch_reserve(pipeline, bytes);
    pipeline_count_table(pipeline, bytes);
}

static bool totals_round(struct pipeline *pipeline, const struct plan *chunk, struct ref totals)
{
    struct reduction sum;
    histogram_choose_sum(&sum);
    struct plan bins;
    plan_spread(&bins, chunk, pipeline_rows(pipeline, pipeline->histogram.binning.bins));
    bins.dtype = DTYPE_F64;
    struct target target = {.states = totals, .last = true};
    target.results[OP_SUM] = result_ref(pipeline, pipeline->histogram.result);
    return pipeline_launch(
        pipeline,
        &(struct launch){.kind = LAUNCH_REDUCE, .plan = &bins, .reduce = {&sum, &target}});
}

static bool totals_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    const struct ref totals = scratch_ref(pipeline, pipeline->histogram.totals_offset);
    struct plan numbered;
    plan_number_outputs(&numbered, chunk);
    return (pipeline->at.level > 0 ||
            pipeline_clear(pipeline, totals, totals_words(pipeline, plan_outputs(chunk)))) &&
           count_launch(pipeline, &numbered, totals) &&
           (!chunk_is_last(pipeline) || totals_round(pipeline, chunk, totals));
}

// The chunks of a finish are runs of outputs.
static bool totals_finish_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    return totals_round(pipeline, chunk,
                        state_ref(pipeline, pipeline->histogram.state_word +
                                                totals_words(pipeline, chunk->first_output)));
}

// ---- Choosing -----------------------------------------------------------------------------------

void histogram_add(struct pipeline *pipeline, const struct spec *spec, int64_t state_word)
{
    static const struct stage edges = {.reserve = edges_reserve, .init = edges_init};
    static const struct stage whole = {.init = histogram_init, .chunk = histogram_chunk};
    static const struct stage batch = {.chunk = histogram_chunk};
    static const struct stage finish = {.init = histogram_init};
    static const struct stage weighted = {.reserve = totals_reserve, .chunk = totals_chunk};
    static const struct stage weighted_finish = {.chunk = totals_finish_chunk};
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
    if (pipeline->action == STATE_ADD) {
        pipeline_add_stage(pipeline, &batch);
    } else if (spec->flags & SPEC_WEIGHTED) {
        pipeline_limit_table(pipeline, TOTALS_BYTES,
                             spec->bin_count * histogram_counter_words(spec) * WORD_BYTES);
        pipeline_add_stage(pipeline, pipeline->state ? &weighted_finish : &weighted);
    } else {
        pipeline_add_stage(pipeline, pipeline->state ? &finish : &whole);
    }
}

// The stage of top-k. Elements are offered to a table (kernels/ops/top.h), which is a state's or
// lies in scratch memory, and which is sorted into the results at the end.
#include "kernels/engine/stage.h"

enum {
    TABLE_BYTES = 32 << 20 // of a chunk
};

void top_choose(struct top *top, const struct spec *spec)
{
    *top = (struct top){.dtype = spec->input.dtype,
                        .k = spec_k(spec),
                        .omit_nan = spec->flags & SPEC_OMIT_NAN,
                        .magnitudes = spec->flags & SPEC_MAGNITUDES};
    if (spec_find(spec, OP_TOPK) || spec_find(spec, OP_ARGTOPK))
        top->least[top->direction_count++] = false;
    if (spec_find(spec, OP_BOTTOMK) || spec_find(spec, OP_ARGBOTTOMK))
        top->least[top->direction_count++] = true;
}

// Of so many of the plan's outputs.
static int64_t table_words(const struct pipeline *pipeline, int64_t outputs)
{
    return pipeline_rows(pipeline, outputs) * top_row_words(&pipeline->top.wanted);
}

static bool top_launch(struct pipeline *pipeline, enum launch_kind kind, const struct plan *chunk,
                       struct ref table)
{
    struct ref results[OP_END] = {0};
    const bool stores = kind == LAUNCH_TOP_STORE || !table.buffer;
    for (int i = 0; i < pipeline->result_count && stores; i++)
        results[pipeline->results[i].op] = result_ref(pipeline, i);
    return pipeline_launch(
        pipeline, &(struct launch){
                      .kind = kind, .plan = chunk, .top = {&pipeline->top.wanted, table, results}});
}

static bool top_needs_table(const struct pipeline *pipeline)
{
    return pipeline->tiling.depth > 1 || !pipeline->device->selects_top;
}

static void top_reserve(struct pipeline *pipeline)
{
    const int64_t bytes = table_words(pipeline, pipeline->tiling.outputs) * WORD_BYTES;
    pipeline->top.table_offset = scratch_reserve(pipeline, top_needs_table(pipeline) ? bytes : 0);
    pipeline_count_table(pipeline, bytes);
}

static bool top_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    if (!top_needs_table(pipeline))
        return top_launch(pipeline, LAUNCH_TOP_ADD, chunk, (struct ref){0});
    const struct ref table = scratch_ref(pipeline, pipeline->top.table_offset);
    struct plan numbered, rows;
    plan_number_outputs(&numbered, chunk);
    return (pipeline->at.level > 0 ||
            pipeline_clear(pipeline, table, table_words(pipeline, plan_outputs(chunk)))) &&
           top_launch(pipeline, LAUNCH_TOP_ADD, &numbered, table) &&
           (!chunk_is_last(pipeline) ||
            top_launch(pipeline, LAUNCH_TOP_STORE, chunk_rows(&rows, pipeline, chunk), table));
}

// The chunks of a finish are runs of outputs.
static bool state_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    const bool stores = pipeline->action == STATE_FINISH;
    const int64_t word =
        pipeline->top.state_word + (stores ? table_words(pipeline, chunk->first_output) : 0);
    return top_launch(pipeline, stores ? LAUNCH_TOP_STORE : LAUNCH_TOP_ADD, chunk,
                      state_ref(pipeline, word));
}

void top_add(struct pipeline *pipeline, const struct spec *spec, int64_t state_word)
{
    static const struct stage whole = {.reserve = top_reserve, .chunk = top_chunk};
    static const struct stage state = {.chunk = state_chunk};
    if (!(spec_traits(spec) & OP_TOP))
        return;
    top_choose(&pipeline->top.wanted, spec);
    pipeline->top.state_word = state_word;
    if (pipeline->action != STATE_ADD)
        pipeline_limit_table(pipeline, TABLE_BYTES,
                             top_row_words(&pipeline->top.wanted) * WORD_BYTES);
    pipeline_add_stage(pipeline, pipeline->state ? &state : &whole);
}

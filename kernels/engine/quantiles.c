// The stages of quantiles. A slice is the elements of one output.
//
// - Short slices are searched whole.
// - Long ones are counted by their keys' highest digit, and then by each next digit among the keys
//   that may still hold a wanted rank. Approximate quantiles take just one, rounded, digit.
// - With labels, slices are searched whole as long as one fits a chunk, since it is sorted anyway;
//   but only by a device that can.
// - A state counts every batch into one table, which is ranked at the finish.
#include "kernels/engine/stage.h"
#include "kernels/plan/arithmetic.h"

enum {
    // For the table of one group of outputs. Slices are long, so a group still has much to read.
    GROUP_TABLE_BYTES = 32 << 20,
    // In a chunk of whole slices. A short slice costs more for its quantiles than for its bytes.
    SELECT_MAX_QUANTILES = 4 << 20,
    // Of all the outputs' rounded tables. Beyond that, exact quantiles are quicker.
    ROUNDED_MAX_BYTES = 256 << 20,
    LABELLED_MAX_LENGTH = 1 << 25, // of a slice that is searched whole
    // Beyond this for one output's groups, longer slices are searched whole, and then digits
    // narrow.
    LABELLED_TABLE_BYTES = 256 << 20,
    COSTLY_MAX_LENGTH = 1 << 28,
    NARROW_DIGIT_BITS = 4,
    NARROW_MAX_LENGTH = 1024, // of a group, on average, that a row of wider digits would outweigh
};

static void binning_choose(struct binning *binning, const struct pipeline *pipeline, int digit)
{
    const struct quantiles *wanted = &pipeline->quantiles.wanted;
    const struct plan *plan = &pipeline->plan;
    if (pipeline->quantiles.one_pass)
        binning_of_state(binning, plan->dtype, wanted->magnitudes);
    else
        binning_of_digit(binning, plan->dtype, pipeline->quantiles.digit_width, wanted->count,
                         digit, wanted->magnitudes);
}

// A launch that is not a count may write the results.
static bool table_launch(struct pipeline *pipeline, enum launch_kind kind, const struct plan *chunk,
                         struct table_arguments table)
{
    struct ref results[QUANTILES_MAX];
    table.quantiles = &pipeline->quantiles.wanted;
    if (kind != LAUNCH_COUNT && pipeline->at.pass == pipeline->passes - 1) {
        table.results = results;
        for (int i = 0, number = 0; i < pipeline->result_count; i++)
            if (op_traits(pipeline->results[i].op) & OP_RANKED)
                results[number++] = result_ref(pipeline, i);
    }
    return pipeline_launch(pipeline, &(struct launch){.kind = kind, .plan = chunk, .table = table});
}

static bool slices_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    return table_launch(pipeline, LAUNCH_SELECT, chunk, (struct table_arguments){0});
}

static void digits_reserve(struct pipeline *pipeline)
{
    const int64_t rows = pipeline_rows(pipeline, pipeline->tiling.outputs);
    int64_t cursors = pipeline->passes > 1 ? 2 * pipeline->quantiles.wanted.count : 0;
    int64_t table_bytes = rows * pipeline->quantiles.row_bytes;
    pipeline->quantiles.table_offset = scratch_reserve(pipeline, table_bytes);
    pipeline->quantiles.cursor_offset =
        scratch_reserve(pipeline, rows * cursors * (int64_t)sizeof(struct cursor));
    pipeline_count_table(pipeline, table_bytes);
}

static bool digits_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    struct binning binning;
    binning_choose(&binning, pipeline, pipeline->at.pass);
    struct table_arguments table = {
        .binning = &binning, .counters = scratch_ref(pipeline, pipeline->quantiles.table_offset)};
    if (pipeline->passes > 1)
        table.cursors = scratch_ref(pipeline, pipeline->quantiles.cursor_offset);
    const int64_t words = pipeline_rows(pipeline, plan_outputs(chunk)) * binning.row_words;
    struct plan numbered, rows;
    plan_number_outputs(&numbered, chunk);
    return (pipeline->at.level > 0 || pipeline_clear(pipeline, table.counters, words)) &&
           table_launch(pipeline, LAUNCH_COUNT, &numbered, table) &&
           (!chunk_is_last(pipeline) ||
            table_launch(pipeline, LAUNCH_RANK, chunk_rows(&rows, pipeline, chunk), table));
}

static const struct stage slices_stage = {.chunk = slices_chunk};
static const struct stage digits_stage = {
    .every_pass = true, .reserve = digits_reserve, .chunk = digits_chunk};

static void digits_plan(struct pipeline *pipeline)
{
    struct binning binning = {.shift = 1};
    int64_t row_words = 1;
    for (pipeline->passes = 0; binning.shift > 0; pipeline->passes++) {
        binning_choose(&binning, pipeline, pipeline->passes);
        row_words = greater(row_words, binning.row_words);
    }
    pipeline->quantiles.row_bytes = row_words * WORD_BYTES;
    pipeline_limit_table(pipeline, GROUP_TABLE_BYTES, pipeline->quantiles.row_bytes);
}

void quantiles_count_digits(struct pipeline *pipeline)
{
    pipeline->whole_slices = false;
    if (plan_length(&pipeline->plan) / pipeline->group_count <= NARROW_MAX_LENGTH)
        pipeline->quantiles.digit_width = NARROW_DIGIT_BITS;
    digits_plan(pipeline);
    for (int i = 0; i < pipeline->stage_count; i++)
        if (pipeline->stages[i] == &slices_stage)
            pipeline->stages[i] = &digits_stage;
}

// The chunks of a finish are runs of outputs.
static bool state_chunk(struct pipeline *pipeline, const struct plan *chunk)
{
    struct binning binning;
    binning_choose(&binning, pipeline, 0);
    bool ranks = pipeline->action == STATE_FINISH;
    int64_t word =
        pipeline->quantiles.state_word + (ranks ? chunk->first_output * binning.row_words : 0);
    return table_launch(
        pipeline, ranks ? LAUNCH_RANK : LAUNCH_COUNT, chunk,
        (struct table_arguments){.binning = &binning, .counters = state_ref(pipeline, word)});
}

static bool quantiles_are_rounded(const struct spec *spec, const struct pipeline *pipeline)
{
    const struct plan *plan = &pipeline->plan;
    struct binning table;
    binning_of_state(&table, plan->dtype, false);
    return spec->flags & SPEC_APPROXIMATE && table.kind == BINNING_ROUNDED &&
           pipeline_rows(pipeline, plan_outputs(plan)) <=
               ROUNDED_MAX_BYTES / WORD_BYTES / table.row_words;
}

// Also returns the longest slice that is searched whole.
static int64_t digits_choose(struct pipeline *pipeline)
{
    const struct plan *plan = &pipeline->plan;
    const int count = pipeline->quantiles.wanted.count;
    const int width =
        binning_digit_width(plan->dtype, plan_length(plan) / pipeline_rows(pipeline, 1), count);
    const bool costly =
        pipeline->group_count * (2 * count << width) * WORD_BYTES > LABELLED_TABLE_BYTES;
    pipeline->quantiles.digit_width = costly ? NARROW_DIGIT_BITS : width;
    return !pipeline->group_count ? select_max_length(plan->dtype)
           : costly               ? COSTLY_MAX_LENGTH
                                  : LABELLED_MAX_LENGTH;
}

void quantiles_add(struct pipeline *pipeline, const struct spec *spec, int64_t state_word)
{
    static const struct stage state = {.chunk = state_chunk};
    const struct plan *plan = &pipeline->plan;
    struct quantiles *wanted = &pipeline->quantiles.wanted;
    wanted->count = 0;
    for (size_t i = 0; i < spec->op_count; i++)
        if (op_traits(spec->ops[i]) & OP_RANKED)
            wanted->fractions[wanted->count++] = spec->parameters[i];
    if (wanted->count == 0)
        return;
    wanted->omit_nan = spec->flags & SPEC_OMIT_NAN;
    wanted->magnitudes = spec->flags & SPEC_MAGNITUDES;
    pipeline->quantiles.state_word = state_word;
    pipeline->quantiles.one_pass = pipeline->state || quantiles_are_rounded(spec, pipeline);
    const int64_t longest = digits_choose(pipeline);

    if (pipeline->state) {
        pipeline_add_stage(pipeline, &state);
    } else if (pipeline->quantiles.one_pass || plan_length(plan) > longest) {
        digits_plan(pipeline);
        pipeline_add_stage(pipeline, &digits_stage);
    } else {
        pipeline->whole_slices = true;
        pipeline_limit_table(pipeline, SELECT_MAX_QUANTILES, wanted->count);
        pipeline_add_stage(pipeline, &slices_stage);
    }
}

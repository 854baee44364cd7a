#include "daemon/schedule/job.h"
#include "kernels/plan/arithmetic.h"

#include <stdlib.h>

enum {
    LAUNCH_MAX_ELEMENTS = 1 << 30,
    // For the table of one group of outputs. Slices are long, so a group still has much to read.
    GROUP_TABLE_BYTES = 32 << 20,
    SELECT_SLOWNESS = 8, // against reading, by which chunks shrink so that others get their turn
    // In a chunk of whole slices. A short slice costs more for its quantiles than for its bytes.
    SELECT_MAX_QUANTILES = 4 << 20,
};

bool agenda_open(struct job *job)
{
    if (job->agenda)
        return true;
    job->agenda = calloc(1, sizeof *job->agenda);
    if (!job->agenda)
        return host_memory_refuse(&job->error);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        job->agenda->operands[role].role = role;
    return true;
}

void agenda_destroy(struct agenda *agenda)
{
    if (!agenda)
        return;
    for (int which = 0; which < BESIDE_COUNT; which++)
        buffer_drop(agenda->operands[which].buffer);
    free(agenda);
}

static enum selection selection_choose(const struct job *job)
{
    const struct counting *counting = &job->agenda->counting;
    const struct plan *plan = &job->plan;
    if (counting->quantiles.count == 0)
        return SELECTION_NONE;
    if (job->kind != JOB_REDUCE)
        return SELECTION_TABLE;

    struct binning table;
    binning_of_state(&table, plan->dtype, false);
    if (counting->approximate && table.kind == BINNING_ROUNDED &&
        plan_outputs(plan) <= STATE_MAX_BYTES / WORD_BYTES / table.row_words)
        return SELECTION_TABLE;
    return plan_length(plan) <= select_max_length(plan->dtype) ? SELECTION_SLICES
                                                               : SELECTION_DIGITS;
}

void agenda_binning(struct binning *binning, const struct job *job, int digit)
{
    const struct quantiles *quantiles = &job->agenda->counting.quantiles;
    if (job->agenda->selection == SELECTION_TABLE)
        binning_of_state(binning, job->plan.dtype, quantiles->magnitudes);
    else
        binning_of_digit(binning, job->plan.dtype, plan_length(&job->plan), quantiles->count, digit,
                         quantiles->magnitudes);
}

// Counts the passes, and returns the most that an output takes of the table in scratch memory.
static int64_t digits_plan(struct job *job)
{
    struct agenda *agenda = job->agenda;
    agenda->digits = 1;
    if (job->kind != JOB_REDUCE || agenda->selection == SELECTION_NONE ||
        agenda->selection == SELECTION_SLICES)
        return 0;
    for (int64_t row_words = 0;; agenda->digits++) {
        struct binning binning;
        agenda_binning(&binning, job, agenda->digits - 1);
        row_words = greater(row_words, binning.row_words);
        if (binning.shift == 0)
            return row_words * WORD_BYTES;
    }
}

static struct tiling_limits limits_choose(struct job *job)
{
    struct agenda *agenda = job->agenda;
    struct tiling_limits limits = *job->device->class->launch_limits;
    bool whole_slices = agenda->selection == SELECTION_SLICES || job->kind == JOB_STATE_MERGE;
    if (whole_slices)
        limits.bytes /= SELECT_SLOWNESS;

    int64_t elements = LAUNCH_MAX_ELEMENTS;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        struct operand *operand = &agenda->operands[role];
        elements = lesser(elements, operand_choose_staging(operand, &job->plan, job->device));
        if (operand->buffer)
            elements = lesser(elements, limits.bytes / dtype_size(operand->dtype));
    }
    if (whole_slices) {
        elements = greater(elements, plan_length(&job->plan));
        limits.outputs = 1;
    }
    if (agenda->selection == SELECTION_SLICES)
        limits.whole_outputs = SELECT_MAX_QUANTILES / agenda->counting.quantiles.count;
    limits.bytes = elements * dtype_size(job->plan.dtype);

    bool staged = agenda->operands[ROLE_INPUT].staging != STAGING_NONE;
    if (!staged)
        limits = job_limit_chunks(job, limits);
    if (staged || whole_slices)
        limits.gap = 0;
    return limits;
}

void agenda_plan(struct job *job)
{
    struct agenda *agenda = job->agenda;
    struct operand *input = &agenda->operands[ROLE_INPUT];
    input->buffer = job->input;
    input->dtype = job->plan.dtype;
    input->swapped = job->plan.swapped;

    agenda->selection = selection_choose(job);
    int64_t row_bytes = digits_plan(job);
    struct tiling_limits limits = limits_choose(job);
    if (row_bytes > 0)
        limits.whole_outputs = greater(GROUP_TABLE_BYTES / row_bytes, 1);
    struct tiling *tiling = &job->progress.tiling;
    tiling_cut(tiling, &job->plan, &limits);

    int64_t cursors = agenda->digits > 1 ? 2 * agenda->counting.quantiles.count : 0;
    agenda->table_bytes = round_up(tiling->outputs * row_bytes, SCRATCH_ALIGNMENT);
    agenda->cursor_bytes =
        round_up(tiling->outputs * cursors * (int64_t)sizeof(struct cursor), SCRATCH_ALIGNMENT);
    agenda->scratch_bytes = agenda->table_bytes + agenda->cursor_bytes;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        struct operand *operand = &agenda->operands[role];
        if (operand->staging == STAGING_BY_CHUNK)
            operand->stage_bytes = lesser(operand->stage_bytes, tiling->outputs * tiling->length *
                                                                    dtype_size(operand->dtype));
        operand->stage_bytes = round_up(operand->stage_bytes, SCRATCH_ALIGNMENT);
        agenda->scratch_bytes += operand->stage_bytes;
    }
}

bool agenda_is_within(const struct job *job, int64_t bytes)
{
    const struct agenda *agenda = job->agenda;
    int64_t elements = plan_outputs(&job->plan) * plan_length(&job->plan);
    for (int which = 0; which < BESIDE_COUNT; which++) {
        const struct operand *operand = &agenda->operands[which];
        if (operand->buffer && (operand->end - operand->begin > bytes ||
                                elements > bytes / dtype_size(operand->dtype)))
            return false;
    }
    if (job->kind == JOB_STATE_FINISH)
        return job->input->bytes <= bytes;
    return agenda->table_bytes == 0 || job->progress.tiling.groups <= bytes / agenda->table_bytes;
}

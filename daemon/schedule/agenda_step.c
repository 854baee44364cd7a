// A step stages at most one operand, since a device takes one copy in a step. The step that stages
// a chunk's last operand also queues all that chunk's launches. Steps take effect in order, so one
// stage and one table serve every chunk, and the host never waits to learn a digit.
#include "daemon/schedule/results.h"
#include "kernels/plan/arithmetic.h"

enum {
    PREPARED_WORDS = 4 << 20 // of a histogram's result, in one step
};

static unsigned roles_staged(const struct agenda *agenda, enum staging staging)
{
    unsigned roles = 0;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        roles |= (unsigned)(agenda->operands[role].staging == staging) << role;
    return roles;
}

bool agenda_begin(struct job *job)
{
    struct agenda *agenda = job->agenda;
    agenda->operands[ROLE_INPUT].buffer = job->input; // a new state's has only now been made
    if (agenda->scratch_bytes == 0)
        return true;
    void *scratch;
    if (!job->lane->class->scratch_take(&scratch, job->lane, agenda->scratch_bytes, &job->error))
        return false;

    agenda->scratch = scratch;
    agenda->table = scratch;
    if (agenda->cursor_bytes > 0)
        agenda->cursors = (void *)(agenda->scratch + agenda->table_bytes);
    char *next = agenda->scratch + agenda->table_bytes + agenda->cursor_bytes;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        agenda->operands[role].stage = next;
        next += agenda->operands[role].stage_bytes;
    }
    agenda->unstaged = roles_staged(agenda, STAGING_ONCE) | roles_staged(agenda, STAGING_BY_CHUNK);
    return true;
}

void agenda_end(struct job *job)
{
    if (job->agenda->scratch)
        job->lane->class->scratch_return(job->lane, job->agenda->scratch,
                                         job->agenda->scratch_bytes);
}

static bool launch_run(struct job *job, const struct launch *launch)
{
    return job->lane->class->run(job->lane, launch, &job->error);
}

static bool words_clear(struct job *job, int64_t *words, int64_t count)
{
    return launch_run(job, &(struct launch){.kind = LAUNCH_CLEAR, .words = words, .count = count});
}

static int64_t *state_words(const struct job *job, enum state_part part)
{
    return (int64_t *)job_states(job)->data + job->agenda->first_words[part];
}

static struct launch launch_over(enum launch_kind kind, const struct job *job,
                                 const struct plan *chunk)
{
    const struct operand *operands = job->agenda->operands;
    return (struct launch){.kind = kind,
                           .plan = chunk,
                           .input = operand_data(&operands[ROLE_INPUT]),
                           .mask = operand_data(&operands[ROLE_MASK])};
}

// ---- Accumulators

static bool accumulators_run(struct job *job, const struct plan *chunk, const struct target *target)
{
    const struct operand *operands = job->agenda->operands;
    if (job->reduction.pass_count == 0)
        return true;
    if (!job->reduction.paired && !operands[ROLE_MASK].buffer) {
        struct memory source = job_input_memory(job);
        if (operands[ROLE_INPUT].staging != STAGING_NONE)
            source = (struct memory){.data = operands[ROLE_INPUT].stage,
                                     .resident = job->lane->discrete};
        return job->lane->class->reduce(job->lane, &job->reduction, chunk, &source, target,
                                        &job->error);
    }
    struct launch zip = launch_over(LAUNCH_REDUCE, job, chunk);
    zip.reduction = &job->reduction;
    zip.target = target;
    if (job->reduction.paired) {
        // To open or finish a state is to reduce no elements, of any tensor.
        const struct operand *other =
            &operands[operands[ROLE_OTHER].buffer ? ROLE_OTHER : ROLE_INPUT];
        zip.other = operand_data(other);
        zip.other_dtype = other->dtype;
    }
    return launch_run(job, &zip);
}

// ---- Histograms

// The histogram among the job's results, or -1.
static int histogram_find(const struct job *job)
{
    int index = job->result_count - 1;
    while (index >= 0 && job->results[index].op != OP_HISTOGRAM)
        index--;
    return index;
}

static int64_t histogram_unprepared_words(const struct job *job)
{
    int index = histogram_find(job);
    return index < 0 ? 0 : job->results[index].bytes / WORD_BYTES - job->agenda->prepared_words;
}

// The result starts from zeros, or from a state's counts.
static bool histogram_prepare(struct job *job)
{
    int64_t first = job->agenda->prepared_words;
    int64_t count = lesser(histogram_unprepared_words(job), PREPARED_WORDS);
    if (count == 0)
        return true;
    int64_t *words = (int64_t *)result_place(job, histogram_find(job)) + first;
    job->agenda->prepared_words += count;
    return words_clear(job, words, count) &&
           (job->kind != JOB_STATE_FINISH ||
            launch_run(job, &(struct launch){.kind = LAUNCH_ADD,
                                             .words = words,
                                             .saved = state_words(job, PART_HISTOGRAM) + first,
                                             .count = count}));
}

static bool chunk_count(struct job *job, const struct plan *chunk, const struct binning *binning,
                        int64_t *table)
{
    if (plan_length(chunk) == 0)
        return true;
    struct launch count = launch_over(LAUNCH_COUNT, job, chunk);
    count.binning = binning;
    count.words = table;
    count.cursors = binning->parts > 1 ? job->agenda->cursors : NULL;
    return launch_run(job, &count);
}

static bool histogram_run(struct job *job, const struct plan *chunk)
{
    const struct binning *binning = &job->agenda->counting.histogram;
    return binning->bins == 0 ||
           chunk_count(job, chunk, binning,
                       job->kind == JOB_REDUCE ? result_place(job, histogram_find(job))
                                               : state_words(job, PART_HISTOGRAM));
}

// ---- Quantiles

// Tells the quantiles where this step is to put them.
static void quantiles_aim(struct job *job)
{
    struct quantiles *quantiles = &job->agenda->counting.quantiles;
    for (int i = 0, number = 0; i < job->result_count; i++)
        if (job->results[i].op == OP_QUANTILE)
            quantiles->results[number++] = result_place(job, i);
}

static bool chunk_rank(struct job *job, const struct plan *chunk, const struct binning *binning,
                       int64_t *table)
{
    return launch_run(job, &(struct launch){.kind = LAUNCH_RANK,
                                            .plan = chunk,
                                            .binning = binning,
                                            .quantiles = &job->agenda->counting.quantiles,
                                            .cursors = job->agenda->cursors,
                                            .words = table});
}

static bool digit_run(struct job *job, const struct plan *chunk, const struct binning *binning)
{
    const struct progress *progress = &job->progress;
    int64_t *table = job->agenda->table;
    struct plan numbered;
    plan_number_outputs(&numbered, chunk);
    if (progress->level == 0 && !words_clear(job, table, plan_outputs(chunk) * binning->row_words))
        return false;
    return chunk_count(job, &numbered, binning, table) &&
           (progress->level < progress->tiling.depth - 1 || chunk_rank(job, chunk, binning, table));
}

static bool quantiles_run(struct job *job, const struct plan *chunk)
{
    struct agenda *agenda = job->agenda;
    if (agenda->selection == SELECTION_NONE)
        return true;
    if (agenda->selection == SELECTION_SLICES) {
        struct launch select = launch_over(LAUNCH_SELECT, job, chunk);
        select.quantiles = &agenda->counting.quantiles;
        return launch_run(job, &select);
    }
    struct binning binning;
    agenda_binning(&binning, job, agenda->digit);
    if (job->kind == JOB_REDUCE)
        return digit_run(job, chunk, &binning);
    int64_t *table = state_words(job, PART_QUANTILES);
    if (job->kind == JOB_STATE_FINISH) // whose chunks are runs of outputs
        return chunk_rank(job, chunk, &binning, table + chunk->first_output * binning.row_words);
    return chunk_count(job, chunk, &binning, table);
}

// ---- Chunks

// The plan has a slice for each output's accumulators, or for each counter.
static bool merge_run(struct job *job, const struct plan *chunk)
{
    const struct agenda *agenda = job->agenda;
    const char *data = operand_data(&agenda->operands[ROLE_INPUT]);
    struct launch merge = {
        .kind = agenda->merged_part == PART_ACCUMULATORS ? LAUNCH_MERGE : LAUNCH_ADD,
        .plan = &(struct plan){.dtype = agenda->state_dtype},
        .reduction = &job->reduction,
        .words = state_words(job, agenda->merged_part) + chunk->first_output * plan_length(chunk),
        .saved = (const void *)(data + chunk->offset),
        .count = plan_outputs(chunk),
        .index_shift = agenda->index_shift,
    };
    return launch_run(job, &merge);
}

static bool chunk_run(struct job *job, const struct plan *chunk)
{
    if (job->kind == JOB_STATE_MERGE)
        return merge_run(job, chunk);
    if (job->agenda->digit < job->agenda->digits - 1)
        return quantiles_run(job, chunk);
    struct target target;
    results_aim(&target, job);
    if (target.last)
        quantiles_aim(job);
    return accumulators_run(job, chunk, &target) && histogram_run(job, chunk) &&
           quantiles_run(job, chunk);
}

static void chunk_cut(struct plan *chunk, const struct job *job)
{
    const struct progress *progress = &job->progress;
    tiling_tile(chunk, &progress->tiling, &job->plan, progress->group, progress->level);
}

static bool operand_stage_next(struct job *job)
{
    struct agenda *agenda = job->agenda;
    const struct operand *operand = &agenda->operands[__builtin_ctz(agenda->unstaged)];
    agenda->unstaged &= agenda->unstaged - 1;
    if (operand->staging == STAGING_BY_CHUNK) {
        struct plan chunk;
        chunk_cut(&chunk, job);
        return operand_stage(operand, &chunk, job->lane, &job->error);
    }
    bool staged = operand_stage(operand, &job->plan, job->lane, &job->error);
    operand_redirect(&job->plan, operand);
    return staged;
}

static void agenda_advance(struct job *job, const struct plan *chunk)
{
    struct agenda *agenda = job->agenda;
    struct progress *progress = &job->progress;
    agenda->read_bytes += plan_bytes(chunk);
    progress->queued_bytes = agenda->read_bytes / agenda->digits;
    if (++progress->level == progress->tiling.depth) {
        progress->level = 0;
        agenda->digit = (agenda->digit + 1) % agenda->digits;
        progress->group += agenda->digit == 0;
    }
    // A group of one chunk stays in the stage for all its digits.
    if (progress->tiling.depth > 1 || agenda->digit == 0)
        agenda->unstaged = roles_staged(agenda, STAGING_BY_CHUNK);
}

bool agenda_step(struct job *job)
{
    struct agenda *agenda = job->agenda;
    if (!histogram_prepare(job))
        return false;
    if (histogram_unprepared_words(job) > 0)
        return true;
    if (agenda->unstaged != 0 && !operand_stage_next(job))
        return false;
    if (agenda->unstaged != 0)
        return true;

    struct plan chunk;
    chunk_cut(&chunk, job);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (agenda->operands[role].staging == STAGING_BY_CHUNK)
            operand_redirect(&chunk, &agenda->operands[role]);
    if (!chunk_run(job, &chunk))
        return false;
    agenda_advance(job, &chunk);
    return true;
}

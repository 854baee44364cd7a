// Save and Merge: runs of a running state's words, on their way out and in.
#include "daemon/rpc/state.h"
#include "kernels/devices/transfer.h"

#include <inttypes.h>

_Static_assert((int)PART_HISTOGRAM == AXFOLD__STATE_PART__STATE_PART_HISTOGRAM &&
                   (int)PART_QUANTILES == AXFOLD__STATE_PART__STATE_PART_QUANTILES,
               "parts have the protocol's numbers");

// Finds where a run of a part's words begins in the state's buffer.
static bool run_locate(int64_t *word, const struct state *state, int part, int64_t first,
                       int64_t count, struct error *error)
{
    if (part < 0 || part >= PART_COUNT)
        return error_set(error, STATUS_INVALID, "%d is not a part of a state", part);
    int64_t words = state->outputs * state->part_words[part];
    if (first < 0 || count < 0 || first > words - count)
        return error_set(error, STATUS_INVALID,
                         "%" PRId64 " words from %" PRId64
                         " lie outside the state's part %d, which has %" PRId64,
                         count, first, part, words);
    *word = state_first_word(state, (enum state_part)part) + first;
    return true;
}

static bool view_holds_words(const struct view *view)
{
    return view->dtype == DTYPE_I64 && view_is_contiguous(view) && !view->swapped &&
           view->offset % WORD_BYTES == 0;
}

static bool save_to_tensor(struct job *job, const struct view *source,
                           const Axfold__Tensor *message)
{
    struct view destination;
    if (!request_read_output(&destination, job, NULL, message))
        return false;
    if (!view_holds_words(&destination) || view_elements(&destination) != source->shape[0])
        return error_set(&job->error, STATUS_INVALID,
                         "the destination must be %" PRId64
                         " i64, contiguous in C order, aligned and little-endian",
                         source->shape[0]);
    job->results[job->result_count++] =
        (struct result){.dtype = DTYPE_I64, .bytes = job->input_bytes};
    job->result_view = *source;
    job->result_view.offset = destination.offset;
    transfer_build(&job->plan, source, &job->result_view);
    return request_place(job, "");
}

bool request_read_save(struct job *job, const Axfold__Save *save)
{
    struct grant words;
    struct view source;
    int64_t first;
    job->kind = JOB_STATE_SAVE;
    if (!request_check_fields(job, &save->base) || !state_find(&words, job, save->state) ||
        !run_locate(&first, words.state, (int)save->part, save->first_word, save->word_count,
                    &job->error) ||
        !view_init(&source, DTYPE_I64, 1, &save->word_count, &job->error))
        return false;
    source.offset = first * WORD_BYTES;
    job->input = buffer_hold(words.buffer);
    job->input_bytes = view_bytes(&source);
    return save->destination ? save_to_tensor(job, &source, save->destination)
                             : request_copy_to_reply(job, &source);
}

// The plan has a slice for each output's accumulators, or for each counter.
static bool merge_plan(struct job *job, const struct state *state, const struct view *saved,
                       int64_t first_word)
{
    int64_t count = saved->shape[0];
    bool accumulators = job->agenda->merged_part == PART_ACCUMULATORS;
    int64_t each = accumulators && count > 0 ? state->part_words[PART_ACCUMULATORS] : 1;
    if (first_word % each != 0 || count % each != 0)
        return error_set(&job->error, STATUS_INVALID,
                         "accumulators are merged in whole outputs, of %" PRId64 " words each",
                         each);
    struct view slices = {.dtype = DTYPE_I64,
                          .rank = 2,
                          .offset = saved->offset,
                          .shape = {count / each, each},
                          .strides = {each * WORD_BYTES, WORD_BYTES}};
    plan_build(&job->plan, &slices, 1 << 1, false);
    return true;
}

bool request_read_merge(struct job *job, struct packet *packet, const Axfold__Merge *merge)
{
    struct grant words;
    struct view saved;
    int64_t first;
    job->kind = JOB_STATE_MERGE;
    if (!request_check_fields(job, &merge->base) || !state_find(&words, job, merge->state) ||
        !request_read_input(&saved, job, packet, merge->words))
        return false;
    if (saved.rank != 1 || !view_holds_words(&saved))
        return error_set(&job->error, STATUS_INVALID,
                         "saved words must be i64 of one axis, packed, aligned and little-endian");
    if (merge->index_shift < 0)
        return error_set(&job->error, STATUS_INVALID,
                         "the index shift must be 0 or more, not %" PRId64, merge->index_shift);
    if (!run_locate(&first, words.state, (int)merge->part, merge->first_word, saved.shape[0],
                    &job->error) ||
        !agenda_open(job))
        return false;

    struct agenda *agenda = job->agenda;
    agenda->counting = (struct counting){0}; // a merge counts no elements
    agenda->state_dtype = words.state->question.input.dtype;
    agenda->merged_part = (enum state_part)merge->part;
    agenda->first_words[agenda->merged_part] = first;
    agenda->index_shift = merge->index_shift;
    job_add_output(job, buffer_hold(words.buffer), 0, words.bytes);
    return merge_plan(job, words.state, &saved, merge->first_word) && request_place(job, "");
}

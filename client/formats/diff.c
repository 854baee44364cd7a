#include "client/formats/diff.h"

#include "client/formats/file.h"

#include <stdlib.h>
#include <string.h>

const axf_op diff_ops[DIFF_MEASURES + 2] = {AXF_MAX_ABS_DIFF,   AXF_MAX_REL_DIFF,
                                            AXF_REL_L2_ERROR,   AXF_COSINE,
                                            AXF_COUNT_MISMATCH, AXF_FIRST_MISMATCH};

struct entry {
    const char *name;
    size_t index;
    bool taken;
};

static int name_compare(const void *first, const void *second)
{
    return strcmp(((const struct entry *)first)->name, ((const struct entry *)second)->name);
}

static int index_compare(const void *first, const void *second)
{
    size_t indices[] = {((const struct entry *)first)->index,
                        ((const struct entry *)second)->index};
    return (indices[0] > indices[1]) - (indices[0] < indices[1]);
}

static size_t tensors_count(const struct input *input)
{
    return input->many ? input->tensor_count : 1;
}

static bool input_is_piped(const struct input *input)
{
    return input->origin && input->origin->piped;
}

// `entries` has room for the tensors of the input that does not lead. Returns the pairs' number.
static size_t names_match(struct diff_pair *pairs, struct entry *entries,
                          const struct input *const inputs[2], int lead)
{
    const struct input *leader = inputs[lead], *follower = inputs[!lead];
    for (size_t i = 0; i < follower->tensor_count; i++)
        entries[i] = (struct entry){follower->tensors[i].name, i, false};
    qsort(entries, follower->tensor_count, sizeof *entries, name_compare);

    size_t count = 0;
    for (; count < leader->tensor_count; count++) {
        struct entry key = {.name = leader->tensors[count].name};
        struct entry *entry =
            bsearch(&key, entries, follower->tensor_count, sizeof *entries, name_compare);
        pairs[count].indices[lead] = count;
        pairs[count].indices[!lead] = entry && !entry->taken ? entry->index : DIFF_ABSENT;
        if (entry)
            entry->taken = true;
    }
    qsort(entries, follower->tensor_count, sizeof *entries, index_compare);
    for (size_t i = 0; i < follower->tensor_count; i++) {
        if (!entries[i].taken) {
            pairs[count].indices[lead] = DIFF_ABSENT;
            pairs[count++].indices[!lead] = i;
        }
    }
    return count;
}

bool diff_pair_up(struct diff_pair **pairs, size_t *count, const struct input *a,
                  const struct input *b, struct failure *failure)
{
    size_t counts[] = {tensors_count(a), tensors_count(b)};
    *pairs = NULL;
    *count = 1;
    if (counts[0] + counts[1] == 0 || (a->many != b->many && counts[b->many] == 0))
        return failure_set(failure, "no tensor matches; describe lists their names");
    if (a->many != b->many && counts[b->many] > 1)
        return failure_set(failure,
                           "one holds a single tensor and the other %zu; pick one with --match",
                           counts[b->many]);
    *pairs = calloc(counts[0] + counts[1], sizeof **pairs);
    struct entry *entries = calloc(counts[0] + counts[1], sizeof *entries);
    bool allocated = *pairs && entries;
    if (allocated && a->many && b->many)
        *count = names_match(*pairs, entries, (const struct input *const[]){a, b},
                             input_is_piped(b) && !input_is_piped(a));
    free(entries);
    return allocated || failure_set(failure, "out of memory");
}

bool diff_shapes_agree(const axf_view *a, const axf_view *b)
{
    return a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof a->shape[0]) == 0;
}

axf_status diff_start(axf_result **result, axf_tensor *a, axf_tensor *b,
                      const axf_reduce_options *options, axf_request **request)
{
    axf_reduce_options chosen = {.size = sizeof chosen,
                                 .device = options->device,
                                 .mask = options->mask,
                                 .other = b,
                                 .atol = options->atol,
                                 .rtol = options->rtol};
    return axf_reduce(result, a, diff_ops, sizeof diff_ops / sizeof diff_ops[0], &chosen, request);
}

void diff_findings_read(struct diff_findings *findings, const axf_view *view,
                        const axf_result *result)
{
    *findings = (struct diff_findings){
        .mismatches = *(const int64_t *)axf_result_data(result, DIFF_MEASURES)};
    for (size_t i = 0; i < DIFF_MEASURES; i++)
        findings->measures[i] = *(const double *)axf_result_data(result, i);
    if (findings->mismatches > 0)
        view_locate(findings->first, view,
                    *(const int64_t *)axf_result_data(result, DIFF_MEASURES + 1));
}

// Pairs the tensors of two inputs, like with like: first within checkpoints of the same label, then
// within the same folder. An input that is one file has neither, so there only names count.
#include "client/common/name_list.h"
#include "client/jobs/diff/diff.h"
#include "client/jobs/inputs/folder.h"
#include "client/jobs/inputs/selection.h"

#include <stdlib.h>
#include <string.h>

#define LEFT_OUT (DIFF_ABSENT - 1) // in a partner's place

struct entry {
    const char *scope; // a label, or its folder
    size_t scope_length;
    const char *name;
    size_t index;
};

struct side {
    struct input *input;
    size_t *partners; // for each tensor: its index on the other side, DIFF_ABSENT or LEFT_OUT
    struct entry *entries;
    size_t count; // of those
};

enum scope {
    SCOPE_CHECKPOINT,
    SCOPE_FOLDER,
    SCOPE_ALL,
    SCOPE_KEYS // by which a copy has the tensors whose names repeat
};

static const char *label_of(const struct input_tensor *tensor)
{
    return tensor->checkpoint ? tensor->checkpoint->label : "";
}

static int entry_compare(const struct entry *a, const struct entry *b)
{
    if (a->scope_length != b->scope_length)
        return a->scope_length < b->scope_length ? -1 : 1;
    int order = memcmp(a->scope, b->scope, a->scope_length);
    return order ? order : strcmp(a->name, b->name);
}

static int entry_order(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;
    int order = entry_compare(a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

// Lists the tensors that have no partner yet.
static void entries_sort(struct side *side, enum scope scope)
{
    side->count = 0;
    for (size_t i = 0; i < side->input->tensor_count; i++) {
        const struct input_tensor *tensor = &side->input->tensors[i];
        const char *label = label_of(tensor);
        size_t length = scope == SCOPE_CHECKPOINT ? strlen(label)
                        : scope == SCOPE_FOLDER   ? label_folder_length(label)
                                                  : 0;
        if (side->partners[i] == DIFF_ABSENT && !tensor->nameless)
            side->entries[side->count++] = (struct entry){
                label, length, scope == SCOPE_KEYS && tensor->key ? tensor->key : tensor->name, i};
    }
    qsort(side->entries, side->count, sizeof *side->entries, entry_order);
}

// A name that repeats within one checkpoint is paired in order. Among several, nothing says how.
static bool entry_check(const struct side *side, size_t place, struct failure *failure)
{
    const struct entry *entry = &side->entries[place];
    if (place + 1 == side->count || entry_compare(entry, entry + 1) != 0)
        return true;
    const struct input_tensor *first = &side->input->tensors[entry[0].index];
    const struct input_tensor *second = &side->input->tensors[entry[1].index];
    return first->checkpoint == second->checkpoint ||
           rivals_refuse(first->checkpoint->name, second->checkpoint->name, failure);
}

static bool names_match(struct side sides[2], enum scope scope, struct failure *failure)
{
    entries_sort(&sides[0], scope);
    entries_sort(&sides[1], scope);
    for (size_t i = 0, j = 0; i < sides[0].count && j < sides[1].count;) {
        const struct entry *a = &sides[0].entries[i], *b = &sides[1].entries[j];
        int order = entry_compare(a, b);
        if (order == 0) {
            if (scope != SCOPE_CHECKPOINT &&
                !(entry_check(&sides[0], i, failure) && entry_check(&sides[1], j, failure)))
                return false;
            sides[0].partners[a->index] = b->index;
            sides[1].partners[b->index] = a->index;
        }
        i += order <= 0;
        j += order >= 0;
    }
    return true;
}

static bool input_is_one_folder(const struct input *input)
{
    for (size_t i = 1; i < input->tensor_count; i++) {
        const char *first = label_of(input->tensors), *label = label_of(&input->tensors[i]);
        size_t length = label_folder_length(first);
        if (label_folder_length(label) != length || memcmp(first, label, length) != 0)
            return false;
    }
    return true;
}

// The tensors of a checkpoint stand together. Returns where those from `begin` end.
static size_t checkpoint_end(bool *paired, const struct side *side, size_t begin)
{
    const struct input_tensor *tensors = side->input->tensors;
    size_t end = begin;
    for (*paired = false;
         end < side->input->tensor_count && tensors[end].checkpoint == tensors[begin].checkpoint;
         end++)
        *paired |= side->partners[end] < LEFT_OUT;
    return end;
}

static struct entry base_entry(const struct input_tensor *tensor)
{
    return (struct entry){label_of(tensor), label_base_length(label_of(tensor)), "", 0};
}

// A second precision of a checkpoint that is being compared is no missing part of the other side.
static bool variants_leave_out(struct side *side, struct failure *failure)
{
    struct input *input = side->input;
    bool paired;
    side->count = 0;
    for (size_t begin = 0, end; begin < input->tensor_count; begin = end) {
        end = checkpoint_end(&paired, side, begin);
        if (paired)
            side->entries[side->count++] = base_entry(&input->tensors[begin]);
    }
    qsort(side->entries, side->count, sizeof *side->entries, entry_order);
    struct name_list names = {0};
    for (size_t begin = 0, end; begin < input->tensor_count; begin = end) {
        end = checkpoint_end(&paired, side, begin);
        struct entry base = base_entry(&input->tensors[begin]);
        if (paired || input->tensors[begin].nameless ||
            !bsearch(&base, side->entries, side->count, sizeof base, entry_order))
            continue;
        name_list_add(&names, input->tensors[begin].checkpoint->name);
        for (size_t i = begin; i < end; i++)
            side->partners[i] = LEFT_OUT;
    }
    return names.count == 0 ||
           remarks_add(&input->remarks, REMARK_OMISSION, failure,
                       "%s: left out, as a variant that the other side lacks: %s", input->path,
                       name_list_text(&names));
}

static bool sides_match(struct side sides[2], struct failure *failure)
{
    bool flat = input_is_one_folder(sides[0].input) && input_is_one_folder(sides[1].input);
    return names_match(sides, SCOPE_CHECKPOINT, failure) &&
           variants_leave_out(&sides[0], failure) && variants_leave_out(&sides[1], failure) &&
           names_match(sides, flat ? SCOPE_ALL : SCOPE_FOLDER, failure) &&
           (!flat || names_match(sides, SCOPE_KEYS, failure));
}

// A pair counts if either tensor is chosen, so that --floats keeps a weight that was quantised.
static size_t pairs_list(struct diff_pair *pairs, const struct side sides[2], int lead)
{
    size_t count = 0;
    for (int turn = 0; turn < 2; turn++) {
        int own = lead ^ turn;
        for (size_t i = 0; i < sides[own].input->tensor_count; i++) {
            size_t partner = sides[own].partners[i];
            bool paired = partner < LEFT_OUT;
            if (partner == LEFT_OUT || (paired && turn == 1) ||
                !(sides[own].input->tensors[i].chosen ||
                  (paired && sides[!own].input->tensors[partner].chosen)))
                continue;
            pairs[count].indices[own] = i;
            pairs[count++].indices[!own] = partner;
        }
    }
    return count;
}

static bool side_open(struct side *side, struct input *input)
{
    *side = (struct side){.input = input,
                          .partners = calloc(input->tensor_count + 1, sizeof *side->partners),
                          .entries = calloc(input->tensor_count + 1, sizeof *side->entries)};
    for (size_t i = 0; side->partners && i < input->tensor_count; i++)
        side->partners[i] = DIFF_ABSENT;
    return side->partners && side->entries;
}

static bool input_is_piped(const struct input *input)
{
    return input->origin && input->origin->piped;
}

static bool many_pair_up(struct diff_pair *pairs, size_t *count, struct input *a, struct input *b,
                         struct failure *failure)
{
    struct side sides[2] = {0};
    bool done = side_open(&sides[0], a) && side_open(&sides[1], b) ? sides_match(sides, failure)
                                                                   : failure_no_memory(failure);
    if (done)
        *count = pairs_list(pairs, sides, input_is_piped(b) && !input_is_piped(a));
    for (int i = 0; i < 2; i++) {
        free(sides[i].partners);
        free(sides[i].entries);
    }
    return done;
}

bool diff_pair_up(struct diff_pair **pairs, size_t *count, struct input *a, struct input *b,
                  struct failure *failure)
{
    *pairs = calloc(a->tensor_count + b->tensor_count + 1, sizeof **pairs);
    if (!*pairs)
        return failure_no_memory(failure);
    const struct input *many = b->many ? b : a;
    *count = !many->many;
    if (a->many && b->many) {
        if (!many_pair_up(*pairs, count, a, b, failure))
            return false;
    } else if (many->many) {
        for (size_t i = 0; i < many->tensor_count; i++)
            if (many->tensors[i].chosen && ++*count == 1)
                (*pairs)->indices[b->many] = i;
        if (*count > 1)
            return failure_set(failure,
                               "one holds a single tensor and the other %zu; pick one with {match}",
                               *count);
    }
    return *count > 0 || selection_refuse(&many->options.selection, failure);
}

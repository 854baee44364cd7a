// Pairs the tensors of two inputs, like with like: first within checkpoints of the same label, then
// within the same folder. An input that is one file has neither, so there only names count.
// Then come the names that a GGUF's tensors had in its source, and last the names less a prefix.
#include "client/jobs/diff/pairs.h"

#include "client/common/name_list.h"
#include "client/formats/format.h"
#include "client/jobs/diff/names.h"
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
    size_t *partners;     // for each tensor: its index on the other side, DIFF_ABSENT or LEFT_OUT
    char **aliases;       // for each tensor: the name that it goes by, if that is not its own
    bool *guessed;        // for each tensor: as in struct diff_pair
    struct prefix prefix; // only tensors that have it take part, and without it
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
        const char *name = scope == SCOPE_KEYS && tensor->key != tensor->name ? tensor->key
                           : side->aliases[i]                                 ? side->aliases[i]
                                                                              : tensor->name;
        if (side->partners[i] == DIFF_ABSENT && !tensor->nameless &&
            strncmp(name, side->prefix.text, side->prefix.length) == 0)
            side->entries[side->count++] =
                (struct entry){label, length, name + side->prefix.length, i};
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
            sides[0].guessed[a->index] = sides[0].prefix.length + sides[1].prefix.length > 0;
        }
        i += order <= 0;
        j += order >= 0;
    }
    return true;
}

static bool side_is_one_folder(const struct side *side)
{
    const char *first = NULL;
    for (size_t i = 0; i < side->input->tensor_count; i++) {
        if (side->partners[i] == LEFT_OUT)
            continue;
        const char *label = label_of(&side->input->tensors[i]);
        first = first ? first : label;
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

static bool input_has_primary(const struct input *input)
{
    for (size_t i = 0; i < input->tensor_count; i++)
        if (input->tensors[i].checkpoint && !input->tensors[i].checkpoint->secondary)
            return true;
    return false;
}

// A second precision of a checkpoint that is being compared is no missing part of the other side,
// and nor is a file of another format beside safetensors.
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
    const bool has_primary = input_has_primary(input);
    struct name_list names = {0};
    for (size_t begin = 0, end; begin < input->tensor_count; begin = end) {
        end = checkpoint_end(&paired, side, begin);
        struct entry base = base_entry(&input->tensors[begin]);
        const bool spare = has_primary && input->tensors[begin].checkpoint->secondary;
        if (paired ||
            !(spare || (!input->tensors[begin].nameless &&
                        bsearch(&base, side->entries, side->count, sizeof base, entry_order))))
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

// ---- Other names

static bool alias_set(struct side *side, size_t index, const char *name, const char *const *renames,
                      struct failure *failure)
{
    free(side->aliases[index]);
    side->aliases[index] = name_rename(name, renames ? renames : &(const char *){NULL});
    return side->aliases[index] ||
           failure_set(failure, "{rename} makes the name '%.200s' too long", name);
}

static bool input_is_converted(const struct input *input)
{
    for (size_t i = 0; i < input->tensor_count; i++)
        if (input->tensors[i].conversion.source)
            return true;
    return false;
}

// What the converter computes, and what it drops: the same frequencies, and a tied copy.
static bool conversion_leave_out(struct side *side, struct failure *failure)
{
    struct name_list names = {0};
    for (size_t i = 0; i < side->input->tensor_count; i++) {
        const struct input_tensor *tensor = &side->input->tensors[i];
        if (side->partners[i] != DIFF_ABSENT ||
            !(tensor->conversion.computed || tensor->tied ||
              text_ends_with(tensor->name, "rotary_emb.inv_freq")))
            continue;
        side->partners[i] = LEFT_OUT;
        name_list_add(&names, tensor->key);
    }
    return names.count == 0 || remarks_add(&side->input->remarks, REMARK_OMISSION, failure,
                                           "%s: left out, as what a conversion adds or drops: %s",
                                           side->input->path, name_list_text(&names));
}

static size_t pairs_count(const struct side *side)
{
    size_t count = 0;
    for (size_t i = 0; i < side->input->tensor_count; i++)
        count += side->partners[i] < LEFT_OUT;
    return count;
}

// Of a GGUF and a checkpoint that it may have been made from.
static bool sources_match(struct side sides[2], struct pairing pairing, struct failure *failure)
{
    const int own = input_is_converted(sides[1].input);
    if (input_is_converted(sides[0].input) == own)
        return true;
    struct side *side = &sides[own];
    const size_t before = pairs_count(side);
    for (size_t i = 0; i < side->input->tensor_count; i++) {
        const char *source = side->input->tensors[i].conversion.source;
        if (source && !alias_set(side, i, source, own == 0 ? pairing.renames : NULL, failure))
            return false;
    }
    return names_match(sides, SCOPE_ALL, failure) &&
           (pairs_count(side) == before ||
            (conversion_leave_out(&sides[0], failure) && conversion_leave_out(&sides[1], failure)));
}

static bool prefix_recurs(struct prefix prefix, const struct names *names)
{
    for (size_t i = 0; prefix.length > 0 && i < names->count; i++) {
        const char *name = names->items[i];
        if (*name && memmem(name + 1, strlen(name + 1), prefix.text, prefix.length))
            return true;
    }
    return false;
}

static bool prefixes_match(struct side sides[2], struct pairing pairing, struct failure *failure)
{
    struct names names[2];
    for (int i = 0; i < 2; i++) {
        entries_sort(&sides[i], SCOPE_ALL);
        names[i] = (struct names){calloc(sides[i].count + 1, sizeof(char *)), sides[i].count};
        for (size_t j = 0; names[i].items && j < names[i].count; j++)
            names[i].items[j] = sides[i].entries[j].name;
    }
    struct prefix found[2] = {0};
    const bool listed = names[0].items && names[1].items;
    const size_t count = listed ? prefixes_find(found, names, pairs_count(&sides[0])) : 0;
    const char *anchor = count > 0 && prefix_recurs(found[0], &names[0]) ? "^" : "";
    free(names[0].items);
    free(names[1].items);
    if (count == 0)
        return listed || failure_no_memory(failure);
    sides[0].prefix = found[0];
    sides[1].prefix = found[1];
    struct failure remark;
    failure_set(&remark, "%zu tensor%s paired as by {rename '%s%.*s=%.*s'}%s", count,
                count == 1 ? " was" : "s were", anchor, (int)found[0].length, found[0].text,
                (int)found[1].length, found[1].text,
                pairing.common ? "" : "; until that is given, the prefix is a difference");
    return names_match(sides, SCOPE_ALL, failure) &&
           remarks_add(&sides[0].input->remarks, REMARK_OMISSION, failure, "%s: %s",
                       sides[0].input->path, remark.text);
}

// ---- Both sides

static bool sides_match(struct side sides[2], struct pairing pairing, struct failure *failure)
{
    for (size_t i = 0; pairing.renames && i < sides[0].input->tensor_count; i++)
        if (!alias_set(&sides[0], i, sides[0].input->tensors[i].name, pairing.renames, failure))
            return false;
    if (!names_match(sides, SCOPE_CHECKPOINT, failure) || !variants_leave_out(&sides[0], failure) ||
        !variants_leave_out(&sides[1], failure))
        return false;
    if (!side_is_one_folder(&sides[0]) || !side_is_one_folder(&sides[1]))
        return names_match(sides, SCOPE_FOLDER, failure);
    return names_match(sides, SCOPE_ALL, failure) && names_match(sides, SCOPE_KEYS, failure) &&
           sources_match(sides, pairing, failure) &&
           (pairing.renames || prefixes_match(sides, pairing, failure));
}

// A pair counts if either tensor is chosen, so that --floats keeps a weight that was quantised.
static size_t pairs_list(struct diff_pair *pairs, const struct side sides[2], int lead, bool common)
{
    size_t count = 0;
    for (int turn = 0; turn < 2; turn++) {
        int own = lead ^ turn;
        for (size_t i = 0; i < sides[own].input->tensor_count; i++) {
            const struct input_tensor *tensor = &sides[own].input->tensors[i];
            size_t partner = sides[own].partners[i];
            bool paired = partner < LEFT_OUT;
            if (partner == LEFT_OUT || (paired ? turn == 1 : common && !tensor->nameless) ||
                !(tensor->chosen || (paired && sides[!own].input->tensors[partner].chosen)))
                continue;
            struct diff_pair *pair = &pairs[count++];
            pair->indices[own] = i;
            pair->indices[!own] = partner;
            pair->guessed = paired && !common && sides[0].guessed[pair->indices[0]];
        }
    }
    return count;
}

static bool side_open(struct side *side, struct input *input)
{
    const size_t count = input->tensor_count + 1;
    *side = (struct side){.input = input,
                          .partners = calloc(count, sizeof *side->partners),
                          .aliases = calloc(count, sizeof *side->aliases),
                          .guessed = calloc(count, sizeof *side->guessed),
                          .prefix.text = "",
                          .entries = calloc(count, sizeof *side->entries)};
    for (size_t i = 0; side->partners && i < input->tensor_count; i++)
        side->partners[i] = DIFF_ABSENT;
    return side->partners && side->aliases && side->guessed && side->entries;
}

static void side_close(struct side *side)
{
    for (size_t i = 0; side->aliases && i < side->input->tensor_count; i++)
        free(side->aliases[i]);
    free(side->aliases);
    free(side->partners);
    free(side->guessed);
    free(side->entries);
}

static bool input_is_piped(const struct input *input)
{
    return input->origin && input->origin->piped;
}

static bool many_pair_up(struct diff_pair *pairs, size_t *count, struct input *a, struct input *b,
                         struct pairing pairing, struct failure *failure)
{
    struct side sides[2] = {0};
    bool done = side_open(&sides[0], a) && side_open(&sides[1], b)
                    ? sides_match(sides, pairing, failure)
                    : failure_no_memory(failure);
    if (done && pairing.common && pairs_count(&sides[0]) == 0)
        done =
            failure_set(failure, "they have no tensor in common; {rename} pairs names that differ");
    if (done)
        *count = pairs_list(pairs, sides, input_is_piped(b) && !input_is_piped(a), pairing.common);
    side_close(&sides[0]);
    side_close(&sides[1]);
    return done;
}

// A pair, and the keys of the first names of its two tensors.
struct tie {
    struct diff_pair *pair;
    uintptr_t keys[2];
};

static int tie_compare(const void *first, const void *second)
{
    const struct tie *a = first, *b = second;
    const int order = memcmp(a->keys, b->keys, sizeof a->keys);
    return order ? order : (a->pair > b->pair) - (a->pair < b->pair);
}

static bool pairs_tie(struct diff_pair *pairs, size_t count, const struct input *const inputs[2],
                      struct failure *failure)
{
    struct tie *ties = calloc(count + 1, sizeof *ties);
    if (!ties)
        return failure_no_memory(failure);
    for (size_t i = 0; i < count; i++) {
        ties[i].pair = &pairs[i];
        for (int side = 0; side < 2; side++) {
            if (pairs[i].indices[side] == DIFF_ABSENT)
                continue;
            const struct input_tensor *tensor = &inputs[side]->tensors[pairs[i].indices[side]];
            ties[i].keys[side] = (uintptr_t)(tensor->tied ? tensor->tied : tensor->key);
        }
    }
    qsort(ties, count, sizeof *ties, tie_compare);
    for (size_t i = 1; i < count; i++)
        ties[i].pair->tied = memcmp(ties[i].keys, ties[i - 1].keys, sizeof ties->keys) == 0;
    free(ties);
    return true;
}

bool diff_pair_up(struct diff_pair **pairs, size_t *count, struct input *a, struct input *b,
                  struct pairing pairing, struct failure *failure)
{
    *pairs = calloc(a->tensor_count + b->tensor_count + 1, sizeof **pairs);
    if (!*pairs)
        return failure_no_memory(failure);
    const struct input *many = b->many ? b : a;
    *count = !many->many;
    if (a->many && b->many) {
        if (!many_pair_up(*pairs, count, a, b, pairing, failure) ||
            !pairs_tie(*pairs, *count, (const struct input *const[]){a, b}, failure))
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

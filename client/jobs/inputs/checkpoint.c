// What a checkpoint's name says, and which of several a command that takes one is to take.
#include "client/common/name_list.h"
#include "client/jobs/inputs/folder.h"
#include "client/jobs/inputs/inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool series_parse(struct series *series, const char *name)
{
    static const char digits[] = "0123456789";
    enum {
        MOST_DIGITS = 9
    };
    const char *base = basename(name);
    for (const char *of = base; (of = strstr(of, "of")); of++) {
        if (of - base < 2 || !strchr("-_", of[-1]) || of[2] != of[-1])
            continue;
        const char *number = of - 1, *total = of + strlen("of-");
        while (number > base && strchr(digits, number[-1]))
            number--;
        size_t widths[] = {(size_t)(of - 1 - number), strspn(total, digits)};
        if (!widths[0] || !widths[1] || widths[0] > MOST_DIGITS || widths[1] > MOST_DIGITS)
            continue;
        *series = (struct series){.start = (int)(number - name),
                                  .width = (int)widths[0],
                                  .end = (int)(total + widths[1] - name),
                                  .number = strtol(number, NULL, 10),
                                  .total = strtol(total, NULL, 10)};
        return series->number <= series->total;
    }
    return false;
}

static void text_cut(char *begin, const char *end)
{
    memmove(begin, end, strlen(end) + 1);
}

char *label_make(const char *name)
{
    static const char *const parts[] = {".index", ".safetensors", ".json"};
    char *label = strdup(name);
    struct series series;
    if (label && series_parse(&series, label))
        text_cut(label + series.start - (series.start > 0 && strchr("-_", name[series.start - 1])),
                 label + series.end);
    for (size_t i = 0; label && i < sizeof parts / sizeof *parts; i++)
        for (char *part; (part = strcasestr(label + label_folder_length(label), parts[i]));)
            text_cut(part, part + strlen(parts[i]));
    return label;
}

size_t label_folder_length(const char *label)
{
    return (size_t)(basename(label) - label);
}

size_t label_base_length(const char *label)
{
    static const char *const variants[] = {".fp16", ".bf16", ".fp32", ".fp8", ".ema", ".non_ema"};
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++)
        if (text_ends_with(label, variants[i]))
            return strlen(label) - strlen(variants[i]);
    return strlen(label);
}

static bool labels_are_akin(const char *first, const char *second)
{
    size_t length = label_base_length(first);
    return length == label_base_length(second) && memcmp(first, second, length) == 0;
}

bool checkpoint_begin(struct input *input, const struct weight_file *file, struct failure *failure)
{
    const char *name = file->name;
    struct checkpoint *checkpoint = malloc(sizeof *checkpoint);
    if (!checkpoint)
        return failure_no_memory(failure);
    *checkpoint = (struct checkpoint){input->checkpoints, NULL, label_make(name), file->is_index,
                                      file->kind == WEIGHT_MODEL};
    input->checkpoints = checkpoint;
    struct series series;
    if (!series_parse(&series, name))
        checkpoint->name = strdup(name);
    else if (asprintf(&checkpoint->name, "%.*s*%s", series.start, name,
                      name + series.start + series.width) < 0)
        checkpoint->name = NULL;
    return (checkpoint->name && checkpoint->label) || failure_no_memory(failure);
}

void checkpoints_free(struct checkpoint *checkpoints)
{
    while (checkpoints) {
        struct checkpoint *checkpoint = checkpoints;
        checkpoints = checkpoint->next;
        free(checkpoint->name);
        free(checkpoint->label);
        free(checkpoint);
    }
}

bool rivals_refuse(const char *first, const char *second, struct failure *failure)
{
    return failure_set(failure,
                       "it holds more than one checkpoint, such as %.200s and %.200s; name one, or "
                       "leave the others out with {exclude}",
                       first, second);
}

// Files without an index make up one checkpoint, unless a name repeats among them.
static bool namesakes_check(const struct input *input, struct failure *failure)
{
    for (size_t i = 0; i < input->tensor_count; i++) {
        const struct input_tensor *tensor = &input->tensors[i];
        if (tensor->rival && tensor->chosen)
            return rivals_refuse(tensor->rival->name, tensor->checkpoint->name, failure);
    }
    return true;
}

// A series is a whole checkpoint, and so is a file that has a library's name for one, or is of a
// format whose shards are always a series.
static bool checkpoint_is_whole(const struct checkpoint *checkpoint)
{
    const char *stem = checkpoint->label + label_folder_length(checkpoint->label);
    return checkpoint->secondary || strchr(checkpoint->name, '*') ||
           text_ends_with(stem, "model") || strcmp(stem, "consolidated") == 0;
}

static bool tensor_is_of(const struct input_tensor *tensor, const void *checkpoint)
{
    return tensor->checkpoint == checkpoint;
}

bool checkpoint_choose(struct input *input, struct failure *failure)
{
    if (input->tensor_count == 0 || !namesakes_check(input, failure))
        return input->tensor_count == 0;
    const struct checkpoint *first = input->tensors[0].checkpoint; // those with an index come first
    struct name_list others = {0};
    for (size_t i = 1; i < input->tensor_count; i++) {
        const struct checkpoint *other = input->tensors[i].checkpoint;
        if (other == input->tensors[i - 1].checkpoint)
            continue;
        if (other->indexed || labels_are_akin(first->label, other->label) ||
            (!first->indexed && (checkpoint_is_whole(first) || checkpoint_is_whole(other))))
            return rivals_refuse(first->name, other->name, failure);
        name_list_add(&others, other->name);
    }
    if (!first->indexed || others.count == 0)
        return true;
    input_drop(input, 0, tensor_is_of, first);
    return remarks_add(&input->remarks, REMARK_OMISSION, failure,
                       "%s: left out, as no part of %s: %s", input->path, first->name,
                       name_list_text(&others));
}

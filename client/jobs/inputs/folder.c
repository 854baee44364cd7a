// Reads a folder's weight files, a checkpoint at a time. A file that cannot be read, or is missing
// from its series, becomes a tensor with a cause, so that a part never passes for the whole.
#include "client/jobs/inputs/folder.h"

#include "client/common/name_list.h"
#include "client/formats/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool weights_read(struct input *input, struct input_file *file,
                         const struct weight_file *weights, struct failure *failure)
{
    const struct format *format = file->format;
    if (!format)
        return false;
    bool known = format->has_magic || format->checkpoint || format->scientific || weights->is_index;
    if (known && !format->read(input, file, failure))
        return false;
    // Many formats are zip archives, whose members would only be passed over.
    return (known && !(weights->kind >= WEIGHT_MODEL && format->in_container)) ||
           failure_set(failure, "it may hold weights, in a format that axfold does not read");
}

// A reader may lead to other files of the folder: shards, or a model's external data.
static void opened_take(struct weight_files *files, const struct input *input,
                        const struct input_file *first)
{
    for (const struct input_file *file = input->files; file != first; file = file->next) {
        struct weight_file *opened = weight_file_find(files, file->path);
        if (opened)
            opened->taken = true;
    }
}

static bool weights_add(struct input *input, struct weight_files *files,
                        struct weight_file *weights, struct failure *failure)
{
    weights->taken = true;
    size_t first = input->tensor_count;
    struct input_file *file =
        shard_open(input, weights->path, (size_t)(weights->name - weights->path), failure);
    if (!file)
        return false;
    bool added = weights_read(input, file, weights, failure);
    file_put_aside(file);
    opened_take(files, input, file);
    if (added || input->tensor_count == TENSOR_LIMIT)
        return added;
    input_drop(input, first, NULL, NULL);
    struct failure cause = *failure;
    if (weights->is_index && !input->options.every) // it was to say what to read
        return failure_set(failure, "%.200s: %.300s", file->name, cause.text);
    if (weights->kind == WEIGHT_FOLDER)
        failure_set(failure, "the folder cannot be listed");
    const bool optional =
        !weights->is_index && (weights->kind == WEIGHT_FOREIGN || weights->kind == WEIGHT_MODEL);
    const bool known = file->format && file->format->checkpoint;
    if (optional && !known && input->options.pairing && input->options.every)
        return remarks_add(&input->remarks, REMARK_OMISSION, failure, "%s: left out, since %s",
                           file->path, cause.text);
    if (optional)
        failure_set(failure, "%.300s, or leave it out with {exclude '%.150s'}", cause.text,
                    file->name);
    return input_add_unreadable(input, file, NULL, failure);
}

// ---- Indexes ------------------------------------------------------------------------------------

// Whether a file that no index has taken holds the checkpoint of this label. PyTorch's index often
// comes with a download of only the safetensors, whatever their label.
static bool label_is_held(const struct weight_files *files, const struct checkpoint *checkpoint)
{
    bool held = false;
    for (size_t i = 0; !held && i < files->count; i++) {
        const struct weight_file *file = &files->items[i];
        if (file->kind != WEIGHT_SAFETENSORS || file->is_index)
            continue;
        char *own = file->taken ? NULL : label_make(file->name);
        held = checkpoint->secondary || (own && strcmp(own, checkpoint->label) == 0);
        free(own);
    }
    return held;
}

// Converters often leave the source's index beside the weights that take its shards' place.
static bool index_add(struct input *input, struct weight_files *files, struct weight_file *index,
                      struct failure *failure)
{
    size_t first = input->tensor_count;
    const struct input_file *before = input->files;
    if (!checkpoint_begin(input, index, failure) || !weights_add(input, files, index, failure))
        return false;
    size_t named = 0, found = 0;
    for (const struct input_file *file = input->files; file->next != before; file = file->next) {
        named++;
        found += access(file->path, F_OK) == 0;
    }
    if (named == 0 || found > 0 || !label_is_held(files, input->checkpoints))
        return true;
    input_drop(input, first, NULL, NULL);
    return remarks_add(&input->remarks, REMARK_OMISSION, failure,
                       "%s: left out as stale, since none of the shards that it names is there",
                       index->path);
}

// ---- Series -------------------------------------------------------------------------------------

static bool absence_add(struct input *input, const struct weight_file *member,
                        const struct series *series, long number, long count,
                        struct failure *failure)
{
    char *path;
    size_t name_start = (size_t)(member->name - member->path);
    if (asprintf(&path, "%.*s%0*ld%s", (int)name_start + series->start, member->path, series->width,
                 number, member->name + series->start + series->width) < 0)
        return failure_no_memory(failure);
    struct input_file *file = shard_open(input, path, name_start, failure);
    free(path);
    if (!file)
        return false;
    file_put_aside(file);
    if (count == 1)
        failure_set(failure, "this shard is missing");
    else
        failure_set(failure, "this shard is missing, and so are %ld more of its series", count - 1);
    return input_add_unreadable(input, file, NULL, failure);
}

static bool names_begin_alike(const struct weight_file *a, const struct weight_file *b, int length)
{
    return strncmp(a->path, b->path, (size_t)(a->name - a->path + length)) == 0;
}

// Some writers count from 0, and then the total is the last number or one more than that.
static bool series_add(struct input *input, struct weight_files *files, struct weight_file *first,
                       const struct series *series, struct failure *failure)
{
    struct weight_file *file = first;
    while (file > files->items && names_begin_alike(first, file - 1, series->start))
        file--;
    long next = 1, last = series->total, absent = 0, first_absent = 0;
    for (; file < files->items + files->count && names_begin_alike(first, file, series->start);
         file++) {
        struct series own;
        if (!series_parse(&own, file->name) || own.start != series->start ||
            strcmp(file->name + own.start + own.width,
                   first->name + series->start + series->width) != 0)
            continue;
        const struct input_file *before = input->files;
        if (!file->taken && !weights_add(input, files, file, failure))
            return false;
        if (file == first && input->files->next != before && text_ends_with(file->name, ".gguf"))
            return true; // its reader has gone on to the other shards
        first_absent = absent ? first_absent : next;
        absent += own.number > next ? own.number - next : 0;
        last -= own.number == 0;
        next = own.number + 1;
    }
    first_absent = absent ? first_absent : next;
    absent += last >= next ? last - next + 1 : 0;
    return absent == 0 || absence_add(input, first, series, first_absent, absent, failure);
}

// ---- The folder ---------------------------------------------------------------------------------

static bool checkpoint_add(struct input *input, struct weight_files *files,
                           struct weight_file *file, struct failure *failure)
{
    if (file->is_index)
        return index_add(input, files, file, failure);
    struct series series;
    bool serial = file->kind != WEIGHT_FOREIGN && series_parse(&series, file->name);
    return checkpoint_begin(input, file, failure) &&
           (serial ? series_add(input, files, file, &series, failure)
                   : weights_add(input, files, file, failure));
}

// Those that name other files come first.
static bool files_add(struct input *input, struct weight_files *files, struct failure *failure)
{
    for (int turn = 0; turn < 3; turn++) {
        for (struct weight_file *file = files->items; file < files->items + files->count; file++) {
            const int due = file->is_index ? 0 : format_of_name(file->name) == &onnx_format ? 1 : 2;
            if (due == turn && !file->taken && !checkpoint_add(input, files, file, failure))
                return false;
        }
    }
    return true;
}

// How plainly a file is the folder's checkpoint, or a part of it; 0 for not at all.
static int file_standing(const struct weight_file *file)
{
    if (file->taken || file->hidden || file->kind > WEIGHT_MODEL)
        return 0;
    const struct format *format = format_of_name(file->name);
    const int rank = file->kind == WEIGHT_SAFETENSORS                ? 5
                     : file->kind == WEIGHT_ARRAYS                   ? 4
                     : strstr(basename(file->name), "pytorch_model") ? 3
                     : format && format->scientific                  ? 1
                                                                     : 2;
    return 2 * rank + !strchr(file->name, '/');
}

// Leaves only the files that may be the one checkpoint: the safetensors of the folder itself, else
// those of one folder under it, else a lone file of arrays, else likewise another model's files.
static bool candidates_keep(struct input *input, struct weight_files *files,
                            struct failure *failure)
{
    struct weight_file *best = files->items, *end = files->items + files->count;
    for (struct weight_file *file = files->items; file < end; file++)
        best = file_standing(file) > file_standing(best) ? file : best;
    int standing = file_standing(best);
    if (standing == 0)
        return true; // reading them gives the cause
    size_t folder = label_folder_length(best->path);
    struct name_list others = {0};
    for (struct weight_file *file = files->items; file < end; file++) {
        if (file_standing(file) < standing) {
            if (!file->taken && !file->hidden && !file->is_index)
                name_list_add(&others, file->name);
            file->taken = true;
        } else if (file != best &&
                   (file->kind == WEIGHT_ARRAYS || label_folder_length(file->path) != folder ||
                    strncmp(file->path, best->path, folder) != 0)) {
            return rivals_refuse(best->name, file->name, failure);
        }
    }
    return others.count == 0 || remarks_add(&input->remarks, REMARK_OMISSION, failure,
                                            "%s: left out, as no part of its checkpoint: %s",
                                            input->path, name_list_text(&others));
}

bool folder_read(struct input *input, struct failure *failure)
{
    input->many = true;
    struct weight_files files = {0};
    bool added =
        format_check_options(&index_format, &input->options, failure) &&
        weight_files_find(&files, input, failure) &&
        (files.count > 0 ||
         failure_set(failure, "it is a directory without weight files; name the files in it")) &&
        (input->options.every || candidates_keep(input, &files, failure)) &&
        files_add(input, &files, failure);
    weight_files_free(&files);
    return added;
}

// Elements in a file beside the model. The model may be a stranger's, so no path or link in its
// folder may bring in a file from elsewhere.
#include "client/formats/onnx/onnx.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TENSOR_EXTERNAL_DATA = 13,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2
};

// Leaves `text` as it is if there is no such entry, and returns false if it does not fit.
static bool entry_find(char *text, size_t size, struct cursor message, const char *key)
{
    for (struct field entry; field_take(&entry, &message);) {
        struct cursor parts[ENTRY_VALUE + 1] = {0};
        for (struct field part;
             entry.number == TENSOR_EXTERNAL_DATA && field_take(&part, &entry.bytes);)
            if (part.number <= ENTRY_VALUE)
                parts[part.number] = part.bytes;
        if (!parts[ENTRY_KEY].next || !parts[ENTRY_VALUE].next || !bytes_are(parts[ENTRY_KEY], key))
            continue;
        const size_t length = cursor_left(&parts[ENTRY_VALUE]);
        if (length >= size)
            return false;
        *(char *)mempcpy(text, parts[ENTRY_VALUE].next, length) = '\0';
    }
    return true;
}

// Leaves the number as it is if there is no such entry.
static bool size_find(int64_t *number, struct cursor message, const char *key)
{
    char digits[sizeof "999999999999999999"] = "";
    if (!entry_find(digits, sizeof digits, message, key) || digits[strspn(digits, "0123456789")])
        return false;
    *number = *digits ? strtoll(digits, NULL, 10) : *number;
    return true;
}

static size_t folder_length(const char *path)
{
    return (size_t)(basename(path) - path);
}

// In a Hugging Face cache both files are links, into one folder of blobs.
static bool link_stays_inside(const char *real, const char *model)
{
    char folder[PATH_MAX], resolved[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)folder_length(model), model);
    if (realpath(folder, resolved) && strncmp(real, resolved, strlen(resolved)) == 0 &&
        (real[strlen(resolved)] == '/' || strcmp(resolved, "/") == 0))
        return true;
    return realpath(model, resolved) && folder_length(real) == folder_length(resolved) &&
           strncmp(real, resolved, folder_length(real)) == 0;
}

static bool external_open(struct model *model, const char *path, const char *location)
{
    struct failure *failure = model->failure, cause;
    char real[PATH_MAX];
    if (model->external && strcmp(model->external->path, path) == 0)
        return true;
    if (!realpath(path, real))
        return failure_set(failure, "its data is in '%.200s': %s", location, strerror(errno));
    if (!link_stays_inside(real, model->file->path))
        return failure_set(
            failure, "its data is in '%.200s', which links out of the model's folder", location);
    struct input_file **files = &model->input->files, *before = *files;
    const bool opened = file_open(files, path, false, &cause);
    if (*files != before)
        file_put_aside(*files);
    if (!opened)
        return failure_set(failure, "its data is in '%.200s': %.200s", location, cause.text);
    model->external = *files;
    model->external->name = model->file->name;
    model->external->format = model->file->format;
    return true;
}

bool external_locate(struct input_file **file, int64_t *offset, int64_t *size, struct model *model,
                     struct cursor message)
{
    char location[PATH_MAX] = "", *path;
    *offset = 0;
    *size = -1;
    if (!entry_find(location, sizeof location, message, "location") ||
        !size_find(offset, message, "offset") || !size_find(size, message, "length"))
        return failure_set(model->failure, "the place of its external data is damaged");
    if (!path_stays_inside(location))
        return failure_set(model->failure,
                           "its data is in '%.200s', which is not inside the model's folder",
                           location);
    const char *own = model->file->path;
    if (asprintf(&path, "%.*s%s", (int)folder_length(own), own, path_less_dots(location)) < 0)
        return failure_no_memory(model->failure);
    const bool opened = external_open(model, path, location);
    free(path);
    *file = model->external;
    return opened;
}

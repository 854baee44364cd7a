// Walks a store's groups, and adds their arrays under their paths.
#include "client/common/name_list.h"
#include "client/formats/format.h"
#include "client/formats/zarr/zarr.h"

#include <dirent.h>
#include <errno.h>
#include <json.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DOCUMENT_LIMIT = 256 << 20,
    JSON_DEPTH = 256,
    DEPTH_LIMIT = 32 // links can make a circle
};

struct walk {
    struct input *input;
    struct failure *failure;
    const char *path; // of the store, for messages
    size_t nodes;
    size_t root_length;
    struct name_list zero_filled;
    char folder[PATH_MAX];
};

static const char *const documents[] = {"zarr.json", ".zarray", ".zgroup", NULL};

static bool document_exists(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/",
                    name) < PATH_MAX &&
           access(path, F_OK) == 0;
}

// The name of the one that makes the folder an array or a group, or NULL.
static const char *document_find(char path[PATH_MAX], const char *folder)
{
    const char *const *name = documents;
    while (*name && !document_exists(path, folder, *name))
        name++;
    return *name;
}

bool zarr_document_find(char path[PATH_MAX], const char *folder)
{
    return document_find(path, folder);
}

// It becomes the input's first file, unless there is no memory.
static json_object *document_read(struct input *input, const char *path, struct failure *failure)
{
    struct failure cause = {.text = "it is empty, or too large"};
    const bool opened = file_open(&input->files, path, false, &cause);
    struct input_file *file = input->files;
    const char *text =
        opened && file->size > 0 && file->size <= DOCUMENT_LIMIT ? file_map(file, &cause) : NULL;
    struct json_tokener *tokener = text ? json_tokener_new_ex(JSON_DEPTH) : NULL;
    json_object *document = tokener ? json_tokener_parse_ex(tokener, text, (int)file->size) : NULL;
    if (!document)
        failure_set(failure, "its %s: %.400s", basename(path),
                    text ? "it is not JSON" : cause.text);
    if (tokener)
        json_tokener_free(tokener);
    if (file) {
        file->format = &zarr_format;
        file_unmap(file);
        file_put_aside(file);
    }
    return document;
}

static bool array_add(struct walk *walk, struct input_file *file, const char *name,
                      json_object *document)
{
    struct input *input = walk->input;
    struct failure *failure = walk->failure;
    char path[PATH_MAX];
    const bool apart = document_exists(path, walk->folder, ".zattrs");
    json_object *attributes = apart ? document_read(input, path, failure) : NULL;
    struct zarr_layout layout = {0};
    struct grid *grid = NULL;
    const bool made =
        (!apart || attributes) && zarr_layout_parse(&layout, document, attributes, failure) &&
        zarr_grid_create(&grid, &layout, walk->folder, failure) &&
        (input->options.raw || conventions_apply(&grid->values, &layout.conventions, failure));
    const bool added = layout.numberless
                           ? input_add_numberless(input, file, name, failure)
                           : input_add_grid(input, file, name, grid, made, failure) &&
                                 (!layout.named || input_name_axes(input, layout.axes, failure));
    json_object_put(attributes);
    if (made && layout.zero_in_doubt && !input->options.raw && !input->options.missing)
        name_list_add(&walk->zero_filled, name);
    return added;
}

static bool node_add(struct walk *walk, const char *own_name, int depth);

// NOLINTNEXTLINE(misc-no-recursion): to DEPTH_LIMIT
static bool group_add(struct walk *walk, int depth)
{
    struct dirent **entries;
    const int count = depth < DEPTH_LIMIT ? scandir(walk->folder, &entries, NULL, alphasort) : -1;
    if (count < 0)
        return failure_set(walk->failure, "%.300s cannot be listed: %s", walk->folder,
                           depth < DEPTH_LIMIT ? strerror(errno) : "its groups nest too deeply");
    walk->input->many = true;
    const size_t length = strlen(walk->folder);
    bool added = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (added && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            added = (size_t)snprintf(walk->folder + length, PATH_MAX - length, "/%s", name) <
                            PATH_MAX - length
                        ? node_add(walk, NULL, depth + 1)
                        : name_length_refuse(walk->failure);
        free(entries[i]);
    }
    free((void *)entries);
    walk->folder[length] = '\0';
    return added;
}

// A folder that is no node is passed over.
// NOLINTNEXTLINE(misc-no-recursion)
static bool node_add(struct walk *walk, const char *own_name, int depth)
{
    struct input *input = walk->input;
    char path[PATH_MAX];
    const char *kind = document_find(path, walk->folder);
    const char *name = own_name ? own_name : walk->folder + walk->root_length + 1;
    if (!kind)
        return true;
    if (++walk->nodes > TENSOR_LIMIT)
        return tensor_count_refuse(walk->failure);
    json_object *document = document_read(input, path, walk->failure), *type = NULL;
    json_object_object_get_ex(document, "node_type", &type);
    if (strcmp(kind, ".zgroup") == 0 ||
        (type && strcmp(json_object_get_string(type), "group") == 0)) {
        json_object_put(document);
        return group_add(walk, depth);
    }
    struct input_file *file = input->files;
    const bool added = document ? array_add(walk, file, name, document)
                                : file && input_add_unreadable(input, file, name, walk->failure);
    json_object_put(document);
    if (added)
        input->tensors[input->tensor_count - 1].path = walk->path;
    return added;
}

static bool zarr_has_mark(struct input_file *file, const unsigned char *head, size_t size)
{
    (void)head, (void)size;
    const char *const *name = documents;
    while (*name && strcmp(*name, basename(file->path)) != 0)
        name++;
    return *name;
}

static bool zarr_read(struct input *input, struct input_file *file, struct failure *failure)
{
    struct walk walk = {.input = input,
                        .failure = failure,
                        .path = file == input->origin ? input->path : file->path};
    const int length = (int)(basename(file->path) - file->path);
    walk.root_length = (size_t)snprintf(walk.folder, sizeof walk.folder, "%.*s",
                                        length > 1 ? length - 1 : 1, length ? file->path : ".");
    char stem[NAME_MAX + 1];
    snprintf(stem, sizeof stem, "%.*s", NAME_MAX, basename(walk.folder));
    if (strrchr(stem, '.') > stem)
        *strrchr(stem, '.') = '\0';
    return node_add(&walk, stem, 0) &&
           (walk.zero_filled.count == 0 ||
            remarks_add(&input->remarks, REMARK_OMISSION, failure,
                        "%s: the fill value 0 is read as data, which xarray would leave out, as "
                        "{missing 0} does: %s",
                        walk.path, name_list_text(&walk.zero_filled)));
}

const struct format zarr_format = {
    .name = "a Zarr store", .has_mark = zarr_has_mark, .scientific = true, .read = zarr_read};

// Finds the files under a folder that may hold weights, by their names and by their first bytes.
// Links are followed, but never back into a folder that is being walked.
#include "client/common/array.h"
#include "client/common/name_list.h"
#include "client/formats/foreign.h"
#include "client/jobs/inputs/folder.h"
#include "client/jobs/inputs/inputs.h"
#include "client/jobs/inputs/selection.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENTRY_LIMIT = 10000000, // files and folders of any kind
    ENTRIES_PER_REPORT = 4096
};

struct walk {
    struct input *input;
    struct weight_files *files;
    struct failure *failure;
    size_t entries;
};

struct place {
    const struct place *parent;
    const char *path;  // ends with a slash
    size_t name_start; // of the names under it, in their paths
    bool hidden;
    struct stat status;
};

// ---- What a file is -----------------------------------------------------------------------------

static enum weight_kind weight_kind_of_format(const struct format *format)
{
    return format == &safetensors_format              ? WEIGHT_SAFETENSORS
           : format->checkpoint || format->scientific ? WEIGHT_MODEL
                                                      : WEIGHT_ARRAYS;
}

enum weight_kind weight_kind_of_name(const char *name)
{
    // An unfinished download is as unreadable as an archive.
    static const char *const archives[] = {".gz",      ".zst",        ".xz",  ".bz2",
                                           ".lz4",     ".tar",        ".zip", ".part",
                                           ".partial", ".crdownload", NULL};
    if (text_ends_with(name, ".json"))
        return strcasestr(name, ".safetensors.index.") ? WEIGHT_SAFETENSORS
               : strcasestr(name, ".bin.index.")       ? WEIGHT_MODEL
                                                       : WEIGHT_NONE;
    const struct format *format = format_of_name(name);
    if (format && (format->has_magic || format->checkpoint || format->scientific))
        return weight_kind_of_format(format);
    if (!text_ends_with_any(name, archives))
        return foreign_is_named_as_weights(name) ? WEIGHT_FOREIGN : WEIGHT_NONE;
    char inner[NAME_MAX + 1];
    snprintf(inner, sizeof inner, "%s", basename(name));
    char *extension = strrchr(inner, '.');
    *(extension ? extension : inner) = '\0';
    return weight_kind_of_name(inner) ? WEIGHT_FOREIGN : WEIGHT_NONE;
}

static enum weight_kind weight_kind_of_content(const char *path)
{
    unsigned char head[HEAD_BYTES];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0)
        return WEIGHT_NONE;
    ssize_t size = pread(descriptor, head, sizeof head, 0);
    close(descriptor);
    if (size <= 0)
        return WEIGHT_NONE;
    const struct format *format = format_of_magic(head, (size_t)size);
    if (format && !format->in_container)
        return weight_kind_of_format(format);
    if (format && text_ends_with(path, ".bin"))
        return WEIGHT_MODEL;
    return foreign_begins_as_weights(head, (size_t)size) ? WEIGHT_FOREIGN : WEIGHT_NONE;
}

// Git's store, macOS's notes on a file, and the settings that Hugging Face's Trainer pickles.
static bool entry_is_weightless(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, ".git") == 0 ||
           strncmp(name, "._", 2) == 0 || strcmp(name, "training_args.bin") == 0;
}

// ---- The walk -----------------------------------------------------------------------------------

static bool file_note(struct walk *walk, const struct place *place, const char *path,
                      enum weight_kind kind)
{
    struct weight_files *files = walk->files;
    if (files->count == TENSOR_LIMIT)
        return tensor_count_refuse(walk->failure);
    struct weight_file *items =
        array_reserve(files->items, &files->capacity, files->count, sizeof *items);
    files->items = items ? items : files->items;
    char *copy = items ? strdup(path) : NULL;
    if (!copy)
        return failure_set(walk->failure, "out of memory");
    const char *name = copy + place->name_start;
    items[files->count++] = (struct weight_file){
        .path = copy,
        .name = name,
        .kind = kind,
        .is_index =
            kind < WEIGHT_FOREIGN && text_ends_with(name, ".json") && weight_kind_of_name(name),
        .hidden = place->hidden || basename(path)[0] == '.',
        .taken = selection_excludes_file(&walk->input->options.selection, name, false)};
    return true;
}

static bool folder_walk(struct walk *walk, struct place *place);

// The snapshot of a Hugging Face cache's repository that refs/main names, or else "".
static const char *snapshot_find(char snapshot[NAME_MAX + 1], int folder)
{
    char path[sizeof "snapshots/" + NAME_MAX];
    int descriptor = openat(folder, "refs/main", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    ssize_t size = descriptor < 0 ? 0 : read(descriptor, snapshot, NAME_MAX);
    if (descriptor >= 0)
        close(descriptor);
    snapshot[size > 0 ? size : 0] = '\0';
    snapshot[strcspn(snapshot, "/.\r\n")] = '\0';
    snprintf(path, sizeof path, "snapshots/%s", snapshot);
    return faccessat(folder, path, F_OK, 0) == 0 ? snapshot : "";
}

static bool folder_is_cache(int folder)
{
    return faccessat(folder, "snapshots/", F_OK, 0) == 0 &&
           (faccessat(folder, "blobs/", F_OK, 0) == 0 || faccessat(folder, "refs/", F_OK, 0) == 0);
}

static bool other_snapshots_remark(struct walk *walk, const struct place *cache, int folder,
                                   const char *snapshot)
{
    struct dirent **entries;
    struct name_list others = {0};
    int count = *snapshot ? scandirat(folder, "snapshots", &entries, NULL, alphasort) : -1;
    for (int i = 0; i < count; i++) {
        if (*entries[i]->d_name != '.' && strcmp(entries[i]->d_name, snapshot) != 0)
            name_list_add(&others, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return others.count == 0 ||
           remarks_add(&walk->input->remarks, REMARK_OMISSION, walk->failure,
                       "%ssnapshots: left out, as other revisions than refs/main: %s", cache->path,
                       name_list_text(&others));
}

static bool snapshot_walk(struct walk *walk, const struct place *cache, int folder)
{
    char *path, name[NAME_MAX + 1];
    const char *snapshot = snapshot_find(name, folder);
    if (!other_snapshots_remark(walk, cache, folder, snapshot))
        return false;
    if (asprintf(&path, "%ssnapshots/%s%s", cache->path, snapshot, *snapshot ? "/" : "") < 0)
        return failure_set(walk->failure, "out of memory");
    struct place place = {.parent = cache,
                          .path = path,
                          .name_start = cache->parent ? cache->name_start : strlen(path),
                          .hidden = cache->hidden};
    bool walked = folder_walk(walk, &place);
    free(path);
    return walked;
}

static bool entry_walk(struct walk *walk, const struct place *place, const struct dirent *entry)
{
    const struct input_options *options = &walk->input->options;
    if (++walk->entries > ENTRY_LIMIT)
        return failure_set(walk->failure, "it holds more files than the limit of %d", ENTRY_LIMIT);
    if (walk->entries % ENTRIES_PER_REPORT == 0 && options->progress &&
        options->progress(options->progress_context, &(axf_progress){0}) != 0)
        return failure_set(walk->failure, "cancelled");
    char *path;
    int length = asprintf(&path, "%s%s/", place->path, entry->d_name);
    if (length < 0)
        return failure_set(walk->failure, "out of memory");

    bool walked = true;
    char document[PATH_MAX];
    const bool is_folder =
        entry->d_type == DT_DIR || (entry->d_type != DT_REG && path_is_folder(path));
    if (is_folder && zarr_document_find(document, path)) {
        walked = file_note(walk, place, document, WEIGHT_MODEL);
    } else if (is_folder) {
        walked =
            folder_walk(walk, &(struct place){.parent = place,
                                              .path = path,
                                              .name_start = place->name_start,
                                              .hidden = place->hidden || *entry->d_name == '.'});
    } else {
        path[length - 1] = '\0';
        enum weight_kind kind = weight_kind_of_name(entry->d_name);
        struct stat status;
        if (!kind && options->every && stat(path, &status) != 0) // a link to what may be a folder
            kind = strchr(entry->d_name, '.') ? WEIGHT_NONE : WEIGHT_FOLDER;
        else if (!kind && options->every && S_ISREG(status.st_mode))
            kind = weight_kind_of_content(path);
        else if (kind == WEIGHT_FOREIGN && weight_kind_of_content(path) == WEIGHT_MODEL)
            kind = WEIGHT_MODEL;
        walked = !kind || file_note(walk, place, path, kind);
    }
    free(path);
    return walked;
}

static bool place_is_entered(const struct place *place)
{
    for (const struct place *outer = place->parent; outer; outer = outer->parent)
        if (outer->status.st_dev == place->status.st_dev &&
            outer->status.st_ino == place->status.st_ino)
            return true;
    return false;
}

// A cache's other folders hold the same files again, or empty ones in the names of absent files.
static bool entry_is_caches_own(const char *name)
{
    return strcmp(name, "snapshots") == 0 || strcmp(name, "blobs") == 0 ||
           strcmp(name, "refs") == 0 || strcmp(name, ".no_exist") == 0;
}

static bool entries_walk(struct walk *walk, const struct place *place, DIR *folder)
{
    bool cache = folder_is_cache(dirfd(folder));
    if (cache && !snapshot_walk(walk, place, dirfd(folder)))
        return false;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno == 0 || file_note(walk, place, place->path, WEIGHT_FOLDER);
        if (!entry_is_weightless(entry->d_name) && !(cache && entry_is_caches_own(entry->d_name)) &&
            !entry_walk(walk, place, entry))
            return false;
    }
}

static bool folder_walk(struct walk *walk, struct place *place)
{
    DIR *folder = opendir(place->path);
    if (!folder)
        return place->parent ? file_note(walk, place, place->path, WEIGHT_FOLDER)
                             : failure_set(walk->failure, "%s", strerror(errno));
    fstat(dirfd(folder), &place->status);
    bool walked = place_is_entered(place) || entries_walk(walk, place, folder);
    closedir(folder);
    return walked;
}

static int path_compare(const void *first, const void *second)
{
    return strverscmp(((const struct weight_file *)first)->path,
                      ((const struct weight_file *)second)->path);
}

bool weight_files_find(struct weight_files *files, struct input *input, struct failure *failure)
{
    *files = (struct weight_files){0};
    char *path;
    if (asprintf(&path, "%s%s", input->path, text_ends_with(input->path, "/") ? "" : "/") < 0)
        return failure_no_memory(failure);
    bool found = folder_walk(&(struct walk){input, files, failure, 0},
                             &(struct place){.path = path, .name_start = strlen(path)});
    free(path);
    if (files->count > 0)
        qsort(files->items, files->count, sizeof *files->items, path_compare);
    return found;
}

struct weight_file *weight_file_find(const struct weight_files *files, const char *path)
{
    return bsearch(&(struct weight_file){.path = (char *)path}, files->items, files->count,
                   sizeof *files->items, path_compare);
}

void weight_files_free(struct weight_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->items[i].path);
    free(files->items);
}

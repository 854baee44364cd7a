// HDF5, and so NeXus, NetCDF-4 and MATLAB 7.3. A first walk lists each dataset once, by the first
// of its hard or external links. If the user matches names, a second adds the others as aliases.
#include "client/common/name_list.h"
#include "client/common/number.h"
#include "client/formats/format.h"
#include "client/formats/hdf5/dataset.h"

#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DEPTH_LIMIT = 256,
    LINK_LIMIT = 10 * TENSOR_LIMIT,
    LINKS_PER_REPORT = 1024,
    FIRST_USER_BLOCK = 512
};

static const char magic[] = "\x89HDF\r\n\x1a\n";
static const char renamed_prefix[] =
    "_nc4_non_coord_"; // of a variable that is named as a dimension

// An object, in whichever file, and the name that it was first found by.
struct seen {
    dev_t device;
    ino_t inode;
    haddr_t address;
    bool entered; // a group that is being walked
    char name[];
};

struct walk {
    struct input *input;
    struct input_file *root, *last; // the latter is the one that an external link led to last
    struct failure *failure;
    hid_t access; // for links
    bool is_netcdf, aliases;
    void *seen; // a search tree
    int depth;
    size_t links;
    struct name_list dangling;
    struct scales scales;
    char name[NAME_LIMIT + 1]; // of the link at hand
    char root_path[DESCRIPTOR_PATH_BYTES];
};

static int seen_compare(const void *first, const void *second)
{
    return memcmp(first, second, offsetof(struct seen, entered));
}

// Sets `fresh` if it is. NULL if there is no memory.
static struct seen *seen_note(struct walk *walk, const struct input_file *file, haddr_t address,
                              bool *fresh)
{
    struct seen *seen = calloc(1, sizeof *seen + strlen(walk->name) + 1), **found = NULL;
    if (seen) {
        *seen = (struct seen){file->status.st_dev, file->status.st_ino, address, false};
        memcpy(seen->name, walk->name, strlen(walk->name) + 1);
        found = (struct seen **)tsearch(seen, &walk->seen, seen_compare);
    }
    if (!(*fresh = found && *found == seen))
        free(seen);
    return found ? *found : NULL;
}

// ---- Files

static const char *library_path(const struct walk *walk, const struct input_file *file)
{
    return strcmp(file->path, "-") == 0 ? walk->root_path : file->path;
}

// To open a pipe or a device could wait for ever.
static herr_t link_approve(const char *parent, const char *group, const char *file,
                           const char *object, unsigned *flags, hid_t access, void *context)
{
    (void)group, (void)object, (void)flags, (void)context;
    char beside[PATH_MAX];
    snprintf(beside, sizeof beside, "%.*s%s", (int)(basename(parent) - parent), parent,
             *file == '/' ? basename(file) : file);
    struct stat status;
    if ((stat(file, &status) == 0 && !S_ISREG(status.st_mode)) ||
        (stat(beside, &status) == 0 && !S_ISREG(status.st_mode)))
        return -1;
    return h5.H5Pset_file_locking(access, false, true);
}

static struct input_file *file_find(struct walk *walk, hid_t object)
{
    char path[PATH_MAX] = "";
    h5.H5Fget_name(object, path, sizeof path);
    if (strcmp(path, library_path(walk, walk->root)) == 0)
        return walk->root;
    if (walk->last && strcmp(path, walk->last->path) == 0)
        return walk->last;
    if (!file_open(&walk->input->files, path, false, walk->failure))
        return NULL;
    walk->last = walk->input->files;
    walk->last->format = &hdf5_format;
    file_put_aside(walk->last);
    return walk->last;
}

// ---- Datasets

static bool elements_add(struct walk *walk, struct input_file *file, const char *name,
                         struct dataset *dataset, const struct axes *axes)
{
    struct input *input = walk->input;
    struct failure *failure = walk->failure;
    // Older writers of NetCDF leave no mark on a file but its dimensions and its fill values.
    const axf_dtype dtype = dataset->view.dtype;
    struct conventions conventions = {
        .is_netcdf =
            walk->is_netcdf || (axes->scaled && axf_dtype_size(dtype) > 1 &&
                                number_load(dtype, &dataset->fill) == netcdf_default_fill(dtype))};
    struct values values = values_plain(dtype, dataset->view.byte_order == AXF_BIG_ENDIAN);
    conventions_read(&conventions, dataset->id);
    if (!input->options.raw && !conventions_apply(&values, &conventions, failure))
        return input_add_unreadable(input, file, name, failure);
    axf_view whole = dataset->view;
    bool padded = false; // as NetCDF does a variable that lacks some records
    for (int axis = 0; conventions.is_netcdf && axis < whole.rank; axis++)
        if (axes->records[axis] > whole.shape[axis]) {
            whole.shape[axis] = axes->records[axis];
            padded = true;
        }
    const int64_t offset = padded ? -1 : dataset_find_offset(dataset);
    if (offset >= 0) {
        dataset->view.offset = offset;
        return input_add_declared(input, file, name, &dataset->view, &values, failure);
    }
    struct grid *grid;
    const bool made = padded ? padded_grid_create(&grid, dataset, &whole, failure)
                             : dataset_make_grid(&grid, dataset, failure);
    if (made)
        grid->values = values;
    if (made && padded && values.missing.count > 0) // even if the file asks for no fill values
        grid->fill = *values.missing.bits;
    return input_add_grid(input, file, name, grid, made, failure);
}

// NetCDF makes a dataset for a dimension that has no variable.
static bool is_bare_dimension(hid_t dataset)
{
    static const char words[] = "This is a netCDF dimension but not a netCDF variable";
    char text[1][AXIS_NAME_BYTES];
    return attribute_read_texts(text, 1, dataset, "NAME") &&
           strncmp(*text, words, sizeof words - 1) == 0;
}

static bool dataset_add(struct walk *walk, struct input_file *file, hid_t id, hid_t group,
                        const char *link)
{
    struct input *input = walk->input;
    char inner[NAME_LIMIT + 1] = "";
    h5.H5Iget_name(id, inner, sizeof inner);
    struct dataset dataset = {.id = id, .path = library_path(walk, file), .name = inner};
    if (!dataset_describe(&dataset, walk->failure))
        return (dataset.numberless ? input_add_numberless
                                   : input_add_unreadable)(input, file, walk->name, walk->failure);
    if (attribute_is(id, "MATLAB_class", "char") || attribute_exists(id, "MATLAB_empty"))
        return failure_set(walk->failure, "it is MATLAB's text, or its empty array") ||
               input_add_numberless(input, file, walk->name, walk->failure);
    struct axes axes;
    axes_read(&axes, &dataset, group, link, &walk->scales);
    const char *names[AXF_MAX_RANK];
    for (int axis = 0; axis < AXF_MAX_RANK; axis++)
        names[axis] = axes.names[axis];
    return elements_add(walk, file, walk->name, &dataset, &axes) &&
           (!axes.named || input_name_axes(input, names, walk->failure));
}

// ---- Groups

static herr_t link_visit(hid_t group, const char *link, const H5L_info_t *info, void *context);

// NOLINTNEXTLINE(misc-no-recursion): to DEPTH_LIMIT
static bool group_walk(struct walk *walk, hid_t group, struct seen *seen)
{
    if (walk->depth == DEPTH_LIMIT)
        return failure_set(walk->failure, "its groups nest more than %d deep", DEPTH_LIMIT);
    walk->depth++;
    seen->entered = true;
    const herr_t outcome = h5.H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, NULL, link_visit, walk);
    seen->entered = false;
    walk->depth--;
    return outcome == 0 || (outcome < 0 && hdf5_fail(walk->failure, "its groups cannot be listed"));
}

// A link that leads nowhere is an error only for one who asks for it by name.
static bool unopened_add(struct walk *walk, const H5L_info_t *info)
{
    const bool hard = info->type == H5L_TYPE_HARD;
    hdf5_fail(walk->failure, hard ? "libhdf5 cannot open it" : "it is a link that leads nowhere");
    if (walk->aliases)
        return true;
    if (hard || walk->input->options.selection.match)
        return input_add_unreadable(walk->input, walk->root, walk->name, walk->failure);
    name_list_add(&walk->dangling, walk->name);
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool object_visit(struct walk *walk, hid_t group, const char *link, const H5L_info_t *info)
{
    SCOPED_ID object = h5.H5Oopen(group, link, walk->access);
    H5O_info_t found;
    if (object < 0 || h5.H5Oget_info2(object, &found, H5O_INFO_BASIC) < 0)
        return unopened_add(walk, info);
    struct input_file *file = file_find(walk, object);
    if (!file || (info->type == H5L_TYPE_SOFT && file == walk->root && !walk->aliases))
        return file;
    bool fresh;
    struct seen *seen = seen_note(walk, file, found.addr, &fresh);
    if (!seen)
        return failure_no_memory(walk->failure);
    if (found.type == H5O_TYPE_GROUP)
        return !(walk->aliases ? !seen->entered : fresh) || group_walk(walk, object, seen);
    const bool alias = walk->aliases && strcmp(seen->name, walk->name) != 0;
    if (found.type != H5O_TYPE_DATASET || !(alias || fresh) || is_bare_dimension(object))
        return true;
    return dataset_add(walk, file, object, group, link) &&
           (!alias || input_mark_alias(walk->input, seen->name, walk->failure));
}

// Returns 1 for a failure, which ends the listing.
// NOLINTNEXTLINE(misc-no-recursion)
static herr_t link_visit(hid_t group, const char *link, const H5L_info_t *info, void *context)
{
    struct walk *walk = context;
    const struct input_options *options = &walk->input->options;
    const size_t length = strlen(walk->name), prefix = sizeof renamed_prefix - 1;
    const char *shown = link + (strncmp(link, renamed_prefix, prefix) == 0 ? prefix : 0);
    if (++walk->links > LINK_LIMIT)
        return !tensor_count_refuse(walk->failure);
    if (walk->links % LINKS_PER_REPORT == 0 && options->progress &&
        options->progress(options->progress_context, &(axf_progress){0}) != 0)
        return !failure_set(walk->failure, "cancelled");
    const bool visited = (size_t)snprintf(walk->name + length, sizeof walk->name - length, "%s%s",
                                          length ? "/" : "", shown) < sizeof walk->name - length
                             ? object_visit(walk, group, link, info)
                             : name_length_refuse(walk->failure);
    walk->name[length] = '\0';
    return !visited;
}

static bool file_walk(struct walk *walk)
{
    SCOPED_ID file = hdf5_file_open(library_path(walk, walk->root), walk->failure);
    SCOPED_ID access = walk->access = h5.H5Pcreate(H5(H5P_CLS_LINK_ACCESS_ID));
    H5O_info_t root;
    if (file < 0 || h5.H5Pset_elink_cb(access, link_approve, NULL) < 0 ||
        h5.H5Oget_info2(file, &root, H5O_INFO_BASIC) < 0)
        return file >= 0 && hdf5_fail(walk->failure, "its root cannot be read");
    walk->is_netcdf =
        attribute_exists(file, "_NCProperties") || attribute_exists(file, "_nc3_strict") ||
        text_ends_with_any(walk->root->path, (const char *[]){".nc", ".nc4", ".cdf", NULL});
    struct seen *seen = seen_note(walk, walk->root, root.addr, &(bool){false});
    if (!seen)
        return failure_no_memory(walk->failure);
    if (!group_walk(walk, file, seen))
        return false;
    walk->aliases = true;
    return (!walk->input->options.selection.match || group_walk(walk, file, seen)) &&
           (walk->dangling.count == 0 ||
            remarks_add(&walk->input->remarks, REMARK_OMISSION, walk->failure,
                        "%s: left out, as links that lead nowhere: %s", walk->root->path,
                        name_list_text(&walk->dangling)));
}

// ---- The format

static bool hdf5_has_magic(const unsigned char *head, size_t size)
{
    return size >= sizeof magic - 1 && memcmp(head, magic, sizeof magic - 1) == 0;
}

// A user block, such as MATLAB's, has a size that is a power of two.
static bool hdf5_has_mark(struct input_file *file, const unsigned char *head, size_t size)
{
    unsigned char bytes[sizeof magic - 1];
    for (size_t place = FIRST_USER_BLOCK; place < size; place *= 2)
        if (hdf5_has_magic(head + place, size - place))
            return true;
    for (int64_t place = (int64_t)size;
         !file->piped && size > FIRST_USER_BLOCK && place < file->size; place *= 2)
        if (file_read_data(bytes, file, place, sizeof bytes, &(struct failure){0}) &&
            hdf5_has_magic(bytes, sizeof bytes))
            return true;
    return false;
}

static bool hdf5_read(struct input *input, struct input_file *file, struct failure *failure)
{
    if (file->piped || file->start > 0)
        return failure_set(failure, "an HDF5 file cannot be read from a stream; save it first");
    struct walk *walk = calloc(1, sizeof *walk);
    if (!walk)
        return failure_no_memory(failure);
    input->many = file->passed_over = true; // its attributes
    walk->input = input;
    walk->root = file;
    walk->failure = failure;
    file_descriptor_path(walk->root_path, file);
    bool added = hdf5_enter(failure);
    if (added) {
        added = file_walk(walk);
        hdf5_leave();
    }
    tdestroy(walk->seen, free);
    scales_free(&walk->scales);
    free(walk);
    return added;
}

const struct format hdf5_format = {.name = "an HDF5 file",
                                   .extensions = {".h5", ".hdf5", ".nxs", ".nc"},
                                   .has_magic = hdf5_has_magic,
                                   .has_mark = hdf5_has_mark,
                                   .scientific = true,
                                   .read = hdf5_read,
                                   .writer = &hdf5_writer};

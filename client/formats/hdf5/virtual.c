// A virtual dataset maps boxes of other datasets into its own shape. They are followed here: the
// library would decode on one thread, and give fill values for a source that is missing.
#include "client/common/array.h"
#include "client/formats/format.h"
#include "client/formats/hdf5/dataset.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    DEPTH_LIMIT = 8
};

struct source {
    char *path, *name;
    struct grid *grid; // once it has been needed
};

struct mapping {
    size_t source;
    struct box to, from;
    int from_rank; // -1 for all of the source
};

struct mosaic {
    struct grid grid;
    char *path;
    int depth;
    struct source *sources;
    size_t source_count;
    struct mapping *mappings;
    size_t mapping_count, mapping_capacity;
    struct array *awake; // the source that was read last, unless it rests
};

// ---- Sources

// As the library looks for it: where it is said to be, and then beside the virtual dataset's file.
static bool source_find(char path[PATH_MAX], const struct mosaic *mosaic, const char *named)
{
    const int folder = (int)(basename(mosaic->path) - mosaic->path);
    struct stat status;
    if (strcmp(named, ".") == 0)
        snprintf(path, PATH_MAX, "%s", mosaic->path);
    else
        snprintf(path, PATH_MAX, "%.*s%s", *named == '/' ? 0 : folder, mosaic->path, named);
    if (*named == '/' && stat(path, &status) != 0)
        snprintf(path, PATH_MAX, "%.*s%s", folder, mosaic->path, basename(named));
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool source_describe(struct source *source, const struct mosaic *mosaic,
                            struct failure *failure)
{
    char path[PATH_MAX];
    if (!source_find(path, mosaic, source->path))
        return failure_set(failure, "that file is missing");
    SCOPED_ID file = hdf5_file_open(path, failure);
    SCOPED_ID id = file < 0 ? file : h5.H5Dopen2(file, source->name, H5P_DEFAULT);
    struct dataset dataset = {
        .id = id, .path = path, .name = source->name, .depth = mosaic->depth + 1};
    if (id < 0)
        return file >= 0 && hdf5_fail(failure, "it cannot be opened");
    return dataset_describe(&dataset, failure) &&
           (dataset.view.dtype == mosaic->grid.values.stored ||
            failure_set(failure, "it is %s, and not %s", dtype_word((enum dtype)dataset.view.dtype),
                        dtype_word((enum dtype)mosaic->grid.values.stored))) &&
           dataset_make_grid(&source->grid, &dataset, failure);
}

static bool source_open(struct source *source, const struct mosaic *mosaic, struct failure *failure)
{
    if (source->grid || !hdf5_enter(failure))
        return source->grid;
    const bool opened = source_describe(source, mosaic, failure);
    hdf5_leave();
    if (!opened && source->grid)
        source->grid->array.close(&source->grid->array);
    source->grid = opened ? source->grid : NULL;
    return opened;
}

// Gives the source's box, and for each of its axes the virtual one that it runs along, or -1.
static bool mapping_fit(struct box *from, int *axes, const struct mapping *mapping,
                        const axf_view *own, const axf_view *source)
{
    bool fits = mapping->from_rank < 0 || mapping->from_rank == source->rank;
    *from = mapping->from;
    int next = 0;
    for (int axis = 0; fits && axis < source->rank; axis++) {
        if (mapping->from_rank < 0) {
            from->count[axis] = source->shape[axis];
            from->step[axis] = 1;
        }
        while (next < own->rank && mapping->to.count[next] == 1)
            next++;
        axes[axis] = from->count[axis] != 1 && next < own->rank ? next++ : -1;
        const int64_t count = axes[axis] < 0 ? 1 : mapping->to.count[axes[axis]];
        fits = (from->count[axis] == count || from->count[axis] == INT64_MAX) &&
               from->start[axis] < source->shape[axis] &&
               count - 1 <= (source->shape[axis] - 1 - from->start[axis]) / from->step[axis];
    }
    while (next < own->rank && mapping->to.count[next] == 1)
        next++;
    return fits && next == own->rank;
}

// ---- Reading

// What a box has of a mapping: `count` of the box's places from `first`, `gap` apart. The mapping's
// own places for them begin at `own`, and are `own_gap` apart.
struct meeting {
    int64_t first, count, gap, own, own_gap;
};

static struct meeting axis_meet(const struct box *box, const struct box *to, int axis)
{
    const int64_t start = box->start[axis], step = box->step[axis];
    const int64_t begin = to->start[axis], pitch = to->step[axis];
    const int64_t end = begin + (to->count[axis] - 1) * pitch;
    int64_t divisor = step;
    for (int64_t other = pitch, rest; other > 0; divisor = other, other = rest)
        rest = divisor % other;
    struct meeting meeting = {.first = begin > start ? (begin - start - 1) / step + 1 : 0,
                              .gap = pitch / divisor,
                              .own_gap = step / divisor};
    int64_t last = end < start ? -1 : (end - start) / step;
    last = last < box->count[axis] ? last : box->count[axis] - 1;
    while (meeting.first <= last && (start + meeting.first * step - begin) % pitch != 0)
        meeting.first++;
    if (meeting.first <= last) {
        meeting.count = (last - meeting.first) / meeting.gap + 1;
        meeting.own = (start + meeting.first * step - begin) / pitch;
    }
    return meeting;
}

// Returns how many elements they share.
static int64_t mapping_meet(struct meeting *meetings, const struct box *box,
                            const struct mapping *mapping, int rank)
{
    int64_t count = 1;
    for (int axis = 0; axis < rank && count > 0; axis++)
        count *= (meetings[axis] = axis_meet(box, &mapping->to, axis)).count;
    return count;
}

static void virtual_rest(struct array *array)
{
    struct mosaic *mosaic = (struct mosaic *)array;
    if (mosaic->awake)
        mosaic->awake->rest(mosaic->awake);
    mosaic->awake = NULL;
}

static bool mapping_read(struct mosaic *mosaic, const struct mapping *mapping,
                         const struct meeting *meetings, const struct target *target,
                         struct failure *failure)
{
    struct array *own = &mosaic->grid.array;
    struct source *source = &mosaic->sources[mapping->source];
    if (!source_open(source, mosaic, failure))
        return false;
    struct array *array = &source->grid->array;
    struct box from;
    int axes[AXF_MAX_RANK];
    if (!mapping_fit(&from, axes, mapping, &own->whole, &array->whole))
        return failure_set(failure,
                           "it is smaller than its mapping, or is mapped to another shape");
    const bool big_endian = source->grid->values.big_endian;
    source->grid->values = mosaic->grid.values;
    source->grid->values.big_endian = big_endian;

    int64_t passed = 0;
    for (int axis = 0; axis < own->whole.rank; axis++)
        passed += meetings[axis].first * target->strides[axis];
    struct target part = target_advance(*target, passed, axf_dtype_size(own->whole.dtype));
    for (int axis = 0; axis < array->whole.rank; axis++) {
        const struct meeting meeting =
            axes[axis] < 0 ? (struct meeting){.count = 1} : meetings[axes[axis]];
        from.start[axis] += meeting.own * from.step[axis];
        from.step[axis] = meeting.count > 1 ? from.step[axis] * meeting.own_gap : 1;
        from.count[axis] = meeting.count;
        part.strides[axis] = meeting.count > 1 ? target->strides[axes[axis]] * meeting.gap : 0;
    }
    if (mosaic->awake != array)
        virtual_rest(own);
    mosaic->awake = array;
    own->absent_chunks -= array->absent_chunks;
    const bool read = array->read(array, &from, &part, failure);
    own->absent_chunks += array->absent_chunks;
    return read;
}

static bool virtual_read(struct array *array, const struct box *box, const struct target *target,
                         struct failure *failure)
{
    struct mosaic *mosaic = (struct mosaic *)array;
    const struct mapping *end = mosaic->mappings + mosaic->mapping_count;
    const int rank = (int)array->whole.rank;
    struct meeting meetings[AXF_MAX_RANK] = {0};
    int64_t elements = 1, largest = 0;
    for (int axis = 0; axis < rank; axis++)
        elements *= box->count[axis];
    for (const struct mapping *mapping = mosaic->mappings; mapping < end && largest < elements;
         mapping++)
        largest = mapping_meet(meetings, box, mapping, rank);
    if (largest < elements) // mappings may overlap, so their sum would prove nothing
        grid_fill(&mosaic->grid, box->count, target);

    for (const struct mapping *mapping = mosaic->mappings; mapping < end; mapping++) {
        const struct source *source = &mosaic->sources[mapping->source];
        struct failure cause;
        if (mapping_meet(meetings, box, mapping, rank) > 0 &&
            !mapping_read(mosaic, mapping, meetings, target, &cause))
            return failure_set(failure, "its source %.100s in %.150s: %.230s", source->name,
                               source->path, cause.text);
    }
    return true;
}

static void virtual_free(struct grid *grid)
{
    struct mosaic *mosaic = (struct mosaic *)grid;
    for (struct source *source = mosaic->sources; source < mosaic->sources + mosaic->source_count;
         source++) {
        if (source->grid)
            source->grid->array.close(&source->grid->array);
        free(source->path);
        free(source->name);
    }
    free(mosaic->sources);
    free(mosaic->mappings);
    free(mosaic->path);
}

// ---- Making

// A selection is a box, or one that is repeated along one axis.
struct selection_box {
    struct box box; // an unlimited count is INT64_MAX
    int rank;       // -1 for all
    int axis;
    int64_t repeats, pitch;
};

static int64_t count_of(hsize_t count)
{
    return count > INT64_MAX ? INT64_MAX : (int64_t)count;
}

static bool selection_read(struct selection_box *found, hid_t space)
{
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    *found = (struct selection_box){.rank = -1, .repeats = 1};
    if (h5.H5Sget_select_type(space) == H5S_SEL_ALL)
        return true;
    found->rank = h5.H5Sget_simple_extent_ndims(space);
    if (found->rank > AXF_MAX_RANK || h5.H5Sis_regular_hyperslab(space) <= 0 ||
        h5.H5Sget_regular_hyperslab(space, start, stride, count, block) < 0)
        return false;
    struct box *box = &found->box;
    for (int axis = 0; axis < found->rank; axis++) {
        const bool spaced = block[axis] == 1,
                   joined = count[axis] == 1 || stride[axis] == block[axis];
        box->start[axis] = count_of(start[axis]);
        box->step[axis] = spaced && stride[axis] > 0 ? count_of(stride[axis]) : 1;
        if (__builtin_mul_overflow(count_of(block[axis]),
                                   spaced || joined ? count_of(count[axis]) : 1, &box->count[axis]))
            box->count[axis] = INT64_MAX;
        if (spaced || joined)
            continue;
        if (found->repeats > 1 || stride[axis] == 0)
            return false;
        found->axis = axis;
        found->repeats = count_of(count[axis]);
        found->pitch = count_of(stride[axis]);
    }
    return true;
}

// Cuts it off at the virtual dataset's shape. Returns whether any of it is left.
static bool box_clip(struct box *box, const axf_view *whole)
{
    for (int axis = 0; axis < whole->rank; axis++) {
        if (box->start[axis] >= whole->shape[axis] || box->count[axis] == 0)
            return false;
        const int64_t room = (whole->shape[axis] - 1 - box->start[axis]) / box->step[axis] + 1;
        box->count[axis] = room < box->count[axis] ? room : box->count[axis];
    }
    return true;
}

// Repeats become mappings of their own. They must be along the first axis of both datasets.
static bool mappings_add(struct mosaic *mosaic, struct selection_box to,
                         const struct selection_box *from, struct failure *failure)
{
    const axf_view *whole = &mosaic->grid.array.whole;
    struct mapping mapping = {mosaic->source_count - 1, to.box, from->box, from->rank};
    for (int axis = 0; to.rank < 0 && axis < whole->rank; axis++) {
        mapping.to.count[axis] = whole->shape[axis];
        mapping.to.step[axis] = 1;
    }
    const int64_t block = mapping.to.count[0];
    for (int axis = 0; to.repeats > 1 && axis < whole->rank; axis++) {
        mapping.from.count[axis] = axis == 0        ? INT64_MAX
                                   : from->rank < 0 ? to.box.count[axis]
                                                    : from->box.count[axis];
        mapping.from.step[axis] = from->rank < 0 ? 1 : from->box.step[axis];
        mapping.from_rank = from->rank < 0 ? (int)whole->rank : from->rank;
    }
    for (int64_t i = 0; i < to.repeats && box_clip(&mapping.to, whole); i++) {
        struct mapping *mappings = mosaic->mapping_count == TENSOR_LIMIT
                                       ? NULL
                                       : array_reserve(mosaic->mappings, &mosaic->mapping_capacity,
                                                       mosaic->mapping_count, sizeof mapping);
        if (!mappings)
            return failure_set(failure, "it has too many mappings");
        mosaic->mappings = mappings;
        mappings[mosaic->mapping_count++] = mapping;
        int64_t advance = from->pitch;
        if ((from->repeats == 1 && __builtin_mul_overflow(block, mapping.from.step[0], &advance)) ||
            __builtin_add_overflow(mapping.to.start[0], to.pitch, &mapping.to.start[0]) ||
            __builtin_add_overflow(mapping.from.start[0], advance, &mapping.from.start[0]))
            break;
    }
    return true;
}

// "%%" stands for "%". NULL if it has "%b", and so is a pattern.
static char *name_read(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t creation, size_t index)
{
    char name[PATH_MAX] = "", *to = name;
    get(creation, index, name, sizeof name);
    for (const char *from = name; (*to++ = *from); from += 1 + (*from == '%'))
        if (*from == '%' && from[1] != '%')
            return NULL;
    return strdup(name);
}

static bool mapping_add(struct mosaic *mosaic, hid_t creation, struct failure *failure)
{
    const size_t index = mosaic->source_count++;
    struct source *source = &mosaic->sources[index];
    source->path = name_read(h5.H5Pget_virtual_filename, creation, index);
    source->name = name_read(h5.H5Pget_virtual_dsetname, creation, index);
    if (!source->path || !source->name)
        return failure_set(failure,
                           "it names its sources by a pattern, which axfold does not follow");
    SCOPED_ID own = h5.H5Pget_virtual_vspace(creation, index);
    SCOPED_ID other = h5.H5Pget_virtual_srcspace(creation, index);
    struct selection_box to, from;
    if (!selection_read(&to, own) || !selection_read(&from, other) || to.axis > 0 ||
        from.axis > 0 || (to.rank >= 0 && to.rank != mosaic->grid.array.whole.rank) ||
        (from.repeats > 1 && (to.repeats == 1 || from.box.count[0] != to.box.count[0])))
        return failure_set(
            failure, "it maps %.200s by a selection that is no slice, which axfold does not follow",
            source->name);
    return mappings_add(mosaic, to, &from, failure);
}

// Those of the first source, where that can be had.
static void chunk_adopt(struct mosaic *mosaic)
{
    struct array *own = &mosaic->grid.array;
    const struct mapping *mapping = mosaic->mappings;
    struct source *source = mapping ? &mosaic->sources[mapping->source] : NULL;
    int axes[AXF_MAX_RANK] = {0};
    if (!source || !source_open(source, mosaic, &(struct failure){0}) ||
        !mapping_fit(&(struct box){0}, axes, mapping, &own->whole, &source->grid->array.whole))
        return;
    for (int axis = 0; axis < own->whole.rank; axis++)
        own->chunk[axis] = 1;
    for (int axis = 0; axis < source->grid->array.whole.rank; axis++)
        if (axes[axis] >= 0)
            own->chunk[axes[axis]] = source->grid->array.chunk[axis];
}

// With room for so many sources.
static bool mosaic_create(struct grid **grid, const struct dataset *dataset, const axf_view *shape,
                          size_t count, struct failure *failure)
{
    static const struct grid_calls calls = {.free = virtual_free};
    struct mosaic *mosaic = calloc(1, sizeof *mosaic);
    if (!(*grid = (struct grid *)mosaic)) {
        failure_no_memory(failure);
        return false;
    }
    int64_t chunk[AXF_MAX_RANK];
    chunk_of_rows(chunk, shape);
    grid_init(*grid, &calls, dataset->view.dtype, false, shape, chunk, failure);
    (*grid)->array.read = virtual_read;
    (*grid)->array.rest = virtual_rest;
    (*grid)->fill = dataset->fill;
    if ((mosaic->depth = dataset->depth) == DEPTH_LIMIT)
        return failure_set(failure, "virtual datasets lead to one another more than %d times",
                           DEPTH_LIMIT);
    return ((mosaic->path = strdup(dataset->path)) &&
            (mosaic->sources = calloc(count + 1, sizeof *mosaic->sources))) ||
           failure_no_memory(failure);
}

bool virtual_grid_create(struct grid **grid, const struct dataset *dataset, hid_t creation,
                         struct failure *failure)
{
    size_t count = 0;
    h5.H5Pget_virtual_count(creation, &count);
    if (!mosaic_create(grid, dataset, &dataset->view, count, failure))
        return false;
    struct mosaic *mosaic = (struct mosaic *)*grid;
    while (mosaic->source_count < count)
        if (!mapping_add(mosaic, creation, failure))
            return false;
    chunk_adopt(mosaic);
    return true;
}

bool padded_grid_create(struct grid **grid, const struct dataset *dataset, const axf_view *shape,
                        struct failure *failure)
{
    if (!mosaic_create(grid, dataset, shape, 1, failure))
        return false;
    struct mosaic *mosaic = (struct mosaic *)*grid;
    struct source *source = &mosaic->sources[mosaic->source_count++];
    struct selection_box own = {.rank = (int)shape->rank, .repeats = 1};
    for (int axis = 0; axis < own.rank; axis++) {
        own.box.count[axis] = dataset->view.shape[axis];
        own.box.step[axis] = 1;
    }
    if (!(source->path = strdup(".")) || !(source->name = strdup(dataset->name)))
        return failure_no_memory(failure);
    if (!mappings_add(mosaic, own, &own, failure))
        return false;
    chunk_adopt(mosaic);
    return true;
}

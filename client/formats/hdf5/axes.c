// What a dataset's labels, its dimension scales or its NeXus group say of its axes.
#include "client/formats/hdf5/dataset.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t extent_find(hid_t dataset, int32_t axis)
{
    hsize_t extents[H5S_MAX_RANK];
    SCOPED_ID space = h5.H5Dget_space(dataset);
    const int rank = h5.H5Sget_simple_extent_dims(space, extents, NULL);
    return axis >= 0 && axis < rank && extents[axis] <= INT32_MAX ? (int64_t)extents[axis] : 0;
}

// A dimension that grows is as long as the longest variable along it. Others give 0.
static int64_t records_count(hid_t scale)
{
    hsize_t most[H5S_MAX_RANK] = {0};
    SCOPED_ID space = h5.H5Dget_space(scale);
    h5.H5Sget_simple_extent_dims(space, NULL, most);
    SCOPED_ID attribute = *most == H5S_UNLIMITED ? attribute_open(scale, "REFERENCE_LIST") : -1;
    const hssize_t count = attribute < 0 ? 0 : attribute_count(attribute);
    struct use {
        hobj_ref_t dataset;
        int32_t axis;
    } *uses = count > 0 ? calloc((size_t)count, sizeof *uses) : NULL;
    if (!uses)
        return 0;
    SCOPED_ID type = h5.H5Tcreate(H5T_COMPOUND, sizeof *uses);
    h5.H5Tinsert(type, "dataset", offsetof(struct use, dataset), H5(H5T_STD_REF_OBJ));
    h5.H5Tinsert(type, "dimension", offsetof(struct use, axis), H5(H5T_STD_I32LE));
    int64_t records = extent_find(scale, 0);
    for (hssize_t i = h5.H5Aread(attribute, type, uses) < 0 ? count : 0; i < count; i++) {
        SCOPED_ID user = h5.H5Rdereference2(scale, H5P_DEFAULT, H5R_OBJECT, &uses[i].dataset);
        const int64_t own = extent_find(user, uses[i].axis);
        records = own > records ? own : records;
    }
    free(uses);
    return records;
}

struct scale {
    unsigned long file;
    haddr_t address;
    int64_t records; // -1 until it is needed
    char name[];
};

static int scale_compare(const void *first, const void *second)
{
    return memcmp(first, second, offsetof(struct scale, records));
}

static herr_t scale_note(hid_t root, const char *path, const H5O_info_t *info, void *context)
{
    (void)root;
    const size_t size = strlen(basename(path)) + 1;
    struct scale *scale = malloc(sizeof *scale + size), **found = NULL;
    if (scale) {
        *scale = (struct scale){info->fileno, info->addr, -1};
        memcpy(scale->name, basename(path), size);
        found = (struct scale **)tsearch(scale, &((struct scales *)context)->tree, scale_compare);
    }
    if (!found || *found != scale)
        free(scale);
    return 0;
}

void scales_free(struct scales *scales)
{
    tdestroy(scales->tree, free);
}

static struct scale *scale_find(const struct scales *known, unsigned long file, haddr_t address)
{
    struct scale **found =
        (struct scale **)tfind(&(struct scale){file, address, 0}, &known->tree, scale_compare);
    return found ? *found : NULL;
}

// A reference of 0 is to the dataset itself.
static void axis_take(struct axes *axes, int axis, hid_t dataset, hobj_ref_t reference,
                      struct scales *known)
{
    H5O_info_t own = {0};
    h5.H5Oget_info2(dataset, &own, H5O_INFO_BASIC);
    if (!scale_find(known, own.fileno, own.addr))
        h5.H5Ovisit_by_name2(dataset, "/", H5_INDEX_NAME, H5_ITER_INC, scale_note, known,
                             H5O_INFO_BASIC, H5P_DEFAULT);
    reference = reference ? reference : own.addr;
    struct scale *scale = scale_find(known, own.fileno, reference);
    if (!scale)
        return;
    if (scale->records < 0) {
        SCOPED_ID id = h5.H5Rdereference2(dataset, H5P_DEFAULT, H5R_OBJECT, &reference);
        scale->records = records_count(id);
    }
    if (!*axes->names[axis])
        snprintf(axes->names[axis], AXIS_NAME_BYTES, "%s", scale->name);
    axes->records[axis] = scale->records;
    axes->scaled = true;
}

static void scales_read(struct axes *axes, const struct dataset *dataset, struct scales *known)
{
    if (dataset->view.rank > 0 && attribute_is(dataset->id, "CLASS", "DIMENSION_SCALE"))
        axis_take(axes, 0, dataset->id, 0, known);
    SCOPED_ID attribute = attribute_open(dataset->id, "DIMENSION_LIST");
    if (attribute < 0 || attribute_count(attribute) != dataset->view.rank)
        return;
    SCOPED_ID type = h5.H5Tvlen_create(H5(H5T_STD_REF_OBJ));
    hvl_t lists[AXF_MAX_RANK] = {0};
    if (h5.H5Aread(attribute, type, lists) < 0)
        return;
    for (int axis = 0; axis < dataset->view.rank; axis++)
        if (lists[axis].len > 0)
            axis_take(axes, axis, dataset->id, *(hobj_ref_t *)lists[axis].p, known);
    attribute_reclaim(attribute, type, lists);
}

void axes_read(struct axes *axes, const struct dataset *dataset, hid_t group, const char *link,
               struct scales *known)
{
    const int rank = (int)dataset->view.rank;
    *axes = (struct axes){0};
    if (!attribute_read_texts(axes->names, rank, dataset->id, "DIMENSION_LABELS") &&
        attribute_is(group, "signal", link))
        attribute_read_texts(axes->names, rank, group, "axes");
    scales_read(axes, dataset, known);
    for (int axis = 0; axis < rank; axis++) {
        if (strcmp(axes->names[axis], ".") == 0) // NeXus's word for none
            *axes->names[axis] = '\0';
        axes->named |= *axes->names[axis];
    }
}

// An object's attributes, and what they say of a dataset's values.
#include "client/formats/hdf5/dataset.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool attribute_exists(hid_t object, const char *name)
{
    return h5.H5Aexists(object, name) > 0;
}

hid_t attribute_open(hid_t object, const char *name)
{
    return attribute_exists(object, name) ? h5.H5Aopen(object, name, H5P_DEFAULT) : -1;
}

hssize_t attribute_count(hid_t attribute)
{
    SCOPED_ID space = h5.H5Aget_space(attribute);
    return h5.H5Sget_simple_extent_npoints(space);
}

void attribute_reclaim(hid_t attribute, hid_t type, void *data)
{
    SCOPED_ID space = h5.H5Aget_space(attribute);
    h5.H5Dvlen_reclaim(type, space, H5P_DEFAULT, data);
}

int attribute_read_texts(char (*texts)[AXIS_NAME_BYTES], int most, hid_t object, const char *name)
{
    SCOPED_ID attribute = attribute_open(object, name);
    SCOPED_ID type = attribute < 0 ? attribute : h5.H5Aget_type(attribute);
    const hssize_t count =
        type < 0 || h5.H5Tget_class(type) != H5T_STRING ? 0 : attribute_count(attribute);
    if (count < 1 || count > most)
        return 0;
    const bool variable = h5.H5Tis_variable_str(type) > 0;
    const size_t size = variable ? sizeof(char *) : h5.H5Tget_size(type);
    char *data = calloc((size_t)count, size);
    const bool read = data && h5.H5Aread(attribute, type, data) >= 0;
    for (hssize_t i = 0; read && i < count; i++) {
        const char *text = variable ? ((char **)data)[i] : data + (size_t)i * size;
        const int length = variable || size > AXIS_NAME_BYTES ? AXIS_NAME_BYTES - 1 : (int)size;
        snprintf(texts[i], AXIS_NAME_BYTES, "%.*s", length, text ? text : "");
    }
    if (read && variable)
        attribute_reclaim(attribute, type, data);
    free(data);
    return read ? (int)count : 0;
}

bool attribute_is(hid_t object, const char *name, const char *value)
{
    char text[1][AXIS_NAME_BYTES];
    return attribute_read_texts(text, 1, object, name) && strcmp(*text, value) == 0;
}

static void numbers_read(struct attribute *numbers, hid_t object, const char *name)
{
    char text[1][AXIS_NAME_BYTES];
    SCOPED_ID attribute = attribute_open(object, name);
    SCOPED_ID type = attribute < 0 ? attribute : h5.H5Aget_type(attribute);
    const H5T_class_t kind = type < 0 ? H5T_NO_CLASS : h5.H5Tget_class(type);
    if (kind == H5T_STRING && attribute_read_texts(text, 1, object, name))
        attribute_parse(numbers, *text, sizeof *text);
    if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM)
        return;
    numbers->count = attribute_count(attribute);
    numbers->single = kind == H5T_FLOAT && h5.H5Tget_size(type) <= sizeof(float);
    if (numbers->count <= ATTRIBUTE_MAX_NUMBERS &&
        (numbers->count < 0 || h5.H5Aread(attribute, H5(H5T_NATIVE_LDOUBLE), numbers->numbers) < 0))
        numbers->count = 0;
}

void conventions_read(struct conventions *conventions, hid_t dataset)
{
    for (int i = 0; i < CF_COUNT; i++)
        numbers_read(&conventions->of[i], dataset, convention_names[i]);
}

#include "client/formats/hdf5/dataset.h"

#include "client/formats/format.h"

static axf_dtype integer_dtype(hid_t type, size_t size, bool is_signed)
{
    static const axf_dtype dtypes[][2] = {[1] = {AXF_U8, AXF_I8},
                                          [2] = {AXF_U16, AXF_I16},
                                          [4] = {AXF_U32, AXF_I32},
                                          [8] = {AXF_U64, AXF_I64}};
    const bool truth = size == 1 && h5.H5Tget_class(type) == H5T_ENUM &&
                       h5.H5Tget_nmembers(type) == 2 &&
                       h5.H5Tget_member_index(type, "TRUE") >= 0; // as h5py writes a bool
    return truth ? AXF_BOOL : size <= 8 ? dtypes[size][is_signed] : 0;
}

static axf_dtype float_dtype(size_t size, size_t bias)
{
    if (size == 2)
        return bias == 15 ? AXF_F16 : bias == 127 ? AXF_BF16 : 0;
    return size == 4 ? AXF_F32 : size == 8 ? AXF_F64 : 0;
}

static bool type_read(axf_dtype *dtype, struct dataset *dataset, hid_t type,
                      struct failure *failure)
{
    const H5T_class_t kind = h5.H5Tget_class(type);
    const size_t size = h5.H5Tget_size(type);
    dataset->numberless =
        kind != H5T_INTEGER && kind != H5T_ENUM && kind != H5T_BITFIELD && kind != H5T_FLOAT;
    if (dataset->numberless)
        return failure_set(failure, "it holds %s",
                           kind == H5T_STRING ? "text" : "records, lists or references");
    const size_t bias = kind == H5T_FLOAT ? h5.H5Tget_ebias(type) : 0;
    *dtype =
        kind == H5T_FLOAT
            ? float_dtype(size, bias)
            : integer_dtype(type, size, kind != H5T_BITFIELD && h5.H5Tget_sign(type) == H5T_SGN_2);
    dataset->converted = h5.H5Tget_precision(type) != 8 * size ||
                         h5.H5Tget_order(type) == H5T_ORDER_VAX ||
                         (*dtype == AXF_F32 && bias != 127) || (*dtype == AXF_F64 && bias != 1023);
    SCOPED_ID native = dataset->converted ? h5.H5Tget_native_type(type, H5T_DIR_ASCEND) : 0;
    if (dataset->converted)
        *dtype = kind == H5T_FLOAT ? float_dtype(h5.H5Tget_size(native), 0)
                                   : integer_dtype(native, h5.H5Tget_size(native),
                                                   h5.H5Tget_sign(native) == H5T_SGN_2);
    return *dtype || failure_set(failure, "axfold has no dtype for its numbers of %zu bytes", size);
}

static bool space_read(struct dataset *dataset, axf_dtype dtype, struct failure *failure)
{
    SCOPED_ID space = h5.H5Dget_space(dataset->id);
    if (space < 0)
        return hdf5_fail(failure, "its shape cannot be read");
    if ((dataset->numberless = h5.H5Sget_simple_extent_type(space) == H5S_NULL))
        return failure_set(failure, "it has no shape");
    hsize_t extents[H5S_MAX_RANK];
    const int rank = h5.H5Sget_simple_extent_dims(space, extents, NULL);
    int64_t shape[H5S_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = (int64_t)extents[axis];
    return view_from_header(&dataset->view, dtype, (uint64_t)rank, shape, failure);
}

bool dataset_describe(struct dataset *dataset, struct failure *failure)
{
    SCOPED_ID type = h5.H5Dget_type(dataset->id);
    SCOPED_ID creation = type < 0 ? type : h5.H5Dget_create_plist(dataset->id);
    axf_dtype dtype = 0;
    if (creation < 0)
        return hdf5_fail(failure, "its header cannot be read");
    if (!type_read(&dtype, dataset, type, failure) || !space_read(dataset, dtype, failure))
        return false;
    SCOPED_ID native = dataset->converted ? h5.H5Tget_native_type(type, H5T_DIR_ASCEND) : 0;
    unsigned char fill[sizeof dataset->fill] = {0};
    h5.H5Pget_fill_value(creation, dataset->converted ? native : type, fill); // 0 if it has none
    const bool big_endian = !dataset->converted && h5.H5Tget_order(type) == H5T_ORDER_BE;
    dataset->view.byte_order = big_endian ? AXF_BIG_ENDIAN : AXF_LITTLE_ENDIAN;
    dataset->fill = (big_endian ? big_endian_get : little_endian_get)(fill, axf_dtype_size(dtype));
    dataset->layout = h5.H5Pget_layout(creation);
    return h5.H5Pget_external_count(creation) <= 0 ||
           failure_set(
               failure,
               "its elements lie in raw files of their own; read those with {dtype} and {shape}");
}

int64_t dataset_find_offset(const struct dataset *dataset)
{
    const haddr_t offset =
        dataset->layout == H5D_CONTIGUOUS && !dataset->converted &&
                h5.H5Dget_storage_size(dataset->id) >= packed_bytes(&dataset->view)
            ? h5.H5Dget_offset(dataset->id)
            : HADDR_UNDEF;
    return offset < INT64_MAX / 2 ? (int64_t)offset : -1;
}

bool dataset_make_grid(struct grid **grid, const struct dataset *dataset, struct failure *failure)
{
    SCOPED_ID creation = h5.H5Dget_create_plist(dataset->id);
    const bool made = (dataset->layout == H5D_VIRTUAL ? virtual_grid_create : chunked_grid_create)(
        grid, dataset, creation, failure);
    if (made)
        (*grid)->fill = dataset->fill;
    return made;
}

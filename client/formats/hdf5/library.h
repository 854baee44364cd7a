// libhdf5, which reads a file's structure. It serves one thread at a time, so every call of it
// stands between hdf5_enter and hdf5_leave.
#pragma once

#include "client/formats/library.h"

#define H5_USE_110_API
#include <hdf5.h>

// These would call the library without the table.
#undef H5CHECK
#undef H5OPEN
#define H5CHECK
#define H5OPEN

// clang-format off
#define HDF5_SYMBOLS(X) \
    X(H5open) X(H5Aexists) X(H5Aget_space) X(H5Aget_type) X(H5Aopen) X(H5Aread) X(H5Dcreate2) \
    X(H5Dget_chunk_storage_size) X(H5Dget_create_plist) X(H5Dget_offset) X(H5Dget_space) \
    X(H5Dget_storage_size) X(H5Dget_type) X(H5Dopen2) X(H5Dread) X(H5Dread_chunk) \
    X(H5Dvlen_reclaim) X(H5Eset_auto2) X(H5Ewalk2) X(H5Fclose) X(H5Fcreate) X(H5Fget_name) \
    X(H5Fopen) X(H5Idec_ref) X(H5Iget_name) X(H5Literate) X(H5Oget_info2) X(H5Oopen) \
    X(H5Ovisit_by_name2) X(H5Pcreate) X(H5Pget_chunk) X(H5Pget_chunk_opts) \
    X(H5Pget_external_count) X(H5Pget_fill_time) X(H5Pget_fill_value) X(H5Pget_filter2) \
    X(H5Pget_layout) X(H5Pget_nfilters) X(H5Pget_virtual_count) X(H5Pget_virtual_dsetname) \
    X(H5Pget_virtual_filename) X(H5Pget_virtual_srcspace) X(H5Pget_virtual_vspace) \
    X(H5Pset_alloc_time) X(H5Pset_create_intermediate_group) X(H5Pset_elink_cb) \
    X(H5Pset_file_locking) X(H5Pset_fill_time) X(H5Pset_obj_track_times) \
    X(H5PLget_loading_state) X(H5PLset_loading_state) X(H5Rdereference2) X(H5Screate_simple) \
    X(H5Sget_regular_hyperslab) X(H5Sget_select_type) X(H5Sget_simple_extent_dims) \
    X(H5Sget_simple_extent_ndims) X(H5Sget_simple_extent_npoints) X(H5Sget_simple_extent_type) \
    X(H5Sis_regular_hyperslab) X(H5Sselect_hyperslab) X(H5Tcopy) X(H5Tcreate) X(H5Tinsert) \
    X(H5Tenum_create) X(H5Tenum_insert) X(H5Tget_class) X(H5Tget_ebias) X(H5Tget_member_index) \
    X(H5Tget_native_type) X(H5Tget_nmembers) X(H5Tget_order) X(H5Tget_precision) X(H5Tget_sign) \
    X(H5Tget_size) X(H5Tis_variable_str) X(H5Tset_ebias) X(H5Tset_fields) X(H5Tset_size) \
    X(H5Tvlen_create) X(H5P_CLS_DATASET_CREATE_ID_g) X(H5P_CLS_FILE_ACCESS_ID_g) \
    X(H5P_CLS_LINK_ACCESS_ID_g) X(H5P_CLS_LINK_CREATE_ID_g) X(H5T_IEEE_F32LE_g) \
    X(H5T_IEEE_F64LE_g) X(H5T_NATIVE_LDOUBLE_g) X(H5T_STD_I8LE_g) X(H5T_STD_I16LE_g) \
    X(H5T_STD_I32LE_g) X(H5T_STD_I64LE_g) X(H5T_STD_REF_OBJ_g) X(H5T_STD_U8LE_g) \
    X(H5T_STD_U16LE_g) X(H5T_STD_U32LE_g) X(H5T_STD_U64LE_g)
// clang-format on

LIBRARY_TABLE(h5, HDF5_SYMBOLS);
extern struct h5_symbols h5;

// The value of one of the library's constants that are variables, such as H5T_STD_U8LE.
#define H5(constant) (*h5.constant##_g)

// Until hdf5_leave it loads no plugin. It may be entered again by the same thread.
bool hdf5_enter(struct failure *failure);
void hdf5_leave(void);
// Straight after a call that failed: `what`, and the library's reason. Returns false.
bool hdf5_fail(struct failure *failure, const char *what);

// For a variable that closes its identifier, of any kind, at the end of its block.
void hdf5_close(const hid_t *id);
#define SCOPED_ID __attribute__((cleanup(hdf5_close))) hid_t

// Read-only, and whoever else has it open. Negative for a failure.
hid_t hdf5_file_open(const char *path, struct failure *failure);

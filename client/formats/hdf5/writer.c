// The library lays out an empty file of contiguous datasets, as a sparse one in $TMPDIR. What it
// has written is then copied to the output, whose holes the elements fill.
#include "client/formats/format.h"
#include "client/formats/hdf5/library.h"
#include "client/formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// As h5py writes them.
static hid_t type_create(axf_dtype dtype)
{
    const hid_t plain[] = {[AXF_I8] = H5(H5T_STD_I8LE),    [AXF_I16] = H5(H5T_STD_I16LE),
                           [AXF_I32] = H5(H5T_STD_I32LE),  [AXF_I64] = H5(H5T_STD_I64LE),
                           [AXF_U8] = H5(H5T_STD_U8LE),    [AXF_U16] = H5(H5T_STD_U16LE),
                           [AXF_U32] = H5(H5T_STD_U32LE),  [AXF_U64] = H5(H5T_STD_U64LE),
                           [AXF_F16] = H5(H5T_IEEE_F32LE), [AXF_F32] = H5(H5T_IEEE_F32LE),
                           [AXF_F64] = H5(H5T_IEEE_F64LE)};
    const hid_t type =
        dtype == AXF_BOOL ? h5.H5Tenum_create(plain[AXF_I8]) : h5.H5Tcopy(plain[dtype]);
    if (dtype == AXF_BOOL) {
        h5.H5Tenum_insert(type, "FALSE", &(int8_t){0});
        h5.H5Tenum_insert(type, "TRUE", &(int8_t){1});
    } else if (dtype == AXF_F16) {
        h5.H5Tset_fields(type, 15, 10, 5, 0, 10);
        h5.H5Tset_size(type, 2);
        h5.H5Tset_ebias(type, 15);
    }
    return type;
}

static bool dataset_create(hid_t file, struct output_tensor *tensor, struct failure *failure)
{
    hsize_t shape[AXF_MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++)
        shape[axis] = (hsize_t)tensor->shape[axis];
    SCOPED_ID type = type_create(tensor->dtype);
    SCOPED_ID space = h5.H5Screate_simple(tensor->rank, shape, NULL);
    SCOPED_ID link = h5.H5Pcreate(H5(H5P_CLS_LINK_CREATE_ID));
    SCOPED_ID creation = h5.H5Pcreate(H5(H5P_CLS_DATASET_CREATE_ID));
    h5.H5Pset_create_intermediate_group(link, true);
    h5.H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    h5.H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER);
    h5.H5Pset_obj_track_times(creation, false);
    SCOPED_ID dataset = h5.H5Dcreate2(file, tensor->key, type, space, link, creation, H5P_DEFAULT);
    if (dataset < 0) {
        char what[256];
        snprintf(what, sizeof what, "the key '%.200s' cannot be a dataset", tensor->key);
        return hdf5_fail(failure, what);
    }
    tensor->offset = tensor->bytes > 0 ? (int64_t)h5.H5Dget_offset(dataset) : 0;
    return true;
}

static bool skeleton_create(const char *path, struct output *output, struct failure *failure)
{
    const hid_t file = h5.H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    bool done = file >= 0 || hdf5_fail(failure, "cannot write in $TMPDIR");
    unlink(path);
    for (size_t i = 0; done && i < output->count; i++)
        done = dataset_create(file, &output->tensors[i], failure);
    return file >= 0 && (h5.H5Fclose(file) >= 0 || hdf5_fail(failure, "cannot write in $TMPDIR")) &&
           done;
}

static bool skeleton_copy(struct atomic_file *file, int skeleton, struct failure *failure)
{
    char block[1 << 16];
    ssize_t count = 0;
    for (off_t place = 0; (place = lseek(skeleton, place + count, SEEK_DATA)) >= 0;) {
        if ((count = pread(skeleton, block, sizeof block, place)) <= 0)
            return failure_set(failure, "cannot read back: %s", strerror(count ? errno : EIO));
        if (!atomic_file_write(file, block, (size_t)count, place, failure))
            return false;
    }
    return (errno == ENXIO && ftruncate(file->descriptor, lseek(skeleton, 0, SEEK_END)) == 0) ||
           failure_set(failure, "cannot write: %s", strerror(errno));
}

static bool hdf5_lay_out(struct output *output, struct failure *failure)
{
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/axfold-XXXXXX", folder && *folder ? folder : "/tmp");
    if (!hdf5_enter(failure))
        return false;
    const int skeleton = mkostemp(path, O_CLOEXEC);
    const bool done =
        (skeleton >= 0 || failure_set(failure, "cannot write in $TMPDIR: %s", strerror(errno))) &&
        skeleton_create(path, output, failure) && skeleton_copy(&output->file, skeleton, failure);
    hdf5_leave();
    if (skeleton >= 0)
        close(skeleton);
    return done;
}

const struct writer hdf5_writer = {.extensions = {".h5", ".hdf5"},
                                   .unicode = true,
                                   .accept = output_accept_numpy,
                                   .lay_out = hdf5_lay_out};

#include "client/formats/foreign.h"

#include "client/formats/format.h"
#include "client/formats/state_file.h"

#include <string.h>

enum {
    SURE_MAGIC_BYTES = 3 // raw numbers begin with a shorter one too often
};

#define AT(offset, text) offset, text, sizeof(text) - 1
#define MAGIC(text) AT(0, text)
#define NO_MAGIC 0, NULL, 0
#define AS_NPY "; save its arrays as .npy or .npz"
#define AS_CSV "; export it as CSV"
#define IMAGE " image; save its pixels as .npy"
#define PICKLE "a Python pickle, which can run code" AS_NPY

// Each has a magic string, an extension, or both.
static const struct foreign {
    size_t offset;
    const char *magic;
    size_t size;
    const char *extension;
    const char *what;
    bool weights; // the magic string is that of a model's file
} foreigners[] = {
    {MAGIC("\x80\x04\x95"), ".pkl", PICKLE, false},
    {MAGIC("\x80\x05\x95"), NULL, PICKLE, false},
    {MAGIC("\x80\x02"), NULL, PICKLE, false},
    {MAGIC("\x80\x03"), NULL, PICKLE, false},
    {MAGIC("\x0e\x03\x13\x01"), NULL, "an HDF4 file" AS_NPY, false},
    {MAGIC("MATLAB 5.0"), NULL, "a MATLAB file" AS_NPY, false},
    {NO_MAGIC, ".grib", "a GRIB file" AS_NPY, false},
    {NO_MAGIC, ".grib2", "a GRIB file" AS_NPY, false},
    {AT(344, "n+1\0"), ".nii", "a NIfTI file" AS_NPY, false},
    {AT(4, "n+2\0"), NULL, "a NIfTI file" AS_NPY, false},
    {MAGIC("NRRD000"), NULL, "an NRRD file" AS_NPY, false},
    {AT(128, "DICM"), ".dcm", "a DICOM" IMAGE, false},
    {MAGIC("###CBF"), NULL, "a CBF" IMAGE, false},
    {NO_MAGIC, ".edf", "an EDF file" AS_NPY, false},
    {NO_MAGIC, ".dm3", "a DigitalMicrograph" IMAGE, false},
    {NO_MAGIC, ".dm4", "a DigitalMicrograph" IMAGE, false},
    {AT(8, "WAVEfmt "), ".wav", "a WAV sound; save its samples as .npy", false},
    {MAGIC("PAR1\x15"), ".parquet", "a Parquet file" AS_CSV, false},
    {MAGIC("ARROW1\0"), NULL, "an Arrow file" AS_CSV, false},
    {MAGIC("SQLite format 3"), NULL, "an SQLite database" AS_CSV, false},
    {MAGIC("\xd0\xcf\x11\xe0"), NULL, "an Office document" AS_CSV, false},
    {MAGIC("\x89PNG"), NULL, "a PNG" IMAGE, false},
    {MAGIC("\xff\xd8\xff"), NULL, "a JPEG" IMAGE, false},
    {MAGIC("GIF89a"), NULL, "a GIF" IMAGE, false},
    {NO_MAGIC, ".bmp", "a BMP" IMAGE, false},
    {NO_MAGIC, ".pgm", "a PGM" IMAGE, false},
    {MAGIC("\x1f\x8b\x08"), NULL, "compressed with gzip; pipe it through zcat", false},
    {MAGIC("\x28\xb5\x2f\xfd"), NULL, "compressed with zstd; pipe it through zstdcat", false},
    {MAGIC("\xfd\x37zXZ"), NULL, "compressed with xz; pipe it through xzcat", false},
    {AT(4, "1AY&SY"), NULL, "compressed with bzip2; pipe it through bzcat", false},
    {MAGIC("\x04\x22\x4d\x18"), NULL, "compressed with LZ4; pipe it through lz4cat", false},
    {MAGIC("7z\xbc\xaf\x27\x1c"), NULL, "a 7z archive; unpack it first", false},
    {AT(257, "ustar\0"), NULL, "a tar archive; unpack it first", false},
    {AT(257, "ustar  \0"), NULL, "a tar archive; unpack it first", false},
    {MAGIC(STATE_MAGIC), NULL, "a saved state; give it to 'axfold merge'", false},
    {MAGIC("version ht"), NULL, "a Git LFS pointer; fetch the real file with git lfs pull", false},
    {MAGIC("<!DOCTYPE "), NULL, "a web page; its download may have failed", false},
    {MAGIC("<!doctype "), NULL, "a web page; its download may have failed", false},
};

static const struct foreign *const foreigners_end =
    foreigners + sizeof foreigners / sizeof *foreigners;

static const struct foreign *magic_find(const unsigned char *head, size_t size, size_t least)
{
    for (const struct foreign *foreign = foreigners; foreign < foreigners_end; foreign++)
        if (foreign->size >= least && size >= foreign->offset + foreign->size &&
            memcmp(head + foreign->offset, foreign->magic, foreign->size) == 0)
            return foreign;
    return NULL;
}

static const struct foreign *extension_find(const char *name)
{
    for (const struct foreign *foreign = foreigners; foreign < foreigners_end; foreign++)
        if (foreign->extension && text_ends_with(name, foreign->extension))
            return foreign;
    return NULL;
}

bool foreign_check(const struct input_file *file, const unsigned char *head, size_t size,
                   bool typed, struct failure *failure)
{
    const struct foreign *found = magic_find(head, size, typed ? SURE_MAGIC_BYTES : 1);
    const struct foreign *foreign = found ? found : extension_find(file->path);
    if (!foreign)
        return true;
    return failure_set(failure, "%s %s%s", found ? "it is" : "by its name it is", foreign->what,
                       typed ? SPELLED("; if it is not, {offset 0} reads it as raw bytes") : "");
}

bool foreign_is_named_as_weights(const char *name)
{
    static const char *const extensions[] = {
        ".bin",     ".caffemodel", ".distcp",    ".engine",   ".ggml",      ".joblib", ".keras",
        ".mlmodel", ".msgpack",    ".nemo",      ".ocdbt",    ".onnx_data", ".ort",    ".ot",
        ".params",  ".pb",         ".pdiparams", ".pdparams", ".pickle",    ".pkl",    ".pt2",
        ".pte",     ".ptl",        ".tflite",    ".weights",  NULL};
    return text_ends_with_any(name, extensions) || strstr(name, ".data-0"); // TensorFlow's
}

bool foreign_begins_as_weights(const unsigned char *head, size_t size)
{
    const struct foreign *found = magic_find(head, size, 1);
    return found && found->weights;
}

// Tells what a file is. Content decides before the name does, so a renamed file still reads, and
// one that cannot be read is called what it is.
#include "client/formats/reader.h"

#include <string.h>
#include <strings.h>

enum {
    TEXT_HEAD_BYTES = 4096,
    SURE_MAGIC_BYTES = 3 // raw numbers begin with a shorter one too often
};

static const struct reader *const by_magic[] = {&npy_reader, &npz_reader, &safetensors_reader};

static const struct {
    const char *extension;
    const struct reader *reader;
} by_name[] = {
    {".npy", &npy_reader},    {".npz", &npz_reader},   {".safetensors", &safetensors_reader},
    {".json", &index_reader}, {".csv", &table_reader}, {".tsv", &table_reader},
    {".txt", &table_reader},  {".bin", &raw_reader},   {".raw", &raw_reader},
};

#define MAGIC(text) text, sizeof(text) - 1
#define AS_SAFETENSORS "; convert it to safetensors"
#define AS_NPY "; save its arrays as .npy or .npz"

// Each has a magic string of at most HEAD_BYTES, an extension, or both.
static const struct {
    const char *magic;
    size_t size;
    const char *extension;
    const char *what;
} foreigners[] = {
    {MAGIC("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"), ".pt", PYTORCH_PICKLE},
    {NULL, 0, ".pth", PYTORCH_PICKLE},
    {MAGIC("\x80\x04\x95"), ".pkl", "a Python pickle, which can run code" AS_NPY},
    {MAGIC("\x80\x05\x95"), NULL, "a Python pickle, which can run code" AS_NPY},
    {MAGIC("\x80\x02"), NULL, "a Python pickle, which can run code" AS_NPY},
    {MAGIC("\x80\x03"), NULL, "a Python pickle, which can run code" AS_NPY},
    {MAGIC("GGUF"), ".gguf", "a GGUF model" AS_SAFETENSORS},
    {NULL, 0, ".onnx", "an ONNX model" AS_SAFETENSORS},
    {MAGIC("\x89HDF\r\n\x1a\n"), ".h5", "an HDF5 file" AS_NPY},
    {MAGIC("MATLAB 7.3"), ".hdf5", "an HDF5 file" AS_NPY},
    {MAGIC("MATLAB 5.0"), NULL, "a MATLAB file" AS_NPY},
    {MAGIC("CDF\x01"), NULL, "a NetCDF file" AS_NPY},
    {MAGIC("CDF\x02"), NULL, "a NetCDF file" AS_NPY},
    {MAGIC("SIMPLE  = "), NULL, "a FITS file" AS_NPY},
    {MAGIC("PAR1\x15"), ".parquet", "a Parquet file; export it as CSV"},
    {MAGIC("ARROW1\0"), NULL, "an Arrow file; export it as CSV"},
    {MAGIC("\xd0\xcf\x11\xe0"), NULL, "an Office document; export it as CSV"},
    {MAGIC("\x89PNG"), NULL, "a PNG image; save its pixels as .npy"},
    {MAGIC("\xff\xd8\xff"), NULL, "a JPEG image; save its pixels as .npy"},
    {MAGIC("II*\0"), NULL, "a TIFF image; save its pixels as .npy"},
    {MAGIC("MM\0*"), NULL, "a TIFF image; save its pixels as .npy"},
    {MAGIC("\x1f\x8b\x08"), NULL, "compressed with gzip; pipe it through zcat"},
    {MAGIC("\x28\xb5\x2f\xfd"), NULL, "compressed with zstd; pipe it through zstdcat"},
    {MAGIC("\xfd\x37zXZ"), NULL, "compressed with xz; pipe it through xzcat"},
    {MAGIC("BZh91AY&SY"), NULL, "compressed with bzip2; pipe it through bzcat"},
    {MAGIC(STATE_MAGIC), NULL, "a saved state; give it to 'axfold merge'"},
    {MAGIC("version ht"), NULL, "a Git LFS pointer; fetch the real file with git lfs pull"},
    {MAGIC("<!DOCTYPE "), NULL, "a web page; its download may have failed"},
    {MAGIC("<!doctype "), NULL, "a web page; its download may have failed"},
};

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcasecmp(text + length - strlen(suffix), suffix) == 0;
}

static bool foreigner_check(const struct input_file *file, const unsigned char *head, size_t size,
                            bool typed, struct failure *failure)
{
    const char *named = NULL;
    const char *found = NULL;
    for (size_t i = 0; !found && i < sizeof foreigners / sizeof foreigners[0]; i++) {
        if (foreigners[i].size >= (typed ? SURE_MAGIC_BYTES : 1) && size >= foreigners[i].size &&
            memcmp(head, foreigners[i].magic, foreigners[i].size) == 0)
            found = foreigners[i].what;
        if (foreigners[i].extension && text_ends_with(file->path, foreigners[i].extension))
            named = foreigners[i].what;
    }
    return !(found || named) ||
           failure_set(failure, "%s %s%s", found ? "it is" : "by its name it is",
                       found ? found : named, typed ? ", or give --offset to read raw bytes" : "");
}

static const struct reader *
reader_find(struct input_file *file, const struct input_options *options, struct failure *failure)
{
    unsigned char head[TEXT_HEAD_BYTES];
    ssize_t size = file_peek(head, file, HEAD_BYTES, failure);
    if (size == 0)
        failure_set(failure, "the %s is empty", file_kind(file));
    if (size <= 0)
        return NULL;
    for (size_t i = 0; i < sizeof by_magic / sizeof by_magic[0]; i++)
        if (by_magic[i]->recognise(head, (size_t)size))
            return by_magic[i];
    if (!foreigner_check(file, head, (size_t)size, options->dtype, failure))
        return NULL;
    for (size_t i = 0; i < sizeof by_name / sizeof by_name[0]; i++)
        if (text_ends_with(file->path, by_name[i].extension))
            return by_name[i].reader;
    if (options->shape || options->endian)
        return &raw_reader;

    size = file_peek(head, file, sizeof head, failure);
    if (size < 0)
        return NULL;
    if (!table_reader.recognise(head, (size_t)size))
        return &raw_reader;
    return index_reader.recognise(head, (size_t)size) ? &index_reader : &table_reader;
}

const struct reader *reader_choose(struct input_file *file, const struct input_options *options,
                                   struct failure *failure)
{
    const struct reader *reader =
        options->has_offset ? &raw_reader : reader_find(file, options, failure);
    return reader && reader_check_options(reader, options, failure) ? reader : NULL;
}

bool reader_check_options(const struct reader *reader, const struct input_options *options,
                          struct failure *failure)
{
    if (reader != &raw_reader && (options->shape || options->endian || options->has_offset))
        return failure_set(failure, "it is %s, and --%s describes raw bytes; %s", reader->name,
                           options->shape    ? "shape"
                           : options->endian ? "endian"
                                             : "offset",
                           options->shape ? "use --reshape" : "leave that out");
    return reader == &table_reader || !options->columns ||
           failure_set(failure, "it is %s, and --columns picks from a text table; use --slice",
                       reader->name);
}

// Writes NumPy's .npz: a zip archive with a stored .npy member for each tensor, and zip64 records
// only where a size, an offset or the count needs them. Zip libraries take one member at a time,
// whereas these fill side by side. Every member has one date, so equal tensors give equal files.
#include "client/formats/npy/npy.h"

#include <string.h>
#include <zlib.h>

static const char suffix[] = ".npy";

enum {
    SUFFIX_BYTES = sizeof suffix - 1,
    LOCAL_SIGNATURE = 0x04034b50,
    CENTRAL_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    END64_SIGNATURE = 0x06064b50,
    LOCATOR_SIGNATURE = 0x07064b50,
    END64_REST_BYTES = 44,
    VERSION_PLAIN = 20,
    VERSION_ZIP64 = 45,
    MADE_ON_UNIX = 3 << 8,
    FLAG_UTF8 = 1 << 11,
    FIRST_OF_1980 = 1 << 5 | 1,
    MEMBER_MODE = 0100644,
    EXTRA_ZIP64 = 1,
    RECORD_BYTES = 128 + UINT16_MAX + NPY_PREAMBLE_BYTES // holds any header, with its name
};

struct record {
    size_t size;
    unsigned char bytes[RECORD_BYTES];
};

static void number_put(struct record *record, uint64_t number, int size)
{
    for (int i = 0; i < size; i++)
        record->bytes[record->size++] = (unsigned char)(number >> (8 * i));
}

// A field of all ones says that the number is in a zip64 record.
static void capped_put(struct record *record, uint64_t number, int size)
{
    number_put(record, number >> (8 * size) ? UINT64_MAX : number, size);
}

static void bytes_put(struct record *record, const void *bytes, size_t size)
{
    memcpy(record->bytes + record->size, bytes, size);
    record->size += size;
}

// Where the members before this one end.
static int64_t member_offset(const struct output *output, size_t index)
{
    return index ? output->tensors[index - 1].offset + output->tensors[index - 1].bytes : 0;
}

// A member's local header and its entry in the directory differ only in what `central` adds.
static void header_make(struct record *record, const struct output_tensor *tensor, uint64_t offset,
                        bool central)
{
    char preamble[NPY_PREAMBLE_BYTES];
    size_t preamble_size = npy_preamble(preamble, tensor);
    uint64_t size = preamble_size + (uint64_t)tensor->bytes;
    uLong crc = crc32_z(0, (const Bytef *)preamble, preamble_size);
    bool large = size >= UINT32_MAX;
    bool far = offset >= UINT32_MAX;
    int extra = (large ? 16 : 0) + (far && central ? 8 : 0);
    int version = large || far ? VERSION_ZIP64 : VERSION_PLAIN;
    size_t length = strlen(tensor->key);

    record->size = 0;
    number_put(record, central ? CENTRAL_SIGNATURE : LOCAL_SIGNATURE, 4);
    if (central)
        number_put(record, MADE_ON_UNIX | version, 2);
    number_put(record, version, 2);
    number_put(record, FLAG_UTF8, 2);
    number_put(record, 0, 4); // stored, at midnight
    number_put(record, FIRST_OF_1980, 2);
    number_put(record, crc32_combine64(crc, tensor->crc, tensor->bytes), 4);
    capped_put(record, size, 4); // in the archive
    capped_put(record, size, 4); // extracted
    number_put(record, length + SUFFIX_BYTES, 2);
    number_put(record, extra ? 4 + extra : 0, 2);
    if (central) {
        number_put(record, 0, 6); // no comment, the first disk, not text
        number_put(record, (uint64_t)MEMBER_MODE << 16, 4);
        capped_put(record, offset, 4);
    }
    bytes_put(record, tensor->key, length);
    bytes_put(record, suffix, SUFFIX_BYTES);
    if (extra) {
        number_put(record, EXTRA_ZIP64, 2);
        number_put(record, extra, 2);
    }
    if (large) {
        number_put(record, size, 8);
        number_put(record, size, 8);
    }
    if (far && central)
        number_put(record, offset, 8);
    if (!central)
        bytes_put(record, preamble, preamble_size);
}

// The directory lies in [begin, end).
static void ending_make(struct record *record, uint64_t count, uint64_t begin, uint64_t end)
{
    record->size = 0;
    if (count >= UINT16_MAX || end >= UINT32_MAX) {
        number_put(record, END64_SIGNATURE, 4);
        number_put(record, END64_REST_BYTES, 8);
        number_put(record, MADE_ON_UNIX | VERSION_ZIP64, 2);
        number_put(record, VERSION_ZIP64, 2);
        number_put(record, 0, 8);     // this disk and the directory's
        number_put(record, count, 8); // on this disk
        number_put(record, count, 8);
        number_put(record, end - begin, 8);
        number_put(record, begin, 8);

        number_put(record, LOCATOR_SIGNATURE, 4);
        number_put(record, 0, 4); // that record's disk
        number_put(record, end, 8);
        number_put(record, 1, 4); // disks
    }
    number_put(record, END_SIGNATURE, 4);
    number_put(record, 0, 4);
    capped_put(record, count, 2);
    capped_put(record, count, 2);
    capped_put(record, end - begin, 4);
    capped_put(record, begin, 4);
    number_put(record, 0, 2); // no comment
}

static bool npz_accept(const struct output_tensor *tensor, struct failure *failure)
{
    if (strlen(tensor->key) > UINT16_MAX - SUFFIX_BYTES)
        return failure_set(failure, "a key is longer than %d bytes; write .safetensors",
                           UINT16_MAX - SUFFIX_BYTES);
    return output_accept_numpy(tensor, failure);
}

// The headers hold checksums, so here they are only measured.
static bool npz_lay_out(struct output *output, struct failure *failure)
{
    (void)failure;
    struct record record;
    for (size_t i = 0; i < output->count; i++) {
        int64_t offset = member_offset(output, i);
        header_make(&record, &output->tensors[i], offset, false);
        output->tensors[i].offset = offset + (int64_t)record.size;
    }
    return true;
}

static bool npz_complete(struct output *output, struct failure *failure)
{
    struct record record;
    int64_t begin = member_offset(output, output->count);
    int64_t end = begin;
    for (size_t i = 0; i < output->count; i++) {
        int64_t offset = member_offset(output, i);
        header_make(&record, &output->tensors[i], offset, false);
        if (!atomic_file_write(&output->file, record.bytes, record.size, offset, failure))
            return false;
        header_make(&record, &output->tensors[i], offset, true);
        if (!atomic_file_write(&output->file, record.bytes, record.size, end, failure))
            return false;
        end += (int64_t)record.size;
    }
    ending_make(&record, output->count, begin, end);
    return atomic_file_write(&output->file, record.bytes, record.size, end, failure);
}

const struct writer npz_writer = {.extensions = {".npz"},
                                  .checksummed = true,
                                  .unicode = true,
                                  .accept = npz_accept,
                                  .lay_out = npz_lay_out,
                                  .complete = npz_complete};

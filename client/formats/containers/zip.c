// minizip finds and walks the directory.
#include "client/formats/containers/zip.h"

#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BYTES = 4096,
    DIRECTORY_ENTRY_BYTES = 46, // before its name
    MEMBER_HEADER_BYTES = 30,
    FLAG_ENCRYPTED = 1,
    FIELD_ZIP64 = 1
};

enum {
    PLACE_SIZE,
    PLACE_STORED_SIZE,
    PLACE_HEADER,
    PLACE_COUNT
};

// minizip reads a byte at a time, and the directory and the members take turns: a window for each.
struct zip {
    struct input_file *file;
    unzFile handle;
    unz_file_info64 info; // of the member in hand
    int64_t position;
    struct window {
        int64_t offset;
        int64_t size;
        char bytes[WINDOW_BYTES];
    } windows[2];
    int recent;
    char name[NAME_LIMIT + 1];
    unsigned char extra[UINT16_MAX];
};

static const struct window *window_find(struct zip *archive)
{
    for (int i = 0; i < 2; i++) {
        const struct window *window = &archive->windows[i];
        if (archive->position >= window->offset &&
            archive->position - window->offset < window->size) {
            archive->recent = i;
            return window;
        }
    }
    archive->recent = !archive->recent;
    struct window *window = &archive->windows[archive->recent];
    struct failure failure;
    window->offset = archive->position;
    window->size =
        file_read_some(window->bytes, archive->file, window->offset, WINDOW_BYTES, &failure);
    return window->size > 0 ? window : NULL;
}

static uLong archive_read(void *context, void *stream, void *bytes, uLong size)
{
    (void)stream;
    struct zip *archive = context;
    uLong done = 0;
    for (const struct window *window; done < size && (window = window_find(archive));) {
        int64_t skipped = archive->position - window->offset;
        uLong count = (uLong)(window->size - skipped);
        count = count < size - done ? count : size - done;
        memcpy((char *)bytes + done, window->bytes + skipped, count);
        done += count;
        archive->position += (int64_t)count;
    }
    return done;
}

static long archive_seek(void *context, void *stream, ZPOS64_T offset, int origin)
{
    (void)stream;
    struct zip *archive = context;
    uint64_t position = offset + (uint64_t)(origin == ZLIB_FILEFUNC_SEEK_CUR   ? archive->position
                                            : origin == ZLIB_FILEFUNC_SEEK_END ? archive->file->size
                                                                               : 0);
    if (position > (uint64_t)archive->file->size)
        return -1;
    archive->position = (int64_t)position;
    return 0;
}

static ZPOS64_T archive_tell(void *context, void *stream)
{
    (void)stream;
    return (ZPOS64_T)((struct zip *)context)->position;
}

static void *archive_open(void *context, const void *path, int mode)
{
    (void)path;
    (void)mode;
    return context;
}

static int archive_close(void *context, void *stream)
{
    (void)context;
    (void)stream;
    return 0;
}

// minizip takes a short read for a zero unless this says that it was an error.
static int archive_failed(void *context, void *stream)
{
    (void)context;
    (void)stream;
    return 1;
}

bool zip_read_at(void *bytes, struct zip *archive, uint64_t offset, size_t size)
{
    return archive_seek(archive, NULL, offset, ZLIB_FILEFUNC_SEEK_SET) == 0 &&
           archive_read(archive, NULL, bytes, size) == size;
}

// Debian 12's minizip 1.1 ignores a member's zip64 field on 64-bit machines, so it can neither size
// nor open one past 4 GiB. This reads the three numbers that the field may replace, in its order.
static bool places_read(uint64_t places[PLACE_COUNT], struct zip *archive)
{
    const unz_file_info64 *info = &archive->info;
    uint64_t entry = unzGetOffset64(archive->handle);
    unsigned char fixed[DIRECTORY_ENTRY_BYTES];
    unsigned char *extra = archive->extra;
    if (!zip_read_at(fixed, archive, entry, sizeof fixed) ||
        !zip_read_at(extra, archive, entry + sizeof fixed + info->size_filename,
                     info->size_file_extra))
        return false;
    places[PLACE_SIZE] = little_endian_get(fixed + 24, 4);
    places[PLACE_STORED_SIZE] = little_endian_get(fixed + 20, 4);
    places[PLACE_HEADER] = little_endian_get(fixed + 42, 4);
    for (size_t at = 0, end; at + 4 <= info->size_file_extra; at = end) {
        end = at + 4 + little_endian_get(extra + at + 2, 2);
        if (little_endian_get(extra + at, 2) != FIELD_ZIP64 || end > info->size_file_extra)
            continue;
        at += 4;
        for (int i = 0; i < PLACE_COUNT && at + 8 <= end; i++) {
            if (places[i] == UINT32_MAX) {
                places[i] = little_endian_get(extra + at, 8);
                at += 8;
            }
        }
    }
    return true;
}

bool zip_locate(struct member *member, struct zip *archive, struct failure *failure)
{
    const unz_file_info64 *info = &archive->info;
    *member = (struct member){.file = archive->file};
    if (info->flag & FLAG_ENCRYPTED)
        return failure_set(failure, "it is encrypted; unpack the archive first");
    if (info->compression_method != 0 && info->compression_method != Z_DEFLATED)
        return failure_set(
            failure,
            "it is compressed by zip method %lu, not stored or deflated; unpack the archive first",
            info->compression_method);
    uint64_t places[PLACE_COUNT];
    unsigned char header[MEMBER_HEADER_BYTES];
    if (!places_read(places, archive) ||
        !zip_read_at(header, archive, places[PLACE_HEADER], sizeof header) ||
        memcmp(header, "PK\3\4", 4) != 0 ||
        little_endian_get(header + 26, 2) != info->size_filename)
        return failure_set(
            failure, "the archive is damaged: the member's header is not as the directory says");

    // The name and an extra field lie between the header and the bytes.
    uint64_t offset = places[PLACE_HEADER] + sizeof header + info->size_filename +
                      little_endian_get(header + 28, 2);
    uint64_t size = places[PLACE_SIZE];
    uint64_t stored_size = places[PLACE_STORED_SIZE];
    uint64_t end = (uint64_t)archive->file->size;
    if (offset > end || stored_size > end - offset || size > INT64_MAX ||
        (info->compression_method == 0 && stored_size != size))
        return failure_set(failure, "the archive is damaged: the member's size is impossible");
    *member =
        (struct member){archive->file, (int64_t)offset,     (int64_t)stored_size,
                        (int64_t)size, (uint32_t)info->crc, info->compression_method == Z_DEFLATED};
    return true;
}

static bool directory_refuse(struct failure *failure)
{
    return failure_set(failure, "the zip archive's directory is damaged");
}

// Of the member in hand, in the directory.
static uint64_t entry_end(const struct zip *archive)
{
    const unz_file_info64 *info = &archive->info;
    return unzGetOffset64(archive->handle) + DIRECTORY_ENTRY_BYTES + info->size_filename +
           info->size_file_extra + info->size_file_comment;
}

// A writer without zip64 lets its count of members wrap, which must not hide the rest.
static bool directory_goes_on(struct zip *archive)
{
    char signature[4];
    return zip_read_at(signature, archive, entry_end(archive), sizeof signature) &&
           memcmp(signature, "PK\1\2", sizeof signature) == 0;
}

static bool members_visit(struct zip *archive, zip_visit_function *visit, void *context,
                          struct failure *failure)
{
    unz_global_info64 whole;
    if (unzGetGlobalInfo64(archive->handle, &whole) != UNZ_OK)
        return directory_refuse(failure);
    if (whole.number_entry > TENSOR_LIMIT)
        return tensor_count_refuse(failure);
    for (uint64_t i = 0; i < whole.number_entry; i++) {
        if ((i == 0 ? unzGoToFirstFile(archive->handle) : unzGoToNextFile(archive->handle)) !=
                UNZ_OK ||
            unzGetCurrentFileInfo64(archive->handle, &archive->info, archive->name,
                                    sizeof archive->name, NULL, 0, NULL, 0) != UNZ_OK)
            return directory_refuse(failure);
        // minizip finds the last archive in a file, and counts its places from where that begins.
        if (i == 0 && (uint64_t)archive->position > entry_end(archive))
            return failure_set(failure,
                               "it is several zip archives end to end, as a .distcp file is; join "
                               "those with torch.distributed.checkpoint.format_utils");
        if (!visit(context, archive, archive->name, failure))
            return false;
    }
    return whole.number_entry == 0 || !directory_goes_on(archive) || directory_refuse(failure);
}

bool zip_has_magic(const unsigned char *head, size_t size)
{
    return size >= 4 && (memcmp(head, "PK\3\4", 4) == 0 || memcmp(head, "PK\5\6", 4) == 0);
}

bool zip_walk(struct input_file *file, zip_visit_function *visit, void *context,
              struct failure *failure)
{
    if (!file_make_seekable(file, INT64_MAX, failure))
        return false;
    file->used = file->size;
    // minizip does not open an archive of no members, which begins with its end.
    char head[4];
    if (file_peek(head, file, sizeof head, failure) == sizeof head &&
        memcmp(head, "PK\5\6", sizeof head) == 0)
        return true;
    struct zip *archive = calloc(1, sizeof *archive);
    if (!archive)
        return failure_no_memory(failure);
    archive->file = file;
    zlib_filefunc64_def functions = {.zopen64_file = archive_open,
                                     .zread_file = archive_read,
                                     .ztell64_file = archive_tell,
                                     .zseek64_file = archive_seek,
                                     .zclose_file = archive_close,
                                     .zerror_file = archive_failed,
                                     .opaque = archive};
    archive->handle = unzOpen2_64(file->path, &functions);
    bool walked =
        archive->handle
            ? members_visit(archive, visit, context, failure)
            : failure_set(failure,
                          "it has no zip directory at its end: it is truncated, or no zip archive");
    unzClose(archive->handle);
    free(archive);
    return walked;
}

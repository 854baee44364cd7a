// Tells what a file is. Content decides before the name does, so a renamed file still reads, and
// one that cannot be read is called what it is.
#include "client/formats/format.h"
#include "client/formats/containers/zip.h"
#include "client/formats/foreign.h"

#include <string.h>
#include <strings.h>

enum {
    TEXT_HEAD_BYTES = 4096
};

const struct format *const formats[] = {
#define X(name) &name##_format,
    FORMAT_LIST(X)
#undef X
        NULL};

const struct format *format_of_magic(const unsigned char *head, size_t size)
{
    const struct format *const *format = formats;
    while (*format && !((*format)->has_magic && (*format)->has_magic(head, size)))
        format++;
    return *format;
}

const struct format *format_of_name(const char *path)
{
    const struct format *const *format = formats;
    while (*format && !text_ends_with_any(path, (*format)->extensions))
        format++;
    return *format;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcasecmp(text + length - strlen(suffix), suffix) == 0;
}

bool text_ends_with_any(const char *text, const char *const *suffixes)
{
    while (*suffixes && !text_ends_with(text, *suffixes))
        suffixes++;
    return *suffixes;
}

static bool member_recognise(void *found, struct zip *archive, char *name, struct failure *failure)
{
    (void)archive;
    (void)failure;
    const struct format *const *format = formats;
    while (*format && !((*format)->has_member && (*format)->has_member(name)))
        format++;
    return !(*(const struct format **)found = *format);
}

// By the first member that tells. Without one, the reader says what is wrong with the archive.
static const struct format *archive_recognise(struct input_file *file, struct failure *failure)
{
    if (!file_make_seekable(file, INT64_MAX, failure))
        return NULL;
    const struct format *found = NULL, *named = format_of_name(file->path);
    const bool sound = zip_walk(file, member_recognise, (void *)&found, &(struct failure){0});
    return found ? found : !sound && named && named->has_member ? named : &npz_format;
}

static const struct format *
format_find(struct input_file *file, const struct input_options *options, struct failure *failure)
{
    unsigned char head[TEXT_HEAD_BYTES];
    ssize_t size = file_peek(head, file, HEAD_BYTES, failure);
    if (size == 0)
        failure_set(failure, "the %s is empty", file_kind(file));
    if (size <= 0)
        return NULL;
    const struct format *format = format_of_magic(head, (size_t)size);
    if (format)
        return format->in_container ? archive_recognise(file, failure) : format;
    // The other formats take all of a pipe, so more of it may be looked at.
    size = file_peek(head, file, sizeof head, failure);
    for (const struct format *const *marked = formats; size > 0 && *marked; marked++)
        if ((*marked)->has_mark && (*marked)->has_mark(file, head, (size_t)size))
            return *marked;
    if (size < 0 || !foreign_check(file, head, (size_t)size, options->dtype, failure))
        return NULL;
    format = format_of_name(file->path);
    if (format)
        return format;
    if (options->shape || options->endian || !table_recognise(head, (size_t)size))
        return &raw_format;
    return head[0] == '{' ? &index_format : &table_format; // an index is the only JSON that is read
}

const struct format *format_choose(struct input_file *file, const struct input_options *options,
                                   struct failure *failure)
{
    const struct format *format =
        options->has_offset ? &raw_format : format_find(file, options, failure);
    return format && format_check_options(format, options, failure) ? format : NULL;
}

struct input_file *shard_open(struct input *input, const char *path, size_t name_start,
                              struct failure *failure)
{
    struct input_file *before = input->files;
    bool opened = file_open(&input->files, path, false, failure);
    struct input_file *file = input->files;
    if (file == before || !file->stem)
        return NULL;
    file->name = file->path + name_start;
    file->format = opened ? format_choose(file, &(struct input_options){0}, failure) : NULL;
    return file;
}

bool format_check_options(const struct format *format, const struct input_options *options,
                          struct failure *failure)
{
    if (format != &raw_format && (options->shape || options->endian || options->has_offset))
        return failure_set(failure, "it is %s, and %s describes raw bytes; %s", format->name,
                           SPELLED(options->shape    ? "{shape}"
                                   : options->endian ? "{endian}"
                                                     : "{offset}"),
                           options->shape ? SPELLED("use {reshape}") : "leave that out");
    // Of a pair, the other may be a table.
    bool skips = (options->table.skip_rows || options->table.skip_footer) && !options->pairing;
    if (format == &table_format || !(options->table.columns || skips))
        return true;
    return failure_set(failure, "it is %s, and %s a text table; use {slice}", format->name,
                       SPELLED(options->table.columns     ? "{columns} picks from"
                               : options->table.skip_rows ? "{skip-rows} is for"
                                                          : "{skip-footer} is for"));
}

#include "client/formats/table/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    READ_BYTES = 64 << 10,
    MARK_BYTES = 4
};

struct mark {
    const char *bytes;
    size_t size;
    const char *encoding;
};

static const struct mark *mark_find(const void *head, size_t size)
{
    static const struct mark marks[] = {
        {"\xef\xbb\xbf", 3, NULL},       {"\xff\xfe\0\0", 4, "UTF-32LE"},
        {"\0\0\xfe\xff", 4, "UTF-32BE"}, {"\xff\xfe", 2, "UTF-16LE"},
        {"\xfe\xff", 2, "UTF-16BE"},     {"", 0, NULL},
    };
    const struct mark *mark = marks;
    while (mark->size && (mark->size > size || memcmp(head, mark->bytes, mark->size) != 0))
        mark++;
    return mark;
}

bool table_recognise(const unsigned char *head, size_t size)
{
    if (mark_find(head, size)->size)
        return true;
    for (size_t i = 0; i < size; i++)
        if (head[i] < ' ' && head[i] != '\033' && (head[i] < '\t' || head[i] > '\r'))
            return false;
    return true;
}

// Adds to the `*size` of `bytes`.
static bool source_read(char *bytes, size_t *size, size_t most, struct lines *lines,
                        struct failure *failure)
{
    ptrdiff_t count = lines->read(lines->context, bytes + *size, most);
    if (count < 0)
        return failure_set(failure, "cannot read: %s", strerror(errno));
    *size += (size_t)count;
    lines->ended = count == 0;
    return true;
}

static bool window_convert(struct lines *lines, struct failure *failure)
{
    char *from = lines->encoded, *to = lines->window + lines->size;
    size_t room = lines->capacity - lines->size - 1;
    bool valid = iconv(lines->converter, &from, &lines->encoded_size, &to, &room) != (size_t)-1 ||
                 (errno == EINVAL && !lines->ended);
    memmove(lines->encoded, from, lines->encoded_size);
    lines->size = (size_t)(to - lines->window);
    if (valid)
        return true;
    int64_t line = lines->next.line + 1;
    for (size_t i = lines->next.offset; i < lines->size; i++)
        line += lines->window[i] == '\n';
    return failure_set(failure, "line %" PRId64 ": not valid %s, which the byte order mark names",
                       line, lines->encoding);
}

static bool window_reserve(struct lines *lines, struct failure *failure)
{
    // Converting makes text at most half as long again.
    size_t needed = lines->size + 2 * READ_BYTES;
    if (needed <= lines->capacity)
        return true;
    char *window = realloc(lines->window, needed + needed / 2);
    if (!window)
        return failure_no_memory(failure);
    lines->window = window;
    lines->capacity = needed + needed / 2;
    return true;
}

static bool is_line_end(char character)
{
    return character == '\n' || character == '\r';
}

// Were the text to end with the window, its footer would begin here.
static size_t footer_find(const struct lines *lines)
{
    size_t offset = lines->size;
    for (int64_t count = 0; count < lines->footer && offset > 0;) {
        while (offset > 0 && strchr(" \r\n", lines->window[offset - 1]))
            offset--;
        for (count++; offset > 0 && !is_line_end(lines->window[offset - 1]);)
            offset--;
    }
    return offset;
}

static bool window_extend(struct lines *lines, struct failure *failure)
{
    if (!window_reserve(lines, failure))
        return false;
    bool extended = lines->encoding
                        ? source_read(lines->encoded, &lines->encoded_size,
                                      READ_BYTES - lines->encoded_size, lines, failure) &&
                              window_convert(lines, failure)
                        : source_read(lines->window, &lines->size, READ_BYTES, lines, failure);
    lines->window[lines->size] = '\0';
    lines->body = footer_find(lines);
    return extended;
}

static void window_drop(struct lines *lines, size_t count)
{
    lines->size -= count;
    memmove(lines->window, lines->window + count, lines->size + 1);
    lines->body = footer_find(lines);
}

static bool encoding_settle(struct lines *lines, struct failure *failure)
{
    if (!lines_hold(lines, MARK_BYTES, failure))
        return false;
    const struct mark *mark = mark_find(lines->window, lines->size);
    window_drop(lines, mark->size);
    if (!mark->encoding)
        return true;

    lines->converter = iconv_open("UTF-8", mark->encoding);
    if (lines->converter == (iconv_t)-1)
        return failure_set(failure, "cannot convert from %s: %s", mark->encoding, strerror(errno));
    lines->encoding = mark->encoding;
    lines->encoded = lines->window;
    lines->encoded_size = lines->size;
    lines->window = NULL;
    lines->size = lines->capacity = 0;
    if (!window_reserve(lines, failure) || !window_convert(lines, failure))
        return false;
    lines->window[lines->size] = '\0';
    lines->body = footer_find(lines);
    return true;
}

bool lines_open(struct lines *lines, const struct table_source *source,
                const struct table_options *options, struct failure *failure)
{
    *lines = (struct lines){.read = source->read, .context = source->context};
    if (!encoding_settle(lines, failure))
        return false;
    lines->held = 0;
    struct span line;
    enum step step = STEP_FOUND;
    while (step == STEP_FOUND && lines->next.line < options->skip_rows)
        step = lines_next(&line, lines, failure);
    lines->skipped = lines->next.line;
    lines->footer = options->skip_footer;
    window_drop(lines, lines->next.offset);
    return step != STEP_FAILED;
}

void lines_close(struct lines *lines)
{
    if (lines->encoding)
        iconv_close(lines->converter);
    free(lines->encoded);
    free(lines->window);
}

bool lines_hold(struct lines *lines, size_t size, struct failure *failure)
{
    lines->held = size;
    lines_rewind(lines);
    while (lines->body <= size + 1 && !lines->ended)
        if (!window_extend(lines, failure))
            return false;
    return true;
}

void lines_rewind(struct lines *lines)
{
    lines->next = (struct place){.line = lines->skipped};
}

bool lines_cut_short(const struct lines *lines)
{
    return lines->held && lines->body > lines->held;
}

enum step lines_next(struct span *line, struct lines *lines, struct failure *failure)
{
    for (size_t length = 0;;) {
        const char *begin = lines->window + lines->next.offset;
        size_t left = lines->size - lines->next.offset;
        length += strcspn(begin + length, "\r\n");
        if (length > TABLE_MAX_LINE_BYTES) {
            failure_set(failure, "line %" PRId64 ": longer than the limit of %d MiB",
                        lines->next.line + 1, TABLE_MAX_LINE_BYTES >> 20);
            return STEP_FAILED;
        }
        if (lines->held && lines->next.offset + length > lines->held)
            return STEP_END;
        if (length < left && begin[length] == '\0') {
            failure_set(failure,
                        "line %" PRId64 ": holds a NUL byte, so this is not text, or is UTF-16 "
                        "without a byte order mark",
                        lines->next.line + 1);
            return STEP_FAILED;
        }
        // A CR at the window's end may be half of a CRLF.
        if (lines->next.offset < lines->body &&
            (length + (begin[length] == '\r') < left || lines->ended)) {
            bool pair = begin[length] == '\r' && begin[length + 1] == '\n';
            lines->next.offset += length + (length < left) + pair;
            lines->next.line++;
            *line = (struct span){begin, begin + length};
            return STEP_FOUND;
        }
        if (lines->ended)
            return STEP_END;
        if (lines->next.offset > 0)
            window_drop(lines, lines->next.offset);
        lines->next.offset = 0;
        if (!window_extend(lines, failure))
            return STEP_FAILED;
    }
}

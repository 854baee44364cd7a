// The lines of a text, through a window that slides over it. A byte order mark names the encoding;
// without one the bytes are taken as they are. A line ends with LF, CRLF or CR.
#pragma once

#include "client/formats/table/table.h"

#include <iconv.h>

// Text that is followed by no terminator of its own.
struct span {
    const char *begin;
    const char *end;
};

enum step {
    STEP_FOUND,
    STEP_END,
    STEP_FAILED
};

struct place {
    size_t offset; // in the window
    int64_t line;  // how many lie before
};

struct lines {
    axf_read_function *read;
    void *context;
    const char *encoding; // NULL unless the bytes pass through `converter`
    iconv_t converter;
    char *encoded; // read but not yet converted
    size_t encoded_size;
    char *window; // ends with a NUL
    size_t size;
    size_t capacity;
    int64_t skipped;   // lines before the text's start
    int64_t footer;    // lines that are not blank, and are left out of its end
    size_t body;       // where in the window those may begin
    struct place next; // while `held`, may be set back to an earlier value
    size_t held;       // if not 0, the lines end within so many bytes of the text's start
    bool ended;        // the text's end is in the window
};

// The lines must be closed even if this fails.
bool lines_open(struct lines *lines, const struct table_source *source,
                const struct table_options *options, struct failure *failure);
void lines_close(struct lines *lines);

// Holds the window over the text's first `size` bytes, however the reads were cut.
bool lines_hold(struct lines *lines, size_t size, struct failure *failure);
// Goes back to the start, which is held.
void lines_rewind(struct lines *lines);
// Whether the text goes on past what is held.
bool lines_cut_short(const struct lines *lines);
// The line, without its end, is valid until the next call.
enum step lines_next(struct span *line, struct lines *lines, struct failure *failure);

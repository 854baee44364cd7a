// A text table as an input: one decoded tensor.
#include "client/formats/reader.h"
#include "client/formats/table.h"

#include <inttypes.h>
#include <stdlib.h>

struct text {
    struct decoder decoder;
    struct table *table;
    struct input *input;
    struct input_file *file;
    int64_t position;
    bool doubted;
};

static ptrdiff_t characters_read(void *context, void *data, size_t size)
{
    struct text *text = context;
    struct failure failure; // the table words its own, from errno
    ssize_t count = file_read_some(data, text->file, text->position, size, &failure);
    text->position += count > 0 ? count : 0;
    return count;
}

static ssize_t text_decode(void *bytes, struct decoder *decoder, size_t size,
                           struct failure *failure)
{
    struct text *text = (struct text *)decoder;
    ssize_t count = table_read(bytes, size, text->table, failure);
    int64_t line = table_padding_line(text->table);
    if (count < 0 || !line || text->doubted)
        return count;
    text->doubted = true;
    return input_remark(text->input, REMARK_DOUBT, failure,
                        "%s: line %" PRId64 ": separators alone may be a row of NaNs or a "
                        "spreadsheet's padding; write nan in its cells, or delete the line",
                        text->file->path, line)
               ? count
               : -1;
}

static void text_close(struct decoder *decoder)
{
    struct text *text = (struct text *)decoder;
    table_close(text->table);
    free(text);
}

static bool text_read(struct input *input, struct input_file *file, struct failure *failure)
{
    struct text *text = malloc(sizeof *text);
    if (!text)
        return failure_set(failure, "out of memory");
    *text = (struct text){.decoder = {text_decode, text_close}, .input = input, .file = file};
    struct table_options options = {.dtype = input->options.dtype,
                                    .columns = input->options.columns,
                                    .decimal = input->options.decimal};
    if (!table_open(&text->table, characters_read, text, &options, failure)) {
        text_close(&text->decoder);
        return false;
    }
    file->used = file->size;
    return input_add_decoded(input, file, file->stem, table_view(text->table), &text->decoder,
                             (const char *const *)table_labels(text->table), failure);
}

const struct reader table_reader = {"a text table", table_recognise, text_read};

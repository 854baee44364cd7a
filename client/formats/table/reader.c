// A text table as an input: one decoded tensor.
#include "client/formats/format.h"
#include "client/formats/table/table.h"

#include <stdlib.h>

struct text {
    struct decoder decoder;
    struct table *table;
    struct input_file *file;
    int64_t position;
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
    text->file->passed_over |= table_has_prose(text->table);
    return count;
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
        return failure_no_memory(failure);
    *text = (struct text){.decoder = {.read = text_decode, .close = text_close}, .file = file};
    struct table_source source = {.read = characters_read,
                                  .context = text,
                                  .path = file->path,
                                  .remarks = &input->remarks,
                                  .dtype = input->options.dtype,
                                  .missing = input->options.missing};
    if (!table_open(&text->table, &source, &input->options.table, failure)) {
        text_close(&text->decoder);
        return false;
    }
    file->used = file->size;
    file->passed_over = input->remarks.count > 0;
    if (!input_add_decoded(input, file, file->stem, table_view(text->table), &text->decoder,
                           (const char *const *)table_labels(text->table), failure))
        return false;
    input->tensors[input->tensor_count - 1].tabular = true;
    return true;
}

const struct format table_format = {.name = "a text table",
                                    .extensions = {".csv", ".tsv", ".txt"},
                                    .read = text_read,
                                    .writer = &table_writer};

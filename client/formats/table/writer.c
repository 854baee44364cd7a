// Tensors side by side as comma-separated columns. The names stand in a comment, as numpy.savetxt
// writes them, so numpy.loadtxt needs nothing but the delimiter. A name is escaped and never
// quoted: whichever separator a spreadsheet assumes, it stays one cell of plain text.
#include "client/common/number.h"
#include "client/common/utf8.h"
#include "client/formats/output.h"

#include <inttypes.h>
#include <string.h>

// A vector is a column, unless its elements are themselves named columns.
static int64_t columns_count(const struct output_tensor *tensor)
{
    return tensor->rank == 2 || (tensor->rank == 1 && tensor->labels)
               ? tensor->shape[tensor->rank - 1]
               : 1;
}

static int64_t rows_count(const struct output_tensor *tensor)
{
    return tensor->rank == 2 || (tensor->rank == 1 && !tensor->labels) ? tensor->shape[0] : 1;
}

static bool csv_accept(const struct output_tensor *tensor, struct failure *failure)
{
    return tensor->rank <= 2 ||
           failure_set(failure, "a .csv file holds at most 2 axes, not %d; use .npy or .npz",
                       tensor->rank);
}

// Separators, quotes, control codes and bytes that are not UTF-8 appear as \xNN.
static void name_print(FILE *stream, const char *name, bool begins_cell)
{
    char first = name[strspn(name, " ")];
    if (begins_cell && first && strchr("=+-@", first))
        putc('\'', stream);
    for (const unsigned char *next = (const unsigned char *)name; *next;) {
        uint32_t code;
        int length = utf8_decode(&code, next);
        if (length == 0 || utf8_is_control(code) || strchr(",;\"", *next))
            fprintf(stream, "\\x%02x", *next++);
        else
            for (int i = 0; i < length; i++)
                putc(*next++, stream);
    }
}

// One tensor's columns are headed LABEL, and those of several KEY, KEY/LABEL or KEY/NUMBER.
static void header_print(FILE *stream, const struct output_tensor *tensors, size_t count)
{
    const char *separator = "# ";
    for (const struct output_tensor *tensor = tensors; tensor < tensors + count; tensor++)
        for (int64_t column = 0; column < columns_count(tensor); column++, separator = ",") {
            fputs(separator, stream);
            if (count > 1) {
                name_print(stream, tensor->key, true);
                fputs(tensor->labels || tensor->rank == 2 ? "/" : "", stream);
            }
            if (tensor->labels)
                name_print(stream, tensor->labels[column], count == 1 || !*tensor->key);
            else if (tensor->rank == 2)
                fprintf(stream, "%" PRId64, column);
        }
    putc('\n', stream);
}

static void row_print(FILE *stream, const struct output_tensor *tensors, size_t count, int64_t row)
{
    const char *separator = "";
    for (const struct output_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        int64_t columns = columns_count(tensor);
        for (int64_t i = row * columns; i < (row + 1) * columns; i++, separator = ",") {
            char text[NUMBER_BYTES];
            if (tensor->dtype == AXF_BOOL) // NumPy reads no words
                snprintf(text, sizeof text, "%d", ((const uint8_t *)tensor->data)[i] != 0);
            else
                number_format(text, tensor->dtype, tensor->data, i);
            fputs(separator, stream);
            fputs(text, stream);
        }
    }
    putc('\n', stream);
}

static bool csv_print(FILE *stream, const struct output_tensor *tensors, size_t count,
                      struct failure *failure)
{
    bool filled = false;
    for (size_t i = 0; i < count; i++) {
        if (rows_count(&tensors[i]) != rows_count(tensors))
            return failure_set(
                failure,
                "'%s' and '%s' have %" PRId64 " and %" PRId64 " rows, so they cannot "
                "share a .csv file; use .npz or .safetensors",
                tensors->key, tensors[i].key, rows_count(tensors), rows_count(&tensors[i]));
        filled |= tensors[i].bytes > 0;
    }
    if (!filled)
        return true;
    if (count > 1 || tensors->labels)
        header_print(stream, tensors, count);
    for (int64_t row = 0; row < rows_count(tensors) && !ferror(stream); row++)
        row_print(stream, tensors, count, row);
    return true;
}

const struct writer table_writer = {
    .extensions = {".csv"}, .tabular = true, .accept = csv_accept, .print = csv_print};

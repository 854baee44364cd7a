// Tensors side by side as comma-separated columns. The names stand in a comment, as numpy.savetxt
// writes them, so numpy.loadtxt needs nothing but the delimiter. A name is escaped and never
// quoted: whichever separator a spreadsheet assumes, it stays one cell of plain text.
#include "client/formats/number.h"
#include "client/formats/output.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <wchar.h>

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
static void name_print(FILE *stream, iconv_t decoder, const char *name, bool begins_cell)
{
    char first = name[strspn(name, " ")];
    if (begins_cell && first && strchr("=+-@", first))
        putc('\'', stream);
    for (size_t left = strlen(name); left > 0;) {
        wchar_t code = 0;
        char *next = (char *)name, *to = (char *)&code;
        size_t rest = left, room = sizeof code;
        iconv(decoder, &next, &rest, &to, &room);
        bool escaped =
            code < ' ' || (code >= 0x7f && code < 0xa0) || code > 0x10ffff || wcschr(L",;\"", code);
        size_t size = escaped ? 1 : left - rest;
        if (escaped)
            fprintf(stream, "\\x%02x", (unsigned char)*name);
        else
            fwrite(name, 1, size, stream);
        name += size;
        left -= size;
    }
}

// One tensor's columns are headed LABEL, and those of several KEY, KEY/LABEL or KEY/NUMBER.
static bool header_print(FILE *stream, const struct output_tensor *tensors, size_t count,
                         struct failure *failure)
{
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if (decoder == (iconv_t)-1)
        return failure_set(failure, "cannot read UTF-8: %s", strerror(errno));
    const char *separator = "# ";
    for (const struct output_tensor *tensor = tensors; tensor < tensors + count; tensor++)
        for (int64_t column = 0; column < columns_count(tensor); column++, separator = ",") {
            bool labelled = tensor->labels && tensor->rank > 0;
            fputs(separator, stream);
            if (count > 1) {
                name_print(stream, decoder, tensor->key, true);
                fputs(labelled || tensor->rank == 2 ? "/" : "", stream);
            }
            if (labelled)
                name_print(stream, decoder, tensor->labels[column], count == 1 || !*tensor->key);
            else if (tensor->rank == 2)
                fprintf(stream, "%" PRId64, column);
        }
    putc('\n', stream);
    iconv_close(decoder);
    return true;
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
            return failure_set(failure,
                               "'%s' has %" PRId64 " rows and '%s' %" PRId64 ", so they cannot "
                               "share a .csv file; use .npz or .safetensors",
                               tensors->key, rows_count(tensors), tensors[i].key,
                               rows_count(&tensors[i]));
        filled |= tensors[i].bytes > 0;
    }
    if (!filled)
        return true;
    if ((count > 1 || (tensors->labels && tensors->rank > 0)) &&
        !header_print(stream, tensors, count, failure))
        return false;
    for (int64_t row = 0; row < rows_count(tensors) && !ferror(stream); row++)
        row_print(stream, tensors, count, row);
    return true;
}

const struct writer csv_writer = {.extension = ".csv", .accept = csv_accept, .print = csv_print};

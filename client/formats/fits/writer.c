// An image for each tensor, under its key as EXTNAME. The header is a few lines of text, and
// cfitsio writes only to a file that it has made itself.
#include "client/common/shape.h"
#include "client/formats/arrays/values.h"
#include "client/formats/format.h"
#include "client/formats/output.h"

#include <inttypes.h>
#include <string.h>

enum {
    BLOCK_BYTES = 2880,
    CARD_BYTES = 80,
    LONGEST_NAME = 68
};

static bool fits_accept(const struct output_tensor *tensor, struct failure *failure)
{
    if (dtype_is_float(tensor->dtype) && axf_dtype_size(tensor->dtype) < 4)
        return failure_set(
            failure,
            "'%s' is %s, which FITS has no type for; widen it to f32 with reduce max --axis '()'",
            tensor->key, dtype_word((enum dtype)tensor->dtype));
    const char *end = tensor->key;
    while (*end >= ' ' && *end <= '~' && *end != '\'')
        end++;
    return (!*end && end - tensor->key <= LONGEST_NAME) ||
           failure_set(failure,
                       "the key '%s' is no name in FITS, which has up to %d ASCII characters",
                       tensor->key, LONGEST_NAME);
}

// FITS has unsigned bytes and signed words, and stores the others half their range off.
static const char *zero_of(axf_dtype dtype)
{
    return dtype == AXF_I8    ? "-128"
           : dtype == AXF_U16 ? "32768"
           : dtype == AXF_U32 ? "2147483648"
           : dtype == AXF_U64 ? "9223372036854775808"
                              : NULL;
}

static void card_print(FILE *stream, const char *key, const char *value)
{
    char card[CARD_BYTES + 1];
    snprintf(card, sizeof card, *value == '\'' ? "%-8s= %s" : "%-8s= %20s", key, value);
    fprintf(stream, "%-80s", card);
}

static void number_print(FILE *stream, const char *key, int64_t number)
{
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, number);
    card_print(stream, key, text);
}

static void block_end(FILE *stream, int padding)
{
    for (off_t left = (BLOCK_BYTES - ftello(stream) % BLOCK_BYTES) % BLOCK_BYTES; left > 0; left--)
        putc(padding, stream);
}

static void header_print(FILE *stream, const struct output_tensor *tensor, bool first)
{
    char text[CARD_BYTES];
    const int64_t bits = 8 * (int64_t)axf_dtype_size(tensor->dtype);
    card_print(stream, first ? "SIMPLE" : "XTENSION", first ? "T" : "'IMAGE   '");
    number_print(stream, "BITPIX", dtype_is_float(tensor->dtype) ? -bits : bits);
    number_print(stream, "NAXIS", tensor->rank > 0 ? tensor->rank : 1);
    for (int axis = 1; axis == 1 || axis <= tensor->rank; axis++) {
        snprintf(text, sizeof text, "NAXIS%d", axis);
        number_print(stream, text, tensor->rank > 0 ? tensor->shape[tensor->rank - axis] : 1);
    }
    card_print(stream, first ? "EXTEND" : "PCOUNT", first ? "T" : "0");
    if (!first)
        card_print(stream, "GCOUNT", "1");
    if (zero_of(tensor->dtype)) {
        card_print(stream, "BSCALE", "1");
        card_print(stream, "BZERO", zero_of(tensor->dtype));
    }
    snprintf(text, sizeof text, "'%-8.68s'", tensor->key);
    card_print(stream, "EXTNAME", text);
    fprintf(stream, "%-80s", "END");
    block_end(stream, ' ');
}

static void elements_print(FILE *stream, const struct output_tensor *tensor)
{
    const int64_t size = (int64_t)axf_dtype_size(tensor->dtype);
    const struct values swapping = values_plain(tensor->dtype, true);
    unsigned char block[1 << 16];
    for (int64_t done = 0, bytes; done < tensor->bytes && !ferror(stream); done += bytes) {
        bytes = tensor->bytes - done < (int64_t)sizeof block ? tensor->bytes - done
                                                             : (int64_t)sizeof block;
        values_apply(&swapping, &(struct target){.elements = block, .strides = {1}}, tensor->data,
                     &(axf_view){.dtype = tensor->dtype,
                                 .rank = 1,
                                 .offset = done,
                                 .shape = {bytes / size},
                                 .strides = {size}});
        for (int64_t i = 0; zero_of(tensor->dtype) && i < bytes; i += size)
            block[i] ^= 0x80;
        fwrite(block, 1, (size_t)bytes, stream);
    }
    block_end(stream, 0);
}

static bool fits_print(FILE *stream, const struct output_tensor *tensors, size_t count,
                       struct failure *failure)
{
    (void)failure;
    for (size_t i = 0; i < count; i++) {
        header_print(stream, &tensors[i], i == 0);
        elements_print(stream, &tensors[i]);
    }
    return true;
}

const struct writer fits_writer = {
    .extensions = {".fits", ".fit"}, .accept = fits_accept, .print = fits_print};

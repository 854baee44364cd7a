// Takes what real writers produce: either kind of quote, keys in any order, any spacing, trailing
// commas, and Python 2's u'text' and 3L. Nothing is evaluated, and nothing nests.
#include "client/formats/npy/npy.h"

#include <stdlib.h>
#include <string.h>

const char *const npy_type_codes[DTYPE_END] = {
    [AXF_BOOL] = "b1",   [AXF_I8] = "i1",  [AXF_I16] = "i2", [AXF_I32] = "i4",
    [AXF_I64] = "i8",    [AXF_U8] = "u1",  [AXF_U16] = "u2", [AXF_U32] = "u4",
    [AXF_U64] = "u8",    [AXF_F16] = "f2", [AXF_F32] = "f4", [AXF_F64] = "f8",
    [AXF_F8E5M2] = "f1", // as ml_dtypes saves it
};

static const struct {
    const char *letters;
    const char *reason;
} refused_kinds[] = {
    {"O", "arrays of Python objects are not supported; save a numeric array"},
    {"c", "complex arrays are not supported; save the real and imaginary parts apart"},
    {"SUa", "string arrays are not supported; save a numeric array"},
    {"Mm", "datetime and timedelta arrays are not supported; save them as int64"},
    {"f", "extended-precision floats are not supported; save the array as float64"},
};

enum {
    WORD_BYTES = 32, // above any key or type code
    KEY_COUNT = 3
};

struct parser {
    const char *next;
    const char *end;
    struct failure *failure;
    bool seen[KEY_COUNT];
    axf_dtype stated;
    axf_dtype dtype;
    axf_byte_order byte_order;
    bool numberless;
    bool fortran_order;
    int rank;
    int64_t shape[AXF_MAX_RANK];
};

static bool parser_fail(struct parser *parser, const char *cause)
{
    return failure_set(parser->failure, "the .npy header is damaged: %s", cause);
}

static void space_skip(struct parser *parser)
{
    // strchr also matches the NULs with which some writers pad.
    while (parser->next < parser->end && strchr(" \t\r\n", *parser->next))
        parser->next++;
}

static bool token_take(struct parser *parser, const char *token)
{
    space_skip(parser);
    size_t length = strlen(token);
    if ((size_t)(parser->end - parser->next) < length || memcmp(parser->next, token, length) != 0)
        return false;
    parser->next += length;
    return true;
}

static bool string_take(char word[WORD_BYTES], struct parser *parser)
{
    token_take(parser, "u");
    if (!token_take(parser, "'") && !token_take(parser, "\""))
        return false;
    const char *close = memchr(parser->next, parser->next[-1], parser->end - parser->next);
    if (!close || close - parser->next >= WORD_BYTES)
        return false;
    size_t length = close - parser->next;
    memcpy(word, parser->next, length);
    word[length] = '\0';
    parser->next = close + 1;
    return strlen(word) == length;
}

static bool extent_take(int64_t *extent, struct parser *parser)
{
    space_skip(parser);
    const char *start = parser->next;
    *extent = 0;
    for (; parser->next < parser->end && *parser->next >= '0' && *parser->next <= '9';
         parser->next++)
        if (__builtin_mul_overflow(*extent, 10, extent) ||
            __builtin_add_overflow(*extent, *parser->next - '0', extent))
            return false;
    if (parser->next == start)
        return false;
    token_take(parser, "L");
    return true;
}

static bool void_settle(struct parser *parser, const char *descr, const char *digits)
{
    char *end;
    unsigned long size = strtoul(digits, &end, 10);
    if (*end || (size != 1 && size != 2 && size != 4 && size != 8))
        return failure_set(parser->failure, "type '%s': void arrays of that size are not supported",
                           descr);
    if (!parser->stated) {
        failure_set(parser->failure,
                    "type '%s' is void, which does not say what its bytes are; give ", descr);
        return size == 1   ? failure_append(parser->failure, "{dtype %s} or {dtype %s}",
                                            dtype_word(DTYPE_F8E4M3), dtype_word(DTYPE_F8E5M2))
               : size == 2 ? failure_append(parser->failure, "{dtype %s}", dtype_word(DTYPE_BF16))
                           : failure_append(parser->failure, "{dtype}");
    }
    parser->dtype = parser->stated;
    return axf_dtype_size(parser->stated) == size ||
           failure_set(parser->failure, "{dtype %s} contradicts the size of its header's type '%s'",
                       dtype_word((enum dtype)parser->stated), descr);
}

static bool descr_parse(struct parser *parser)
{
    if (token_take(parser, "["))
        return failure_set(parser->failure,
                           "structured arrays are not supported; save each field on its own");
    char descr[WORD_BYTES] = "";
    if (!string_take(descr, parser) || !descr[0])
        return parser_fail(parser, "'descr' is not a type code");

    const char *code = descr + (strchr("<>=|", descr[0]) != NULL);
    parser->byte_order = descr[0] == '<'   ? AXF_LITTLE_ENDIAN
                         : descr[0] == '>' ? AXF_BIG_ENDIAN
                                           : AXF_NATIVE_ENDIAN;
    if (code[0] == 'V')
        return void_settle(parser, descr, code + 1);
    if (strcmp(code, "?") == 0)
        code = npy_type_codes[AXF_BOOL];
    for (size_t dtype = 0; dtype < DTYPE_END; dtype++) {
        if (npy_type_codes[dtype] && strcmp(code, npy_type_codes[dtype]) == 0) {
            parser->dtype = (axf_dtype)dtype;
            return true;
        }
    }
    parser->numberless = code[0] && strchr("SUaMm", code[0]);
    for (size_t i = 0; code[0] && i < sizeof refused_kinds / sizeof refused_kinds[0]; i++)
        if (strchr(refused_kinds[i].letters, code[0]))
            return failure_set(parser->failure, "type '%s': %s", descr, refused_kinds[i].reason);
    return failure_set(parser->failure, "type '%s' is not a numeric type of NumPy's", descr);
}

static bool order_parse(struct parser *parser)
{
    parser->fortran_order = token_take(parser, "True");
    return parser->fortran_order || token_take(parser, "False") ||
           parser_fail(parser, "'fortran_order' is neither True nor False");
}

static bool shape_parse(struct parser *parser)
{
    if (!token_take(parser, "("))
        return parser_fail(parser, "'shape' is not a tuple");
    for (bool more = true; !token_take(parser, ")"); more = token_take(parser, ",")) {
        int64_t extent;
        if (!more || !extent_take(&extent, parser))
            return parser_fail(parser, "'shape' is not a tuple of sizes from 0 to 2^63 - 1");
        if (parser->rank == AXF_MAX_RANK)
            return failure_set(parser->failure, "the array has more than %d axes", AXF_MAX_RANK);
        parser->shape[parser->rank++] = extent;
    }
    return true;
}

static bool entry_parse(struct parser *parser)
{
    static const struct {
        const char *name;
        bool (*parse)(struct parser *parser);
    } keys[KEY_COUNT] = {
        {"descr", descr_parse}, {"fortran_order", order_parse}, {"shape", shape_parse}};
    char name[WORD_BYTES];
    if (!string_take(name, parser) || !token_take(parser, ":"))
        return parser_fail(parser, "a key or the closing brace is missing");
    for (size_t i = 0; i < KEY_COUNT; i++) {
        if (strcmp(name, keys[i].name) == 0 && !parser->seen[i]) {
            parser->seen[i] = true;
            return keys[i].parse(parser);
        }
    }
    return failure_set(parser->failure, "the .npy header is damaged: unknown or repeated key '%s'",
                       name);
}

static bool dictionary_parse(struct parser *parser)
{
    if (!token_take(parser, "{"))
        return parser_fail(parser, "it is not a dictionary");
    for (bool more = true; !token_take(parser, "}"); more = token_take(parser, ",")) {
        if (!more)
            return parser_fail(parser, "a comma or the closing brace is missing");
        if (!entry_parse(parser))
            return false;
    }
    space_skip(parser);
    if (parser->next != parser->end)
        return parser_fail(parser, "something follows the dictionary");
    return !memchr(parser->seen, false, sizeof parser->seen) ||
           parser_fail(parser, "it lacks 'descr', 'fortran_order' or 'shape'");
}

bool npy_header_parse(struct npy_layout *layout, const char *text, size_t size, axf_dtype stated,
                      struct failure *failure)
{
    struct parser parser = {.next = text, .end = text + size, .failure = failure, .stated = stated};
    bool parsed = dictionary_parse(&parser);
    layout->numberless = parser.numberless;
    if (!parsed)
        return false;
    axf_view *view = &layout->view;
    if (axf_view_init(view, parser.dtype, parser.rank, parser.shape) != AXF_OK)
        return parser_fail(&parser, "its shape is too large for any file");
    view->byte_order = parser.byte_order;

    // axf_view_init has shown that no product of these extents overflows.
    layout->bytes = (int64_t)axf_dtype_size(parser.dtype);
    for (int axis = 0; axis < parser.rank; axis++) {
        if (parser.fortran_order)
            view->strides[axis] = layout->bytes;
        layout->bytes *= parser.shape[axis];
    }
    return true;
}

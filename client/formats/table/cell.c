#include "client/formats/table/cell.h"

#include "proto/dtype.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    ERROR_BYTES = 16,   // longer than any error that is known by name
    GROUPED_BYTES = 128 // the longest number that may have its thousands marked
};

#define MINUS_SIGN "\xe2\x88\x92"
#define EN_DASH "\xe2\x80\x93"
#define INFINITY_SIGN "\xe2\x88\x9e"
#define NO_BREAK_SPACE "\xc2\xa0"
#define POUND_SIGN "\xc2\xa3"
#define EURO_SIGN "\xe2\x82\xac"

// Moves past the first of `prefixes` that begins the text.
static bool span_skip(struct span *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++) {
        size_t size = strlen(*prefixes);
        if (size <= (size_t)(text->end - text->begin) &&
            memcmp(text->begin, *prefixes, size) == 0) {
            text->begin += size;
            return true;
        }
    }
    return false;
}

bool cell_is(struct span cell, const char *word)
{
    // Not strncasecmp, which in a Turkish locale tells INF from inf.
    for (; cell.begin < cell.end && *word; cell.begin++, word++) {
        int folded = *word | 0x20;
        if (*cell.begin != *word &&
            !(folded >= 'a' && folded <= 'z' && (*cell.begin | 0x20) == folded))
            return false;
    }
    return cell.begin == cell.end && !*word;
}

static bool word_read(double *value, struct span cell)
{
    static const struct {
        const char *word;
        double value;
    } words[] = {
        {"", NAN},
        {"nan", NAN},
        {"-nan", NAN},
        {"+nan", NAN},
        {"na", NAN},
        {"n/a", NAN},
        {"#n/a", NAN},
        {"<na>", NAN},
        {"null", NAN},
        {"none", NAN},
        {"?", NAN},
        {"#null!", NAN},
        {"true", 1},
        {"false", 0},
        {"inf", INFINITY},
        {"infinity", INFINITY},
        {"+inf", INFINITY},
        {"+infinity", INFINITY},
        {"-inf", -INFINITY},
        {"-infinity", -INFINITY},
        // As Microsoft's C library and .NET print them. On a first line they could pass for names.
        {"nan(ind)", NAN},
        {"-nan(ind)", NAN},
        {"nan(snan)", NAN},
        {"-nan(snan)", NAN},
        {"1.#ind", NAN},
        {"-1.#ind", NAN},
        {"1.#qnan", NAN},
        {"-1.#qnan", NAN},
        {"1.#snan", NAN},
        {"-1.#snan", NAN},
        {"1.#inf", INFINITY},
        {"-1.#inf", -INFINITY},
        {INFINITY_SIGN, INFINITY},
        {"+" INFINITY_SIGN, INFINITY},
        {"-" INFINITY_SIGN, -INFINITY},
        {MINUS_SIGN INFINITY_SIGN, -INFINITY},
        {MINUS_SIGN "inf", -INFINITY},
    };
    // Microsoft's older library pads these with zeros to the precision that was asked for.
    if (memchr(cell.begin, '#', (size_t)(cell.end - cell.begin)))
        while (cell.end[-1] == '0')
            cell.end--;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (cell_is(cell, words[i].word)) {
            *value = words[i].value;
            return true;
        }
    return false;
}

// Also takes a typographic minus, and marks between groups of exactly three digits.
static enum number_verdict spelling_parse(void *element, axf_dtype dtype, struct span cell,
                                          char mark)
{
    enum number_verdict verdict = number_parse(element, dtype, cell.begin, cell.end, mark);
    if (verdict != NUMBER_MALFORMED || cell.end - cell.begin >= GROUPED_BYTES)
        return verdict;
    const char *const group_marks[] = {mark == '.' ? "," : ".",
                                       " ",
                                       "'",
                                       NO_BREAK_SPACE,
                                       "\xe2\x80\xaf" /* narrow no-break space */,
                                       "\xe2\x80\x89" /* thin space */,
                                       "\xe2\x80\x99" /* apostrophe */,
                                       NULL};
    char plain[GROUPED_BYTES], *next = plain;
    if (span_skip(&cell, (const char *const[]){"-", MINUS_SIGN, EN_DASH, NULL}))
        *next++ = '-';
    else if (span_skip(&cell, (const char *const[]){"+", NULL}))
        *next++ = '+';
    for (int group = 0;; group++) {
        const char *digits = cell.begin;
        while (cell.begin < cell.end && is_digit(*cell.begin))
            *next++ = *cell.begin++;
        ptrdiff_t count = cell.begin - digits;
        if (group > 0 && count != 3)
            return NUMBER_MALFORMED;
        if (count < 1 || count > 3 || (group == 0 && *digits == '0') ||
            !span_skip(&cell, group_marks))
            break;
    }
    memcpy(next, cell.begin, (size_t)(cell.end - cell.begin));
    return number_parse(element, dtype, plain, next + (cell.end - cell.begin), mark);
}

static bool spelling_fits(struct span cell, char mark)
{
    uint8_t ignored;
    return spelling_parse(&ignored, AXF_U8, cell, mark) != NUMBER_MALFORMED;
}

// Whether this is a space that no word follows, as one would in a sentence.
static bool blank_ends_cell(const char *blank, const char *end)
{
    return *blank == ' ' && (blank + 1 == end || blank[1] < 'A');
}

// Each language has errors of its own, nearly all in capitals and with a closing ! or ?.
bool hash_begins_comment(const char *hash, const char *end)
{
    static const char *const errors[] = {
        "NV",   "NA",     "NaN",   "N/A",  "\xd0\x9d/\xd0\x94" /* Russian */, "YOK", "Error",
        "Num!", "Div/0!", "Name?", "Type!"};
    struct span word = {hash + 1, hash + 1};
    while (word.end < end && word.end - hash < ERROR_BYTES && !strchr("\t,;|", *word.end) &&
           !blank_ends_cell(word.end, end))
        word.end++;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (cell_is(word, errors[i]))
            return false;
    const char *next = word.begin;
    while (next < end && ((*next >= 'A' && *next <= 'Z') || strchr("/0_.", *next) ||
                          (unsigned char)*next >= 0x80))
        next++;
    bool exclaimed = next > word.begin && next < end && (*next == '!' || *next == '?');
    return !(exclaimed || (next - hash == 4 && hash[1] == 'N' && hash[2] == '/'));
}

enum cell_kind cell_classify(struct span cell)
{
    static const char *const leads[] = {"-", "+", MINUS_SIGN, EN_DASH,   ".",
                                        "(", "<", ">",        "~",       "'",
                                        " ", "$", POUND_SIGN, EURO_SIGN, NULL};
    double ignored;
    if (cell.begin == cell.end)
        return CELL_EMPTY;
    if (spelling_fits(cell, '.') || spelling_fits(cell, ','))
        return CELL_NUMBER;
    if (word_read(&ignored, cell))
        return CELL_WORD;
    if (*cell.begin == '#' && !hash_begins_comment(cell.begin, cell.end))
        return CELL_NUMERAL; // a spreadsheet's error stands where a number should
    while (span_skip(&cell, leads))
        continue;
    return cell.begin < cell.end && is_digit(*cell.begin) ? CELL_NUMERAL : CELL_TEXT;
}

bool cell_number(double *value, struct span cell)
{
    return spelling_parse(value, AXF_F64, cell, '.') == NUMBER_STORED ||
           spelling_parse(value, AXF_F64, cell, ',') == NUMBER_STORED;
}

bool cell_has_mark(struct span cell)
{
    size_t size = (size_t)(cell.end - cell.begin);
    return memchr(cell.begin, '.', size) || memchr(cell.begin, ',', size);
}

bool cell_is_rounded(struct span cell, double value, char mark)
{
    for (const char *next = cell.begin; next < cell.end; next++)
        if (*next && strchr("eEdD", *next))
            return false;
    int64_t negative;
    uint64_t positive;
    mark = mark ? mark : '.';
    return value < 0 ? spelling_parse(&negative, AXF_I64, cell, mark) == NUMBER_STORED &&
                           (long double)negative != value
                     : spelling_parse(&positive, AXF_U64, cell, mark) == NUMBER_STORED &&
                           (long double)positive != value;
}

bool cell_is_code(struct span cell)
{
    size_t length = (size_t)(cell.end - cell.begin) - 1, digits = 0, hex = 0;
    for (const char *next = cell.begin + 1; next < cell.end; next++) {
        int letter = *next | 0x20;
        if (!is_digit(*next) && (letter < 'a' || letter > 'z'))
            return false;
        digits += is_digit(*next);
        hex += letter <= 'f';
    }
    return digits > 0 || (hex == length && length == strlen("rrggbb"));
}

char cell_mark(struct span cell)
{
    bool point = spelling_fits(cell, '.'), comma = spelling_fits(cell, ',');
    return point == comma ? 0 : point ? '.' : ',';
}

const char *cell_show(char shown[CELL_SHOWN_BYTES], struct span cell)
{
    int most = CELL_SHOWN_BYTES - sizeof "...", length = (int)(cell.end - cell.begin);
    snprintf(shown, CELL_SHOWN_BYTES, "%.*s%s", length < most ? length : most, cell.begin,
             length > most ? "..." : "");
    return shown;
}

// For a cell that is a number, while no cell has shown the mark for certain.
static bool mark_settle(struct decimal_mark *decimal, struct span cell, char separator,
                        struct failure *failure)
{
    size_t size = (size_t)(cell.end - cell.begin);
    char shown = cell_mark(cell);
    if (shown) {
        *decimal = (struct decimal_mark){decimal->mark ? decimal->mark : shown, true};
        return true;
    }
    char mark = memchr(cell.begin, '.', size) ? '.' : memchr(cell.begin, ',', size) ? ',' : 0;
    if (!mark)
        return true;
    // Such as 1.234 or 1,234. Semicolons are the habit where commas are decimal.
    if (mark != (separator == ';' ? ',' : '.'))
        return failure_set(failure,
                           "is ambiguous: its %s may mark decimals or thousands; give "
                           "{decimal point} or {decimal comma}",
                           mark == '.' ? "point" : "comma");
    decimal->mark = mark;
    return true;
}

bool cell_read(void *element, axf_dtype dtype, struct span cell, struct decimal_mark *decimal,
               char separator, struct failure *failure)
{
    // No cell holds a NUL, so an unknown mark matches nothing.
    enum number_verdict verdict = number_parse(element, dtype, cell.begin, cell.end, decimal->mark);
    if (verdict == NUMBER_STORED)
        return true;

    const char *name = dtype_word((enum dtype)dtype);
    double value;
    if (word_read(&value, cell)) {
        const char *digit = value == 1 ? "1" : "0";
        verdict = isfinite(value) ? number_parse(element, dtype, digit, digit + 1, '.')
                                  : number_store_special(element, dtype, value);
        return verdict == NUMBER_STORED ||
               failure_set(failure, "stands for %s, which %s cannot hold",
                           isnan(value) ? "NaN" : "infinity", name);
    }
    if (!decimal->certain && cell_classify(cell) == CELL_NUMBER &&
        !mark_settle(decimal, cell, separator, failure))
        return false;
    switch (spelling_parse(element, dtype, cell, decimal->mark ? decimal->mark : '.')) {
    case NUMBER_STORED:
        return true;
    case NUMBER_NOT_WHOLE:
        return failure_set(failure, "is not a whole number, which %s needs", name);
    case NUMBER_OUT_OF_RANGE:
        return failure_set(failure, "is out of range for %s", name);
    default:
        if (!cell_mark(cell))
            return failure_set(failure, "is not a number");
        return failure_set(failure, "is not a number in a table whose decimal mark is a %s",
                           decimal->mark == ',' ? "comma" : "point");
    }
}

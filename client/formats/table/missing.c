#include "client/formats/table/missing.h"

#include "client/common/number.h"
#include "client/formats/table/cell.h"

#include <string.h>

static void element_add(struct missing *missing, axf_dtype dtype, const char *text, size_t length)
{
    uint64_t element = 0;
    struct failure ignored; // it is a word, or a number that no element can be
    if (cell_read(&element, dtype, (struct span){text, text + length},
                  &(struct decimal_mark){'.', true}, ',', &ignored))
        missing->elements[missing->element_count++] = element;
}

bool missing_parse(struct missing *missing, const char *list, axf_dtype dtype,
                   struct failure *failure)
{
    *missing = (struct missing){.element_bytes = axf_dtype_size(dtype)};
    for (const char *next = list, *end; next; next = *end ? end + 1 : NULL) {
        if (missing->word_count == MISSING_LIMIT)
            return failure_set(failure, "{missing} takes at most %d values", MISSING_LIMIT);
        next += strspn(next, " ");
        end = strchrnul(next, ',');
        missing->words[missing->word_count++] = (struct span){next, end};
        uint8_t zero = 1;
        if (number_parse(&zero, AXF_U8, next, end, '.') == NUMBER_STORED && zero == 0) {
            element_add(missing, dtype, "0", 1);
            element_add(missing, dtype, "-0", 2);
        } else {
            element_add(missing, dtype, next, (size_t)(end - next));
        }
    }
    return true;
}

bool missing_has_word(const struct missing *missing, struct span word)
{
    for (size_t i = 0; i < missing->word_count; i++)
        if (cells_are_equal(missing->words[i], word))
            return true;
    return false;
}

bool missing_has_element(const struct missing *missing, const void *element)
{
    uint64_t bits = 0;
    memcpy(&bits, element, missing->element_bytes);
    for (size_t i = 0; i < missing->element_count; i++)
        if (missing->elements[i] == bits)
            return true;
    return false;
}

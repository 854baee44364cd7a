// Picks columns by name, by number from 0, or by a range as Python writes it. A name wins, so that
// a column headed 2020 can be picked as such.
#include "client/formats/table/layout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct name {
    const char *text;
    size_t column;
};

// The header's names, sorted without regard to case.
struct names {
    struct name *items;
    size_t count;
};

// Not tolower, which in a Turkish locale tells I from i.
static int letter_fold(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter | 0x20 : (unsigned char)letter;
}

static int text_compare(struct span text, const char *name)
{
    for (; text.begin < text.end && letter_fold(*text.begin) == letter_fold(*name); name++)
        text.begin++;
    return (text.begin < text.end ? letter_fold(*text.begin) : 0) - letter_fold(*name);
}

static int name_compare(const void *first, const void *second)
{
    const char *text = ((const struct name *)first)->text;
    return text_compare((struct span){text, strchr(text, '\0')},
                        ((const struct name *)second)->text);
}

static bool names_sort(struct names *names, const struct layout *layout)
{
    names->count = layout->names ? layout->width : 0;
    names->items = calloc(names->count + 1, sizeof *names->items);
    if (!names->items)
        return false;
    for (size_t i = 0; i < names->count; i++)
        names->items[i] = (struct name){layout->names[i], i};
    qsort(names->items, names->count, sizeof *names->items, name_compare);
    return true;
}

// Returns how many columns have the name. Case counts only where it tells columns apart.
static size_t name_find(size_t *column, const struct names *names, struct span name)
{
    size_t first = 0;
    for (size_t end = names->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (text_compare(name, names->items[middle].text) > 0)
            first = middle + 1;
        else
            end = middle;
    }
    size_t found = 0, exact = 0;
    for (const struct name *item = names->items + first;
         item < names->items + names->count && text_compare(name, item->text) == 0;
         item++, found++) {
        bool same = memcmp(name.begin, item->text, (size_t)(name.end - name.begin)) == 0;
        *column = same || !exact ? item->column : *column;
        exact += same;
    }
    return exact ? exact : found;
}

// Leaves `*bound` as it is if the text is empty.
static bool bound_parse(int64_t *bound, const char *text, const char *end, size_t width)
{
    if (text < end && number_parse(bound, AXF_I64, text, end, 0) != NUMBER_STORED)
        return false;
    *bound += *bound < 0 ? (int64_t)width : 0;
    return *bound >= 0 && *bound <= (int64_t)width;
}

static bool item_refuse(const struct layout *layout, struct span item, struct failure *failure)
{
    char shown[CELL_SHOWN_BYTES], names[256] = "";
    size_t used = 0;
    for (size_t i = 0; layout->names && i < layout->width && used < sizeof names; i++)
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", i ? ", " : "",
                                 layout->names[i]);
    return failure_set(failure, "no column '%s'; the table has columns 0 to %zu%s%s%s",
                       cell_show(shown, item), layout->width - 1,
                       layout->names ? ", named "
                                     : SPELLED(" and no header; {header yes} gives it one"),
                       names, used >= sizeof names ? "..." : "");
}

static bool item_resolve(size_t *begin, size_t *end, const struct layout *layout,
                         const struct names *names, struct span item, struct failure *failure)
{
    char shown[CELL_SHOWN_BYTES];
    size_t named = name_find(begin, names, item);
    if (named > 1)
        return failure_set(failure, "%zu columns are named '%s'; pick by number, from 0", named,
                           cell_show(shown, item));
    if (named) {
        *end = *begin + 1;
        return true;
    }
    const char *colon = memchr(item.begin, ':', (size_t)(item.end - item.begin));
    int64_t low = 0, high = (int64_t)layout->width;
    if (item.begin == item.end ||
        !bound_parse(&low, item.begin, colon ? colon : item.end, layout->width) ||
        (colon && !bound_parse(&high, colon + 1, item.end, layout->width)) || low >= high)
        return item_refuse(layout, item, failure);
    *begin = (size_t)low;
    *end = (size_t)(colon ? high : low + 1);
    return true;
}

bool columns_pick(size_t *picked, size_t *count, const struct layout *layout, const char *choice,
                  const char *option, struct failure *failure)
{
    *count = 0;
    struct names names = {0};
    bool *taken = calloc(layout->width, sizeof *taken);
    bool valid = taken && names_sort(&names, layout);
    if (!valid)
        failure_no_memory(failure);
    const char *choice_end = strchr(choice, '\0');
    for (const char *next = choice; valid && next;) {
        size_t begin = 0, end = 0;
        struct span item = {next, choice_end};
        // The last name may hold commas.
        if (!name_find(&begin, &names, item))
            item.end = strchrnul(next, ',');
        next = *item.end ? item.end + 1 + strspn(item.end + 1, " ") : NULL;
        valid = item_resolve(&begin, &end, layout, &names, item, failure);
        for (size_t column = begin; valid && column < end; column++) {
            if (taken[column])
                valid = failure_set(failure, "column %zu is picked twice", column);
            else
                picked[(*count)++] = column;
            taken[column] = true;
        }
    }
    if (!valid) {
        const struct failure cause = *failure;
        failure_set(failure, "%s: %s", option ? option : SPELLED("{columns}"), cause.text);
    }
    free(names.items);
    free(taken);
    return valid;
}

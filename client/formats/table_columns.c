// Picks columns by name, by number from 0, or by a range as Python writes it. A name wins, so that
// a column headed 2020 can be picked as such.
#include "client/formats/table_layout.h"

#include "client/formats/table_cell.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Returns how many columns have the name. Case counts only where it tells columns apart.
static size_t name_find(size_t *column, const struct layout *layout, struct span name)
{
    size_t size = (size_t)(name.end - name.begin), found = 0;
    for (int exact = 1; layout->names && exact >= 0 && !found; exact--)
        for (size_t i = 0; i < layout->width; i++)
            if (cell_is(name, layout->names[i]) &&
                (!exact || memcmp(name.begin, layout->names[i], size) == 0)) {
                *column = i;
                found++;
            }
    return found;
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
    return failure_set(failure, "--columns: no column '%s'; the table has columns 0 to %zu%s%s%s",
                       cell_show(shown, item), layout->width - 1,
                       layout->names ? ", named " : " and no header", names,
                       used >= sizeof names ? "..." : "");
}

static bool item_resolve(size_t *begin, size_t *end, const struct layout *layout, struct span item,
                         struct failure *failure)
{
    char shown[CELL_SHOWN_BYTES];
    size_t named = name_find(begin, layout, item);
    if (named > 1)
        return failure_set(failure, "--columns: %zu columns are named '%s'; pick by number, from 0",
                           named, cell_show(shown, item));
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

bool columns_pick(size_t **picked, size_t *count, const struct layout *layout, const char *choice,
                  struct failure *failure)
{
    *count = 0;
    *picked = malloc(layout->width * sizeof **picked);
    bool *taken = calloc(layout->width, sizeof *taken);
    bool valid = *picked && taken;
    if (!valid)
        failure_set(failure, "out of memory");
    for (const char *next = choice; valid && next;) {
        size_t begin = 0, end = 0;
        struct span item = {next, strchr(next, '\0')};
        // The last name may hold commas.
        if (!name_find(&begin, layout, item))
            item.end = strchrnul(next, ',');
        next = *item.end ? item.end + 1 + strspn(item.end + 1, " ") : NULL;
        valid = item_resolve(&begin, &end, layout, item, failure);
        for (size_t column = begin; valid && column < end; column++) {
            if (taken[column])
                valid = failure_set(failure, "--columns: column %zu is picked twice", column);
            else
                (*picked)[(*count)++] = column;
            taken[column] = true;
        }
    }
    for (; valid && !choice && *count < layout->width; ++*count)
        (*picked)[*count] = *count;
    free(taken);
    return valid;
}

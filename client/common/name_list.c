#include "client/common/name_list.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_SHOWN = 5,
    NAME_BYTES = 120, // of a name that is cut short
    TAIL_BYTES = sizeof " and 18446744073709551615 more"
};

void name_list_add(struct name_list *list, const char *name)
{
    size_t size = strlen(", ") + strnlen(name, NAME_BYTES);
    if (list->count++ > list->shown || list->shown == MOST_SHOWN ||
        list->length + size + TAIL_BYTES > sizeof list->text)
        return;
    list->length += (size_t)sprintf(list->text + list->length, "%s%.*s", list->shown++ ? ", " : "",
                                    NAME_BYTES, name);
}

const char *name_list_text(struct name_list *list)
{
    if (list->count > list->shown)
        snprintf(list->text + list->length, TAIL_BYTES, " and %zu more", list->count - list->shown);
    return list->text;
}

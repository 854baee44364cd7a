#include "client/formats/remark.h"

#include "client/common/array.h"

#include <stdarg.h>
#include <stdio.h>

bool remarks_add(struct remarks *remarks, enum remark_kind kind, struct failure *failure,
                 const char *format, ...)
{
    struct remark *items =
        array_reserve(remarks->items, &remarks->capacity, remarks->count, sizeof *items);
    if (!items)
        return failure_no_memory(failure);
    remarks->items = items;
    items[remarks->count].kind = kind;
    va_list arguments;
    va_start(arguments, format);
    bool made = vasprintf(&items[remarks->count].text, SPELLED(format), arguments) >= 0;
    va_end(arguments);
    remarks->count += made;
    return made || failure_no_memory(failure);
}

void remarks_free(struct remarks *remarks)
{
    for (size_t i = 0; i < remarks->count; i++)
        free(remarks->items[i].text);
    free(remarks->items);
}

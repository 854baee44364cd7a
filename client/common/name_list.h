// Names for a message: the first few, and how many more there are.
#pragma once

#include <stddef.h>

// All zeros is empty.
struct name_list {
    size_t count;
    size_t shown;
    size_t length;
    char text[352];
};

void name_list_add(struct name_list *list, const char *name);
// "a, b, c and 5 more". It lasts until the next name is added.
const char *name_list_text(struct name_list *list);

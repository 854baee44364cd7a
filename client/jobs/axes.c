#include "client/jobs/axes.h"

#include "client/common/name_list.h"

#include <stdlib.h>
#include <string.h>

static bool axis_find(int *axis, const char *word, int length, const char *const *names,
                      struct failure *failure)
{
    char *end;
    const long number = strtol(word, &end, 10);
    if (length > 0 && end == word + length && number >= -AXF_MAX_RANK && number <= AXF_MAX_RANK) {
        *axis = (int)number;
        return true;
    }
    struct name_list known = {0};
    int found = 0;
    for (int i = 0; names && names[i]; i++) {
        if (*names[i])
            name_list_add(&known, names[i]);
        if (length > 0 && strncmp(names[i], word, (size_t)length) == 0 && !names[i][length]) {
            *axis = i;
            found++;
        }
    }
    if (found > 1)
        return failure_set(failure, "several axes are named '%.*s'; give their numbers", length,
                           word);
    return found == 1 ||
           (known.count > 0 ? failure_set(failure, "it has no axis '%.*s', but only %s", length,
                                          word, name_list_text(&known))
                            : failure_set(failure,
                                          "its axes have no names such as '%.*s'; give numbers "
                                          "such as 0,-1, or 'all' for every axis, or '()' for none",
                                          length, word));
}

int axes_find(int axes[AXF_MAX_RANK], const char *list, const char *const *names,
              struct failure *failure)
{
    for (int count = 0;; list++) {
        const int length = (int)strcspn(list, ",");
        if (count == AXF_MAX_RANK
                ? !failure_set(failure, "there are more than %d axes", AXF_MAX_RANK)
                : !axis_find(&axes[count++], list, length, names, failure))
            return -1;
        if (!*(list += length))
            return count;
    }
}

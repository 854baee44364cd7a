#include "client/jobs/axes.h"

#include "client/common/name_list.h"

#include <stdio.h>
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

const char *axes_format(char text[AXES_TEXT_BYTES], const char *const *names)
{
    *text = '\0';
    for (size_t i = 0; names[i]; i++)
        snprintf(text + strlen(text), AXES_TEXT_BYTES - strlen(text), "%s%s", i ? "," : "",
                 *names[i] ? names[i] : "-");
    return text;
}

static int axes_count(const char *const *names)
{
    int count = 0;
    while (names && names[count])
        count++;
    return count;
}

bool axes_check_pairing(const char *const *names, const char *const *model, const char *others,
                        struct failure *failure)
{
    const int count = axes_count(names), shift = axes_count(model) - count;
    char texts[2][AXES_TEXT_BYTES];
    for (int own = 0; own < count; own++) {
        const bool paired = own + shift >= 0 && strcmp(names[own], model[own + shift]) == 0;
        for (int other = 0; !paired && *names[own] && other < count + shift; other++)
            if (strcmp(names[own], model[other]) == 0)
                return failure_set(
                    failure, "its axes (%s) and %s (%s) have '%.60s' in different places",
                    axes_format(texts[0], names), others, axes_format(texts[1], model), names[own]);
    }
    return true;
}

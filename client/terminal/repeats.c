#include "client/terminal/repeats.h"

#include "client/common/name_list.h"
#include "client/terminal/text.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct repeat {
    struct repeat *next;
    struct name_list tensors; // after the first
    const char *cause;        // without its digits and commas; it follows the subject
    char subject[];
};

static int repeat_compare(const void *first, const void *second)
{
    const struct repeat *a = first, *b = second;
    int order = strcmp(a->subject, b->subject);
    return order ? order : strcmp(a->cause, b->cause);
}

static struct repeat *repeat_create(const char *subject, const char *cause)
{
    struct repeat *repeat = calloc(1, sizeof *repeat + strlen(subject) + strlen(cause) + 2);
    if (!repeat)
        return NULL;
    char *next = stpcpy(repeat->subject, subject) + 1;
    for (repeat->cause = next; *cause; cause++)
        if (!strchr("0123456789,", *cause))
            *next++ = *cause;
    return repeat;
}

bool repeats_count(struct repeats *repeats, const char *subject, const char *tensor,
                   const char *cause)
{
    struct repeat *repeat = repeat_create(subject, cause);
    struct repeat **found = repeat ? tsearch(repeat, &repeats->tree, repeat_compare) : NULL;
    if (found && *found == repeat) {
        *(repeats->last ? &repeats->last->next : &repeats->first) = repeat;
        repeats->last = repeat;
        return false;
    }
    free(repeat);
    if (found)
        name_list_add(&(*found)->tensors, tensor);
    return found;
}

void repeats_sum_up(struct repeats *repeats)
{
    for (struct repeat *repeat = repeats->first; repeat; repeat = repeat->next) {
        size_t count = repeat->tensors.count;
        if (count > 0)
            complain("%s: %zu more tensor%s likewise: %s", repeat->subject, count,
                     count == 1 ? " fails" : "s fail", name_list_text(&repeat->tensors));
    }
    tdestroy(repeats->tree, free);
    *repeats = (struct repeats){0};
}

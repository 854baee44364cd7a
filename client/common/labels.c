#include "client/common/labels.h"

#include <stdlib.h>
#include <string.h>

char **labels_copy(const char *const *labels, int64_t count)
{
    char **copy = calloc((size_t)count + 1, sizeof *copy);
    for (int64_t i = 0; copy && i < count; i++) {
        copy[i] = strdup(labels[i]);
        if (!copy[i]) {
            labels_free(copy);
            return NULL;
        }
    }
    return copy;
}

void labels_free(char **labels)
{
    for (char **label = labels; label && *label; label++)
        free(*label);
    free(labels);
}

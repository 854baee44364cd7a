#include "client/formats/table/categories.h"

#include "client/formats/table/cell.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>

struct category {
    struct span name;
    int64_t number;
    char text[];
};

static int name_compare(const void *first, const void *second)
{
    const struct span a = ((const struct category *)first)->name,
                      b = ((const struct category *)second)->name;
    const ptrdiff_t length = a.end - a.begin, excess = length - (b.end - b.begin);
    return excess ? (excess > 0) - (excess < 0) : memcmp(a.begin, b.begin, (size_t)length);
}

static bool names_reserve(struct categories *categories)
{
    if (categories->count < categories->capacity)
        return true;
    const int64_t capacity = 2 * categories->capacity + 16;
    char **names = reallocarray(categories->names, (size_t)capacity, sizeof *names);
    if (names) {
        categories->names = names;
        categories->capacity = capacity;
    }
    return names != NULL;
}

int64_t categories_number(struct categories *categories, struct span cell)
{
    struct category **known =
        tfind(&(struct category){.name = cell}, &categories->tree, name_compare);
    if (known)
        return (*known)->number;
    const size_t length = (size_t)(cell.end - cell.begin);
    struct category *made = names_reserve(categories) ? calloc(1, sizeof *made + length + 1) : NULL;
    if (!made)
        return -1;
    made->name = (struct span){made->text, mempcpy(made->text, cell.begin, length)};
    made->number = categories->count;
    if (!tsearch(made, &categories->tree, name_compare)) {
        free(made);
        return -1;
    }
    categories->names[made->number] = made->text;
    return categories->count++;
}

struct sort_key {
    char *name;
    double value; // infinite for text
    int64_t number;
};

static int key_compare(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;
    return a->value != b->value ? (a->value > b->value) - (a->value < b->value)
                                : strcmp(a->name, b->name);
}

bool categories_sort(struct categories *categories, int64_t *labels, int64_t label_count)
{
    const size_t count = (size_t)categories->count;
    struct sort_key *keys = calloc(count + 1, sizeof *keys);
    int64_t *places = calloc(count + 1, sizeof *places);
    const bool sorted = keys && places;
    for (size_t i = 0; sorted && i < count; i++) {
        char *name = categories->names[i];
        double value;
        const bool numeric = cell_number(&value, (struct span){name, strchr(name, '\0')});
        keys[i] = (struct sort_key){name, numeric && !isnan(value) ? value : INFINITY, (int64_t)i};
    }
    if (sorted)
        qsort(keys, count, sizeof *keys, key_compare);
    for (size_t i = 0; sorted && i < count; i++) {
        categories->names[i] = keys[i].name;
        places[keys[i].number] = (int64_t)i;
    }
    for (int64_t i = 0; sorted && i < label_count; i++)
        labels[i] = labels[i] < 0 ? labels[i] : places[labels[i]];
    free(keys);
    free(places);
    return sorted;
}

void categories_free(struct categories *categories)
{
    tdestroy(categories->tree, free);
    free(categories->names);
}

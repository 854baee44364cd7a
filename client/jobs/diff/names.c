#include "client/jobs/diff/names.h"

#include "client/formats/format.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 6, // the parts of a prefix
    CANDIDATES = 16
};

static char *name_replace(const char *name, const char *rename)
{
    const bool anchored = *rename == '^' || *rename == '=';
    rename += *rename == '^';
    const size_t old = strcspn(rename, "=");
    const char *replacement = rename + old + (rename[old] != '\0'), *end = name + strlen(name);
    char *made = NULL;
    size_t size;
    FILE *stream = open_memstream(&made, &size);
    if (!stream)
        return NULL;
    if (anchored && strncmp(name, rename, old) == 0) {
        fputs(replacement, stream);
        name += old;
    }
    for (const char *found; !anchored && (found = memmem(name, (size_t)(end - name), rename, old));
         name = found + old)
        fprintf(stream, "%.*s%s", (int)(found - name), name, replacement);
    fputs(name, stream);
    if (fclose(stream) == 0 && size <= 2 * (size_t)NAME_LIMIT)
        return made;
    free(made);
    return NULL;
}

char *name_rename(const char *name, const char *const *renames)
{
    char *renamed = strdup(name);
    for (; renamed && *renames; renames++) {
        char *before = renamed;
        renamed = name_replace(before, *renames);
        free(before);
    }
    return renamed;
}

// ---- Prefixes

// The names that begin alike, which stand together.
struct family {
    size_t length; // of their prefix
    struct names names;
};

// Of the first `depth` parts; 0 if nothing follows them.
static size_t prefix_measure(const char *name, int depth)
{
    size_t length = 0;
    while (depth-- > 0) {
        length += strcspn(name + length, "./");
        if (!name[length++])
            return 0;
    }
    return length;
}

// The largest families, after that of all the names.
static void families_find(struct family families[CANDIDATES], const struct names *names)
{
    memset(families, 0, CANDIDATES * sizeof *families);
    families[0].names = *names;
    for (int depth = 1; depth <= MAX_DEPTH; depth++) {
        for (size_t begin = 0, end; begin < names->count; begin = end) {
            const char **first = &names->items[begin];
            const size_t length = prefix_measure(*first, depth);
            for (end = begin + 1;
                 length && end < names->count && strncmp(*first, names->items[end], length) == 0;)
                end++;
            struct family *least = &families[1];
            for (struct family *family = least; family < families + CANDIDATES; family++)
                least = family->names.count < least->names.count ? family : least;
            if (length > 0 && end - begin > least->names.count)
                *least = (struct family){length, {first, end - begin}};
        }
    }
}

static size_t partners_count(const struct family *a, const struct family *b)
{
    size_t count = 0;
    for (size_t i = 0, j = 0; i < a->names.count && j < b->names.count;) {
        const int order = strcmp(a->names.items[i] + a->length, b->names.items[j] + b->length);
        count += order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    return count;
}

size_t prefixes_find(struct prefix found[2], const struct names names[2], size_t paired)
{
    struct family families[2][CANDIDATES];
    families_find(families[0], &names[0]);
    families_find(families[1], &names[1]);
    const size_t half = (names[0].count < names[1].count ? names[0].count : names[1].count) / 2;
    const size_t needed = (half > paired ? half : paired) + 1;
    size_t best = 0;
    for (const struct family *a = families[0]; a < families[0] + CANDIDATES; a++) {
        for (const struct family *b = families[1]; b < families[1] + CANDIDATES; b++) {
            // Beside tensors that do pair, two prefixes are two different layers.
            const bool plausible = a->length == 0 || b->length == 0 || paired == 0;
            const size_t count = plausible && a->names.count >= needed && b->names.count >= needed
                                     ? partners_count(a, b)
                                     : 0;
            if (count < needed || count < best ||
                (count == best && a->length + b->length >= found[0].length + found[1].length))
                continue;
            best = count;
            found[0] = (struct prefix){a->names.items[0], a->length};
            found[1] = (struct prefix){b->names.items[0], b->length};
        }
    }
    return best;
}

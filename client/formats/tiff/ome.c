// OME-TIFF's description is XML: each Pixels element is a series, and its TiffData elements say
// which pages its planes are.
#include "client/formats/format.h"
#include "client/formats/tiff/tiff.h"

#include <expat.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define EXPAT_SYMBOLS(X) \
    X(XML_ParserCreate) X(XML_ParserFree) X(XML_Parse) X(XML_SetUserData) \
    X(XML_SetElementHandler) X(XML_SetCharacterDataHandler)
// clang-format on
LIBRARY(expat, EXPAT, EXPAT_SYMBOLS);

enum {
    PLANE_AXES = 3,
    UUID_BYTES = 64
};

#define NO_PAGE SIZE_MAX

struct ome {
    struct tiff *tiff;
    bool failed, misfit;
    char uuid[UUID_BYTES]; // of this file
    size_t next_page;

    // Of the present Pixels, the outermost axis first.
    char letters[PLANE_AXES];
    int64_t extents[PLANE_AXES];
    size_t *pages; // NULL if the file cannot hold them
    int64_t count;
    bool mapped;

    // Of the present TiffData.
    int64_t plane, first_page, plane_count;
    char place[UUID_BYTES]; // the UUID of its file, or empty for this one
    bool in_uuid;
};

static const char *text_get(const char **attributes, const char *name)
{
    while (*attributes && strcmp(*attributes, name) != 0)
        attributes += 2;
    return *attributes ? attributes[1] : "";
}

static int64_t number_get(const char **attributes, const char *name, int64_t usual)
{
    const char *text = text_get(attributes, name);
    const long number = *text ? strtol(text, NULL, 10) : usual;
    return number >= 0 && number <= INT32_MAX ? number : usual;
}

static void pixels_begin(struct ome *ome, const char **attributes)
{
    const char *order = text_get(attributes, "DimensionOrder");
    const struct tiff *tiff = ome->tiff;
    const int64_t samples =
        tiff->pages[ome->next_page < tiff->page_count ? ome->next_page : 0].layout.samples;
    ome->count = strlen(order) == 2 + PLANE_AXES && strspn(order + 2, "TZC") == PLANE_AXES;
    for (int axis = 0; axis < PLANE_AXES && ome->count > 0; axis++) {
        const char letter = ome->letters[axis] = order[1 + PLANE_AXES - axis];
        const int64_t extent = number_get(attributes, (char[]){'S', 'i', 'z', 'e', letter, 0}, 1);
        ome->extents[axis] = letter == 'C' && extent % samples == 0 ? extent / samples : extent;
        ome->count *= ome->extents[axis];
        ome->count = ome->count <= (int64_t)tiff->page_count ? ome->count : 0;
    }
    free(ome->pages);
    ome->pages = ome->count > 0 ? malloc((size_t)ome->count * sizeof *ome->pages) : NULL;
    for (int64_t i = 0; ome->pages && i < ome->count; i++)
        ome->pages[i] = NO_PAGE;
    ome->mapped = false;
}

static void data_begin(struct ome *ome, const char **attributes)
{
    ome->plane = 0;
    for (int axis = 0; ome->pages && axis < PLANE_AXES; axis++)
        ome->plane =
            ome->plane * ome->extents[axis] +
            number_get(attributes, (char[]){'F', 'i', 'r', 's', 't', ome->letters[axis], 0}, 0);
    ome->first_page = number_get(attributes, "IFD", 0);
    ome->plane_count = number_get(
        attributes, "PlaneCount",
        number_get(attributes, "NumPlanes", *text_get(attributes, "IFD") ? 1 : ome->count));
    *ome->place = '\0';
}

static void planes_map(struct ome *ome, int64_t plane, int64_t page, int64_t count)
{
    for (; ome->pages && count > 0 && plane < ome->count && page < (int64_t)ome->tiff->page_count;
         count--)
        ome->pages[plane++] = (size_t)page++;
}

static void pixels_end(struct ome *ome)
{
    static const char *const names[] = {['T' - 'C'] = "T", ['Z' - 'C'] = "Z", [0] = "C"};
    if (!ome->mapped)
        planes_map(ome, 0, (int64_t)ome->next_page, ome->count);
    struct series series = {.pages = ome->pages, .count = (size_t)ome->count};
    bool whole = ome->pages != NULL;
    for (size_t i = 0; whole && i < series.count; i++)
        whole = series.pages[i] != NO_PAGE && !ome->tiff->pages[series.pages[i]].taken;
    for (int axis = 0; whole && axis < PLANE_AXES; axis++)
        series_add_axis(&series, names[ome->letters[axis] - 'C'], ome->extents[axis]);
    if (!whole || !series_complete(&series, ome->tiff)) {
        ome->misfit = true;
        return;
    }
    ome->pages = NULL;
    ome->next_page += series.count;
    ome->failed = !series_add(ome->tiff, &series);
}

static bool element_is(const char *element, const char *name)
{
    const char *colon = strchr(element, ':');
    return strcmp(colon ? colon + 1 : element, name) == 0;
}

static void element_begin(void *context, const char *element, const char **attributes)
{
    struct ome *ome = context;
    if (element_is(element, "OME"))
        snprintf(ome->uuid, sizeof ome->uuid, "%s", text_get(attributes, "UUID"));
    else if (element_is(element, "Pixels"))
        pixels_begin(ome, attributes);
    else if (element_is(element, "TiffData"))
        data_begin(ome, attributes);
    ome->in_uuid = element_is(element, "UUID") &&
                   strcmp(text_get(attributes, "FileName"), basename(ome->tiff->file->path)) != 0;
}

static void text_take(void *context, const char *text, int length)
{
    struct ome *ome = context;
    const size_t used = strlen(ome->place);
    if (ome->in_uuid)
        snprintf(ome->place + used, sizeof ome->place - used, "%.*s", length, text);
}

static void element_end(void *context, const char *element)
{
    struct ome *ome = context;
    ome->in_uuid = false;
    if (element_is(element, "TiffData")) {
        ome->mapped = true;
        if (!*ome->place || strcmp(ome->place, ome->uuid) == 0)
            planes_map(ome, ome->plane, ome->first_page, ome->plane_count);
    } else if (element_is(element, "Pixels") && !ome->failed) {
        pixels_end(ome);
    }
}

bool ome_series_find(struct tiff *tiff, const char *description)
{
    if (!library_load(&expat_library, tiff->failure))
        return false;
    struct ome ome = {.tiff = tiff};
    XML_Parser parser = expat.XML_ParserCreate(NULL);
    if (!parser)
        return failure_no_memory(tiff->failure);
    expat.XML_SetUserData(parser, &ome);
    expat.XML_SetElementHandler(parser, element_begin, element_end);
    expat.XML_SetCharacterDataHandler(parser, text_take);
    if (expat.XML_Parse(parser, description, (int)strnlen(description, INT32_MAX), true) !=
        XML_STATUS_OK)
        ome.misfit = true;
    expat.XML_ParserFree(parser);
    free(ome.pages);
    return !ome.failed &&
           (!ome.misfit || remarks_add(&tiff->input->remarks, REMARK_OMISSION, tiff->failure,
                                       "%s: its OME description gives planes that are not in this "
                                       "file, whose pages are read as they are",
                                       tiff->file->path));
}

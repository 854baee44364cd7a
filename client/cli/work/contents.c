#include "client/cli/work/contents.h"

#include "client/cli/work/listing.h"
#include "client/cli/work/report.h"
#include "client/jobs/axes.h"
#include "client/jobs/inputs/folder.h"
#include "client/jobs/walk.h"
#include "client/lib/connection/view.h"
#include "client/terminal/text.h"

#include <inttypes.h>

enum {
    COLUMN_SIZE = COLUMN_OWN,
    COLUMN_AXES,
    COLUMN_TITLE,
    COLUMN_TIED,
    CONTENTS_COLUMNS
};

static const struct column columns[] = {SHEET_COLUMNS,
                                        {"size", "bytes", false},
                                        {"axes", NULL, true},
                                        {"title", NULL, true},
                                        {"tied_to", NULL, true}};
static const struct sheet_kind contents_sheet = {"ls", columns, CONTENTS_COLUMNS, COLUMN_SIZE};

struct contents {
    struct listing listing;
    uint64_t elements, bytes;
    bool unknown; // some tensor's length is
};

// As its file holds it, before any compression.
static uint64_t stored_bytes(const struct source *source)
{
    return source->encoding && source->input.tensors[source->index].bytes > 0
               ? (uint64_t)source->input.tensors[source->index].bytes
               : packed_bytes(&source->view);
}

static const char *title_of(const struct source *source)
{
    return source->resident ? NULL : source->input.tensors[source->index].title;
}

static void json_print(const void *item)
{
    const struct source *source = item;
    const axf_view *view = &source->view;
    json_print_text("{\"source\":", source->path);
    json_print_text(",\"tensor\":", source->name);
    printf(",\"dtype\":\"%s\",\"shape\":[", axf_dtype_name(view->dtype));
    for (int axis = 0; axis < view->rank; axis++) {
        fputs(axis ? "," : "", stdout);
        if (view->shape[axis] == AXF_UNKNOWN_EXTENT)
            fputs("null", stdout);
        else
            printf("%" PRId64, view->shape[axis]);
    }
    if (view_is_endless(view))
        fputs("],\"elements\":null,\"bytes\":null", stdout);
    else
        printf("],\"elements\":%" PRId64 ",\"bytes\":%" PRIu64, view_count_elements(view),
               stored_bytes(source));
    if (source->encoding)
        json_print_text(",\"encoding\":", source->encoding);
    for (int axis = 0; source->axes[axis]; axis++)
        json_print_text(axis ? "," : ",\"axes\":[", source->axes[axis]);
    fputs(*source->axes ? "]" : "", stdout);
    if (title_of(source))
        json_print_text(",\"title\":", title_of(source));
    if (source->tied)
        json_print_text(",\"tied_to\":", source->tied);
    puts("}");
}

static bool row_add(struct contents *contents, const struct source *source)
{
    struct sheet *sheet = &contents->listing.sheet;
    const struct checkpoint *checkpoints = source->input.checkpoints;
    sheet->sourced |= sheet->input_count > 1 || (checkpoints && checkpoints->next);
    struct row *row = sheet_add(sheet, source->model);
    if (!row)
        return job_no_memory(source->job);
    row_label(sheet, row, source->path, sheet->sourced ? source->name : source->key,
              type_name(&source->view, source->encoding), &source->view);
    if (*source->axes)
        row->cells[COLUMN_AXES] =
            cell_text(sheet, "%s", axes_format((char[AXES_TEXT_BYTES]){0}, source->axes));
    if (title_of(source))
        row->cells[COLUMN_TITLE] = cell_text(sheet, "%s", title_of(source));
    contents->unknown |= view_is_endless(&source->view);
    if (view_is_endless(&source->view))
        return true;
    row->cells[COLUMN_SIZE] = (struct cell){.natural = stored_bytes(source), .kind = CELL_SIZE};
    if (source->tied) {
        row->cells[COLUMN_TIED] = cell_text(sheet, "%s", source->tied);
    } else {
        contents->elements += (uint64_t)view_count_elements(&source->view);
        contents->bytes += stored_bytes(source);
    }
    return true;
}

static bool tensor_list(void *context, struct source *source)
{
    struct contents *contents = context;
    return (!contents->listing.json || listing_add_json(&contents->listing, json_print, source)) &&
           (!source->job->sheet || row_add(contents, source));
}

static bool inputs_list(struct contents *contents, struct work *work)
{
    struct listing *listing = &contents->listing;
    struct sheet *sheet = &listing->sheet;
    const struct walker walker = {
        .handle = tensor_list,
        .context = contents,
        .reading = {.every = true, .use = TABLE_BY_COLUMN, .rounded = true}};
    const bool whole =
        walk_run(&work->job, work->options->locators, work->options->operand_count, &walker);
    if (sheet->row_count > 1) {
        struct row *total =
            sheet_add_total(sheet, (int64_t)contents->elements, whole && !contents->unknown, false);
        if (!total)
            return job_no_memory(&work->job);
        total->cells[COLUMN_SHAPE] = cell_text(sheet, "%zu tensors", sheet->row_count);
        total->cells[COLUMN_SIZE] = (struct cell){.natural = contents->bytes, .kind = CELL_SIZE};
    }
    listing->picturing.bins = 0;
    return listing_finish(listing, whole) &&
           listing_print(listing, sheet_columns_shown(sheet), NULL) && whole;
}

bool contents_list(struct work *work)
{
    struct contents contents = {0};
    const bool done =
        listing_open(&contents.listing, &contents_sheet, work) && inputs_list(&contents, work);
    listing_close(&contents.listing);
    return done;
}

#include "client/cli/work/overwrite.h"

#include "client/cli/work/provenance.h"
#include "client/formats/state_file.h"
#include "client/terminal/text.h"

#include <libdeflate.h>
#include <locale.h>
#include <string.h>

// ---- An output among the inputs -----------------------------------------------------------------

// A shell sorts by the user's locale, which this program does not take up.
static bool inputs_are_sorted(const struct work *work)
{
    locale_t locale = newlocale(LC_COLLATE_MASK, "", (locale_t)0);
    bool by_bytes = true, by_locale = locale;
    for (int i = 1; i < work->input_count; i++) {
        by_bytes = by_bytes && strcmp(work->inputs[i - 1], work->inputs[i]) < 0;
        by_locale = by_locale && strcoll_l(work->inputs[i - 1], work->inputs[i], locale) < 0;
    }
    if (locale)
        freelocale(locale);
    return by_bytes || by_locale;
}

// A running total may take in new inputs. Where the list may be a wildcard's, they must be known to
// be new.
bool overwrite_check(const struct work *work, const char *path)
{
    struct stat output;
    if (work->input_count < 2 || stat(path, &output) != 0)
        return true;
    int place = 0;
    while (place < work->input_count && !file_is_at(&output, work->inputs[place]))
        place++;
    if (place == work->input_count)
        return true;
    struct provenance provenance;
    provenance_read(&provenance, path);
    bool wild = work->input_count > 2 && inputs_are_sorted(work);
    for (int i = 0; i < work->input_count; i++) {
        struct origin origin;
        if (i == place || !origin_of(&origin, work->inputs[i]))
            continue;
        if (provenance_has(&provenance, &origin, true))
            return complain("%s: it was made from %s, which would count twice; leave one out", path,
                            work->inputs[i]);
        if (wild && (!provenance.version || provenance_has(&provenance, &origin, false)))
            return complain(
                "%s: a wildcard may have put it among its own inputs, which would count "
                "twice; remove it first, or add them to it one at a time",
                path);
    }
    return true;
}

bool overwrite_check_input(const struct work *work, const struct input *input)
{
    for (const struct input_file *file = input->files; work->output && file; file = file->next) {
        bool found =
            file->path && strcmp(file->path, input->path) != 0; // in a folder, or by an index
        if ((found || file->passed_over) && file_is_at(&file->status, work->output))
            return complain("%s: %s; write to another file", work->output,
                            found ? "it is a part of the input"
                                  : "it holds more than was read, which replacing it would lose");
    }
    return true;
}

// ---- An input in the output's place -------------------------------------------------------------

static uint32_t tensors_digest(struct input *input)
{
    uint32_t digest = 0;
    struct failure ignored;
    for (size_t i = 0; i < input->tensor_count; i++) {
        const struct input_tensor *tensor = &input->tensors[i];
        const axf_view *view = &tensor->view;
        if (tensor->cause || (view->rank > 0 && view->shape[0] == AXF_UNKNOWN_EXTENT &&
                              !input_spool(input, i, NULL, NULL, &ignored)))
            return 0;
        if (input->many)
            digest = libdeflate_crc32(digest, tensor->name, strlen(tensor->name) + 1);
        digest = libdeflate_crc32(digest, &view->dtype, sizeof view->dtype);
        digest = libdeflate_crc32(digest, view->shape, (size_t)view->rank * sizeof *view->shape);
    }
    return digest | 1;
}

// Of the names, dtypes and shapes in a file, or of a state's spec and rows; 0 if it has none.
static uint32_t layout_digest(const char *path)
{
    struct failure ignored;
    struct input_file *file = NULL;
    bool regular = file_open(&file, path, false, &ignored);
    uint32_t digest = regular ? state_file_digest(file) : 0;
    files_close(file);
    struct input input = {0};
    if (regular && !digest &&
        input_open(&input, path, &(struct input_options){.every = true}, &ignored))
        digest = tensors_digest(&input);
    input_close(&input);
    return digest;
}

static const char *extension_of(const char *path)
{
    const char *dot = strrchr(basename(path), '.');
    return dot ? dot : "";
}

// Whether the file is what an earlier run of such a command left, and not one of its neighbour's
// kind: by its provenance, or else by having the new file's layout.
static bool file_is_result(const char *path, const char *neighbour, const struct atomic_file *file)
{
    struct provenance own, other;
    struct origin origin;
    provenance_read(&own, path);
    provenance_read(&other, neighbour);
    if (own.version &&
        (!other.version || (origin_of(&origin, neighbour) && provenance_has(&own, &origin, false))))
        return true;
    char found[PATH_MAX];
    uint32_t old = layout_digest(path);
    return old && old == layout_digest(atomic_file_find(found, file)) &&
           old != layout_digest(neighbour);
}

static bool name_may_be_forgotten(const char *path, const char *neighbour)
{
    struct stat status;
    return neighbour && strcasecmp(extension_of(path), extension_of(neighbour)) == 0 &&
           stat(path, &status) == 0 && status.st_size > 0 && !file_is_at(&status, neighbour);
}

bool overwrite_approve(const struct work *work, const char *path, const struct atomic_file *file,
                       uint64_t columns)
{
    const struct options *options = work->options;
    if (file->streamed || work->input_count == 0)
        return true;
    bool is_state = path == options->state;
    const char *neighbour = is_state ? options->state_neighbour : options->output_neighbour;
    if (name_may_be_forgotten(path, neighbour) && !file_is_result(path, neighbour, file))
        return complain("%s: it may be an input, as in '%s *%s'; to replace it, put that option "
                        "after the inputs",
                        path, is_state ? "--save-state" : "-o", extension_of(path));
    struct provenance provenance = {.columns = columns, .merged = work->merging};
    for (int i = 0; i < work->input_count; i++)
        provenance_add(&provenance, work->inputs[i]);
    provenance_write(&provenance, file->descriptor);
    return true;
}

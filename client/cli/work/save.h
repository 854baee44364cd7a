// Writes tensors to a file, or one to standard output for "-". An interruption leaves no file
// behind. Tensors are numbered as they are declared, and filled in that order. A failure of the
// file itself abandons the job.
#pragma once

#include "client/cli/work/output_spec.h"
#include "client/cli/work/work.h"

struct save;

// Returns NULL if it fails.
struct save *save_open(struct work *work, const char *path);
// As atomic_file_narrow, for the sources so far.
bool save_narrow(struct save *save);
// As output_declare and output_seal.
bool save_declare(struct save *save, const char *key, const axf_view *view,
                  const char *const *labels);
void save_seal(struct save *save);
// Whether the format can hold several tensors, of any shapes.
bool save_is_roomy(const struct save *save);
// Whether it is a text table.
bool save_is_table(const struct save *save);
// Keeps the source's metadata, if the format can. The source must outlast the save.
void save_annotate(struct save *save, const struct source *source);

// Fills the next tensors with what the spec makes of the source's selected one, in bounded
// memory. Other operands must have that tensor's shape.
bool save_made(struct save *save, struct source *source, const struct output_spec *spec);
// Fills the next tensor with packed elements.
bool save_held(struct save *save, const void *data, size_t size);

// If `complete`, puts the file in place. Returns whether that was done.
bool save_close(struct save *save, bool complete);

// Walks the members of a zip archive. A member is then a range of the archive's file, which is
// read in place or, if it is deflated, through an inflater.
#pragma once

#include "client/formats/codecs/inflater.h"

struct zip;

// Is called for each member in turn, and may change the name. Returning false ends the walk.
typedef bool zip_visit_function(void *context, struct zip *archive, char *name,
                                struct failure *failure);

bool zip_has_magic(const unsigned char *head, size_t size);
// A pipe is spooled first, since the directory is at the archive's end.
bool zip_walk(struct input_file *file, zip_visit_function *visit, void *context,
              struct failure *failure);
// Of the member that is being visited. A failure is that member's alone.
bool zip_locate(struct member *member, struct zip *archive, struct failure *failure);
// Exactly `size` bytes of the archive, through its buffers.
bool zip_read_at(void *bytes, struct zip *archive, uint64_t offset, size_t size);

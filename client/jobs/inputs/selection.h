// Which of an input's tensors are wanted: --match, --exclude, --floats and --rank.
#pragma once

#include "client/formats/input.h"

// `key` is as in struct input_tensor. A view of no dtype is unknown, and may be of any.
bool selection_takes(const struct selection *selection, const char *name, const char *key,
                     const axf_view *view);
// The same, by its title too.
bool selection_takes_tensor(const struct selection *selection, const struct input_tensor *tensor);
// Whether an exclusion that is meant for files, as its slash or extension shows, fits a file's
// name within its folder. For a file that cannot be read, `any` exclusion will do.
bool selection_excludes_file(const struct selection *selection, const char *name, bool any);
// Says that it has taken nothing. Returns false.
bool selection_refuse(const struct selection *selection, struct failure *failure);

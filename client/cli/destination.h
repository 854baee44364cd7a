// Where a tensor goes: a file, "-" or @NAME. A file or a name changes in one step, once the new
// tensor is complete, so a failure or an interruption leaves what was there.
#pragma once

#include "client/cli/recipe.h"
#include "client/cli/source.h"

// Whether `to`, which may be NULL, can take `count` tensors and suits the options: for asking
// before the work is done.
bool destination_check(struct work *work, const char *to, size_t count);

// Stores what the recipe makes of the source's selected tensor.
bool destination_store(struct work *work, const char *to, struct source *source,
                       const struct recipe *recipe);
// Stores the source's one result, which is in host memory.
bool destination_store_result(struct work *work, const char *to, const struct source *source,
                              const axf_result *result, axf_op op);

// All that cp, put and get do.
bool destination_copy(struct work *work, const char *to, const char *from);

// For an operand that is a name, with or without its @: returns it with one, for the caller to
// free, or complains and returns NULL.
char *name_operand(const char *name);

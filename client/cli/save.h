// Writes a tensor to a file, or to standard output for "-". An interruption leaves no file behind.
#pragma once

#include "client/cli/recipe.h"
#include "client/cli/source.h"

// What the recipe makes of the source's selected tensor, in bounded memory.
bool save_made(struct work *work, const char *path, struct source *source,
               const struct recipe *recipe);
// A packed tensor in host memory.
bool save_held(const char *path, const char *key, axf_tensor *tensor);

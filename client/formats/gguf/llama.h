// What llama.cpp's converter does to a Hugging Face model of the Llama family, so that diff can
// undo it.
#pragma once

#include "client/formats/gguf/header.h"

// Sets the tensor's `conversion`, if the model is of that family. Fails only for lack of memory.
bool llama_conversion_find(struct input_tensor *tensor, const struct gguf_metadata *metadata,
                           struct failure *failure);

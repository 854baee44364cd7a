// ggml's types of element, by their numbers in a GGUF file.
#pragma once

#include "client/formats/codecs/encoding.h"

// It has one of the two, or neither if axfold does not know it.
struct ggml_type {
    axf_dtype dtype;
    const struct encoding *encoding;
};

struct ggml_type ggml_type_find(uint64_t number);

// ---- codebooks.c

// Of a type that only ggml's own library decodes; NULL for any other.
const struct encoding *codebook_encoding_find(uint64_t number);

// The types IQ1 to IQ3 index codebooks that belong to ggml, so its own library decodes them. That
// is loaded when the first is read.
#include "client/formats/gguf/types.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

// As in ggml.h.
struct ggml_init_params {
    size_t memory_size;
    void *memory;
    bool no_alloc;
};

struct ggml_type_traits {
    const char *name;
    int64_t block_elements, interleave;
    size_t block_bytes;
    bool is_quantised;
    void (*to_float)(const void *blocks, float *elements, int64_t count);
};

struct codebook {
    struct encoding encoding;
    int number;
};

static const struct ggml_type_traits *(*traits_get)(int number);

static void *library_open(void)
{
    const char *named = getenv("AXFOLD_GGML_LIBRARY"), *conda = getenv("CONDA_PREFIX");
    if (named && *named)
        return dlopen(named, RTLD_LAZY);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/lib/libggml-base.so", conda ? conda : "/usr/local");
    const char *const names[] = {"libggml-base.so.0", "libggml-base.so", path};
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof names / sizeof *names; i++)
        library = dlopen(names[i], RTLD_LAZY);
    return library;
}

static void library_load(void)
{
    void *library = library_open();
    void *(*context_create)(struct ggml_init_params);
    void (*context_free)(void *);
    if (!library || !(*(void **)&context_create = dlsym(library, "ggml_init")) ||
        !(*(void **)&context_free = dlsym(library, "ggml_free")))
        return;
    // Some versions read every f16 as 0 until a context has been made.
    context_free(context_create((struct ggml_init_params){.no_alloc = true}));
    *(void **)&traits_get = dlsym(library, "ggml_get_type_traits");
}

static const struct ggml_type_traits *traits_of(const struct encoding *encoding)
{
    return traits_get(((const struct codebook *)encoding)->number);
}

static bool codebook_prepare(const struct encoding *encoding, struct failure *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, library_load);
    const struct ggml_type_traits *traits = traits_get ? traits_of(encoding) : NULL;
    if (traits && traits->block_elements == encoding->elements &&
        traits->block_bytes == (size_t)encoding->bytes && traits->to_float)
        return true;
    return failure_set(failure,
                       "type %s needs ggml's library; install llama.cpp, or set "
                       "AXFOLD_GGML_LIBRARY to the path of its libggml-base.so",
                       encoding->name);
}

static void codebook_decode(void *elements, const uint8_t *blocks, int64_t count,
                            const struct encoding *encoding)
{
    traits_of(encoding)->to_float(blocks, elements, count * encoding->elements);
}

#define CODEBOOK(number, name, bytes)                                                     \
    {                                                                                     \
        {name, AXF_F32, 256, bytes, codebook_decode, .prepare = codebook_prepare}, number \
    }

const struct encoding *codebook_encoding_find(uint64_t number)
{
    static const struct codebook codebooks[] = {
        CODEBOOK(16, "iq2_xxs", 66), CODEBOOK(17, "iq2_xs", 74), CODEBOOK(18, "iq3_xxs", 98),
        CODEBOOK(19, "iq1_s", 50),   CODEBOOK(21, "iq3_s", 110), CODEBOOK(22, "iq2_s", 82),
        CODEBOOK(29, "iq1_m", 56)};
    for (size_t i = 0; i < sizeof codebooks / sizeof *codebooks; i++)
        if ((uint64_t)codebooks[i].number == number)
            return &codebooks[i].encoding;
    return NULL;
}

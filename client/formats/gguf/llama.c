#include "client/formats/gguf/llama.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Those that have Llama's names, and whose weights the converter leaves as they are.
static const struct architecture {
    const char *name;
    bool interleaved; // but for the order of the rows of q and k
} architectures[] = {
    {"llama", true}, {"granite", true}, {"smollm3", true}, {"qwen2", false}, {"qwen3", false}};

// GGUF's name and the source's, less ".weight" or ".bias". Each list ends with NULLs.
static const char *const model_names[][2] = {{"token_embd", "model.embed_tokens"},
                                             {"output_norm", "model.norm"},
                                             {"output", "lm_head"},
                                             {0}};
static const char *const layer_names[][2] = {
    {"attn_norm", "input_layernorm"},    {"attn_q", "self_attn.q_proj"},
    {"attn_k", "self_attn.k_proj"},      {"attn_v", "self_attn.v_proj"},
    {"attn_output", "self_attn.o_proj"}, {"attn_q_norm", "self_attn.q_norm"},
    {"attn_k_norm", "self_attn.k_norm"}, {"ffn_norm", "post_attention_layernorm"},
    {"ffn_gate", "mlp.gate_proj"},       {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},       {0}};

static bool stem_is(const char *name, const char *stem)
{
    return strncmp(name, stem, strlen(stem)) == 0 && name[strlen(stem)] == '.';
}

static const char *source_find(const char *const (*names)[2], const char *name)
{
    while ((*names)[0] && !stem_is(name, (*names)[0]))
        names++;
    return (*names)[1];
}

static int64_t heads_find(const char *name, const axf_view *view,
                          const struct gguf_metadata *metadata)
{
    const uint64_t key_heads = metadata->key_heads ? metadata->key_heads : metadata->heads;
    const uint64_t heads = stem_is(name, "attn_q")   ? metadata->heads
                           : stem_is(name, "attn_k") ? key_heads
                                                     : 0;
    const bool fits = heads > 0 && heads <= INT32_MAX && (view->rank == 1 || view->rank == 2) &&
                      view->shape[0] % (int64_t)(2 * heads) == 0;
    return fits ? (int64_t)heads : 0;
}

bool llama_conversion_find(struct input_tensor *tensor, const struct gguf_metadata *metadata,
                           struct failure *failure)
{
    const struct architecture *architecture = NULL;
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++)
        if (strcmp(architectures[i].name, metadata->architecture) == 0)
            architecture = &architectures[i];
    if (!architecture)
        return true;

    struct conversion *conversion = &tensor->conversion;
    const char *name = tensor->name, *source = source_find(model_names, name);
    char layer[10];
    int length = 0, made = 0;
    conversion->computed = stem_is(name, "rope_freqs");
    if (source) {
        made = asprintf(&conversion->source, "%s%s", source, strchr(name, '.'));
    } else if (sscanf(name, "blk.%9[0-9].%n", layer, &length) == 1 && length > 0 &&
               (source = source_find(layer_names, name + length))) {
        made = asprintf(&conversion->source, "model.layers.%s.%s%s", layer, source,
                        strchr(name + length, '.'));
        if (architecture->interleaved)
            conversion->interleaved_heads = heads_find(name + length, &tensor->view, metadata);
    }
    if (made < 0)
        conversion->source = NULL;
    return made >= 0 || failure_no_memory(failure);
}

// --dequantize. A checkpoint of fp8 or FP4 weights has their scales in other tensors, which only
// their names and shapes connect with them.
#include "client/common/name_list.h"
#include "client/common/shape.h"
#include "client/formats/codecs/narrow.h"
#include "client/formats/codecs/scaled.h"
#include "client/jobs/inputs/inputs.h"
#include "client/lib/connection/view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_BLOCK = 128
};

// The endings of the names of a weight, of its scales, and of the two together.
static const struct convention {
    const char *weight, *scales, *product;
} conventions[] = {
    {"_blocks", "_scales", ""}, // gpt-oss
    {".blocks", ".scales", ""},
    {"_packed", "_scale", ""}, // compressed-tensors
    {"", "_scale_inv", ""},    // DeepSeek and Transformers; it multiplies too
    {"", "_scale", ""},
    {".weight", ".scale", ".weight"},
    {".weight", ".scale_weight", ".weight"}, // ComfyUI
};

// An input's tensors, sorted by their checkpoints and names.
struct catalogue {
    struct input_tensor **tensors;
    size_t count;
    char name[NAME_LIMIT + sizeof "_global_scale"]; // that is being looked for
    struct name_list guessed;                       // weights whose blocks fit in two ways
};

struct scaled_weight {
    struct input_tensor *weight, *scales;
    struct input_tensor *factor, *divisor; // NVFP4 has one of them, for all its scales
    struct input_tensor *zeros;
    const struct convention *convention;
    bool guessed;
};

static int name_compare(const void *first, const void *second)
{
    const struct input_tensor *a = *(struct input_tensor *const *)first;
    const struct input_tensor *b = *(struct input_tensor *const *)second;
    if (a->checkpoint != b->checkpoint)
        return (uintptr_t)a->checkpoint < (uintptr_t)b->checkpoint ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int stem_length(const struct scaled_weight *found)
{
    return (int)(strlen(found->weight->name) - strlen(found->convention->weight));
}

static struct input_tensor *sibling_find(struct catalogue *catalogue,
                                         const struct scaled_weight *found, const char *ending)
{
    snprintf(catalogue->name, sizeof catalogue->name, "%.*s%s", stem_length(found),
             found->weight->name, ending);
    const struct input_tensor *wanted =
        &(struct input_tensor){.name = catalogue->name, .checkpoint = found->weight->checkpoint};
    struct input_tensor **sibling = bsearch(&wanted, catalogue->tensors, catalogue->count,
                                            sizeof(struct input_tensor *), name_compare);
    return sibling ? *sibling : NULL;
}

static bool scales_find(struct scaled_weight *found, struct catalogue *catalogue,
                        struct input_tensor *weight)
{
    *found = (struct scaled_weight){.weight = weight};
    for (size_t i = 0; !found->scales && i < sizeof conventions / sizeof *conventions; i++) {
        found->convention = &conventions[i];
        if (text_ends_with(weight->name, conventions[i].weight))
            found->scales = sibling_find(catalogue, found, conventions[i].scales);
    }
    if (!found->scales)
        return false;
    found->factor = sibling_find(catalogue, found, "_scale_2");
    found->divisor = sibling_find(catalogue, found, "_global_scale");
    found->zeros = sibling_find(catalogue, found, "_zero_point");
    return true;
}

// ---- What the two hold

static bool tensor_is_narrow_float(const struct input_tensor *tensor)
{
    if (tensor->encoding)
        return tensor->encoding == &f8e4m3fnuz_encoding || tensor->encoding == &f4_encoding ||
               tensor->encoding == &f8e5m2fnuz_encoding;
    return tensor->view.dtype == AXF_F8E4M3 || tensor->view.dtype == AXF_F8E5M2;
}

static bool tensor_is_bytes(const struct input_tensor *tensor)
{
    return !tensor->encoding && (tensor->view.dtype == AXF_U8 || tensor->view.dtype == AXF_I8);
}

// `if_bytes` is what bytes stand for, or NULL.
static bool encoded_of(struct encoded *encoded, const struct input_tensor *tensor,
                       const struct encoding *if_bytes, struct failure *failure)
{
    if (tensor->cause)
        return failure_set(failure, "%.200s: %.300s", tensor->name, tensor->cause);
    const struct view view = view_import(&tensor->view);
    const struct encoding *encoding = tensor->encoding ? tensor->encoding
                                      : tensor_is_bytes(tensor)
                                          ? if_bytes
                                          : encoding_to_f32(tensor->view.dtype);
    *encoded = (struct encoded){tensor->file, tensor->place, encoding, false};
    return (encoding && encoding->dtype == AXF_F32 && !view.swapped && view_is_contiguous(&view) &&
            (!tensor->streamed || tensor_can_seek(tensor))) ||
           failure_set(failure, "{dequantize} cannot read %.200s, for its dtype or its layout",
                       tensor->name);
}

// Leaves the number as it is if there is no tensor.
static bool scalar_read(float *number, const struct input_tensor *tensor, struct failure *failure)
{
    struct encoded encoded;
    if (!tensor)
        return true;
    if (!encoded_of(&encoded, tensor, NULL, failure))
        return false;
    if (view_count_elements(&tensor->view) != 1)
        return failure_set(failure, "%.200s is more than one number", tensor->name);
    const bool was_aside = tensor->file->descriptor < 0;
    const bool known =
        file_take_up(tensor->file, failure) && encoded_read(number, &encoded, 0, 1, failure);
    if (was_aside)
        file_put_aside(tensor->file);
    return known;
}

// ---- How they fit

// Blocks are equal, or else a power of two long with a last one that falls short. Where both fit,
// short powers come first, and any but the usual one is a guess. Returns 0 if none fits.
static int64_t block_measure(bool *guessed, int64_t extent, int64_t scales)
{
    if (scales <= 1 || scales > extent)
        return scales == 1 || extent == 0 ? extent + (extent == 0) : 0;
    int64_t block = 1;
    while ((extent - 1) / block + 1 > scales)
        block *= 2;
    const int64_t equal = extent % scales == 0 ? extent / scales : 0;
    if ((extent - 1) / block + 1 != scales)
        return equal;
    *guessed |= equal != 0 && equal != block && block != USUAL_BLOCK;
    return equal == 0 || block <= USUAL_BLOCK ? block : equal;
}

// Bytes hold two weights each. With one more axis than the scales, they are in blocks already.
static bool product_view(axf_view *product, const struct scaled_weight *found,
                         struct failure *failure)
{
    axf_view view = found->weight->view;
    if (view.rank > 0 && tensor_is_bytes(found->weight)) {
        int64_t *last = &view.shape[view.rank - 1];
        const bool in_blocks = view.rank >= 2 && view.rank == found->scales->view.rank + 1;
        if (__builtin_mul_overflow(*last, 2, last) ||
            (in_blocks && __builtin_mul_overflow(last[-1], *last, &last[-1])))
            return failure_set(failure, "its shape is too large for any file");
        view.rank -= in_blocks;
    }
    return view_from_header(product, AXF_F32, (uint64_t)view.rank, view.shape, failure);
}

// The scales' axes are the weight's first ones.
static bool blocks_fit(struct scaling *scaling, const axf_view *product,
                       struct scaled_weight *found, struct failure *failure)
{
    const axf_view *scales = &found->scales->view;
    const bool single = view_count_elements(scales) == 1;
    // A short row of scales may be for the columns, or for the unequal parts of a fused weight.
    const bool unclear =
        scales->rank == 1 && product->rank > 1 && scales->shape[0] != product->shape[0];
    bool fit = single || (scales->rank <= product->rank && !unclear);
    scaling->rank = product->rank > 0 ? (int)product->rank : 1;
    for (int axis = 0; fit && axis < scaling->rank; axis++) {
        scaling->shape[axis] = product->rank > 0 ? product->shape[axis] : 1;
        scaling->blocks[axis] =
            block_measure(&found->guessed, scaling->shape[axis],
                          single || axis >= scales->rank ? 1 : scales->shape[axis]);
        fit = scaling->blocks[axis] > 0;
    }
    char shapes[2][SHAPE_TEXT_BYTES];
    return fit || failure_set(failure, "scales of the shape %.200s do not fit its own, %.200s",
                              shape_format(shapes[0], scales->shape, scales->rank),
                              shape_format(shapes[1], product->shape, product->rank));
}

// Bytes are FP4 only beside scales of 8 bits, as in MXFP4 and NVFP4. Others are integer codes.
static bool scheme_check(const struct scaled_weight *found, struct failure *failure)
{
    const struct input_tensor *scales = found->scales;
    const bool fp4 = tensor_is_bytes(found->weight) &&
                     (scales->cause || scales->encoding == &f8e8m0_encoding ||
                      scales->view.dtype == AXF_U8 || scales->view.dtype == AXF_F8E4M3);
    if (!fp4 && !tensor_is_narrow_float(found->weight))
        return failure_set(failure,
                           "it holds integer codes, and {dequantize} scales only fp8 and FP4");
    return !found->zeros ||
           failure_set(failure, "it has zero points, which {dequantize} does not apply");
}

static bool scaling_make(struct scaling *scaling, axf_view *product, struct scaled_weight *found,
                         struct failure *failure)
{
    *scaling = (struct scaling){.factor = 1, .divisor = 1};
    return scheme_check(found, failure) &&
           encoded_of(&scaling->weights, found->weight, &f4_encoding, failure) &&
           encoded_of(&scaling->scales, found->scales, &f8e8m0_encoding, failure) &&
           scalar_read(&scaling->factor, found->factor, failure) &&
           scalar_read(&scaling->divisor, found->divisor, failure) &&
           product_view(product, found, failure) && blocks_fit(scaling, product, found, failure);
}

static bool weight_scale(struct scaled_weight *found, struct failure *failure)
{
    struct input_tensor *weight = found->weight;
    struct scaling scaling;
    axf_view product;
    if (weight->held)
        return failure_set(failure, "%.200s has scales, which {dequantize} applies only in files",
                           weight->name);
    if (!scaling_make(&scaling, &product, found, failure))
        return input_tensor_refuse(weight, failure);
    struct decoder *decoder = scaled_decoder_create(&scaling);
    if (!decoder)
        return failure_no_memory(failure);
    if (weight->decoder)
        weight->decoder->close(weight->decoder);
    weight->decoder = decoder;
    weight->streamed = true;
    weight->view = product;
    weight->encoding = scaling.weights.encoding;
    weight->scale_file = found->scales->file;
    weight->inner_place = found->scales->place;
    weight->product_length = (size_t)stem_length(found) + strlen(found->convention->product);
    found->scales->absorbed = true;
    if (found->factor)
        found->factor->absorbed = true;
    if (found->divisor)
        found->divisor->absorbed = true;
    return true;
}

// ---- All of an input's

static bool tensor_is_whole(const struct input_tensor *tensor, const void *unused)
{
    (void)unused;
    return !tensor->absorbed;
}

static bool tensor_may_be_scaled(const struct input_tensor *tensor)
{
    return !tensor->cause && (tensor->of_model || tensor->held) &&
           (tensor_is_narrow_float(tensor) || !dtype_is_float(tensor->view.dtype));
}

static bool weights_scale(struct input *input, struct catalogue *catalogue, struct failure *failure)
{
    // Without the option, those that have scales; with it, those that lack them.
    struct name_list doubtful = {0};
    const bool wanted = input->options.dequantize;
    struct input_tensor *const end = input->tensors + input->tensor_count;
    for (struct input_tensor *tensor = input->tensors; tensor < end; tensor++) {
        struct scaled_weight found;
        if (!tensor_may_be_scaled(tensor) || tensor->absorbed ||
            !scales_find(&found, catalogue, tensor))
            continue;
        if (!wanted && scheme_check(&found, failure))
            name_list_add(&doubtful, tensor->name);
        if (wanted && !found.scales->scale_file && !weight_scale(&found, failure))
            return false;
        if (found.guessed && !tensor->cause)
            name_list_add(&catalogue->guessed, tensor->name);
    }
    for (struct input_tensor *tensor = input->tensors; wanted && tensor < end; tensor++) {
        if (tensor->scale_file)
            tensor->name[tensor->product_length] = '\0';
        else if (!tensor->cause && !tensor->absorbed && tensor_is_narrow_float(tensor))
            name_list_add(&doubtful, tensor->name);
    }
    input_drop(input, 0, tensor_is_whole, NULL);
    return doubtful.count == 0 ||
           remarks_add(&input->remarks, REMARK_OMISSION, failure, "%s: read as stored, %s: %s",
                       input->path,
                       wanted ? "since no scales were found"
                              : SPELLED("without the scales that {dequantize} applies"),
                       name_list_text(&doubtful));
}

bool scales_apply(struct input *input, struct failure *failure)
{
    if (!input->options.dequantize && !input->options.pairing)
        return true;
    struct catalogue *catalogue = calloc(1, sizeof *catalogue);
    struct input_tensor **tensors = calloc(input->tensor_count + 1, sizeof(struct input_tensor *));
    bool applied = false;
    if (catalogue && tensors) {
        catalogue->tensors = tensors;
        catalogue->count = input->tensor_count;
        for (size_t i = 0; i < input->tensor_count; i++)
            tensors[i] = &input->tensors[i];
        qsort(tensors, input->tensor_count, sizeof(struct input_tensor *), name_compare);
        applied =
            weights_scale(input, catalogue, failure) &&
            (catalogue->guessed.count == 0 ||
             remarks_add(&input->remarks, REMARK_OMISSION, failure,
                         "%s: the scales fit equal blocks and blocks of a power of two, and the "
                         "latter were taken only up to %d: %s",
                         input->path, USUAL_BLOCK, name_list_text(&catalogue->guessed)));
    } else {
        failure_no_memory(failure);
    }
    free(tensors);
    free(catalogue);
    return applied;
}

#include "client/cli/work/mask.h"

#include "client/cli/terminal/text.h"
#include "client/cli/work/source.h"
#include "client/jobs/view_edit.h"

#include <string.h>

// The result lies where the tensor does, if that is on a device.
static bool truths_make(axf_tensor **truths, axf_tensor *tensor, struct work *work)
{
    const axf_view *view = axf_tensor_view(tensor);
    axf_tensor_options create = {.size = sizeof create, .device = axf_tensor_device(tensor)};
    axf_reduce_options options = {.size = sizeof options, .axes = &(int){0}, .outputs = truths};
    return work_check(work, axf_tensor_create(truths, work->client, AXF_BOOL, (int)view->rank,
                                              view->shape, &create, NULL)) &&
           work_check(work, axf_reduce(NULL, tensor, &(axf_op){AXF_ANY}, 1, &options, NULL));
}

static bool mask_read(axf_tensor **mask, struct source *source, struct work *work)
{
    if (source->count > 1)
        return work_fail(work, "a mask is one tensor, and this holds several; take one out with "
                               "'axfold cp FILE @mask --match NAME'");
    if (!source_select(source, work, 0) || !source_make_seekable(source, work) ||
        !source_attach(source, work))
        return false;
    axf_dtype dtype = source->view.dtype;
    if (dtype != AXF_BOOL && dtype != AXF_I8 && dtype != AXF_U8)
        return truths_make(mask, source->tensor, work);
    *mask = source->tensor;
    source->tensor = NULL;
    return true;
}

bool mask_open(axf_tensor **mask, struct work *work)
{
    *mask = NULL;
    const struct options *options = work->options;
    if (!options->where)
        return true;
    if (strcmp(options->where, "-") == 0 && options->dash_count > 0)
        return complain("the mask and an input cannot both be standard input; put one in a file");
    struct options plain = {.socket = options->socket, .shape_rank = -1};
    struct work own = {.options = &plain, .client = work->client};
    struct source source;
    bool done = source_open(&source, &own, options->where, (struct reading){0}) &&
                mask_read(mask, &source, &own) && source_report(&source, &own, REMARK_DOUBT);
    work_begin(&own, NULL);
    work->client = own.client;
    audience_limit(&work->audience, &own.audience);
    work_begin(work, NULL);
    source_close(&source);
    return done;
}

bool mask_fit(axf_tensor **fitted, axf_tensor *mask, const axf_view *input, struct work *work)
{
    *fitted = NULL;
    if (!mask)
        return true;
    axf_view view = *axf_tensor_view(mask);
    struct failure failure;
    return view_edit_broadcast(&view, input, &failure)
               ? work_check(work, axf_tensor_from_view(fitted, mask, &view))
               : work_fail_misfit(work, failure.text);
}

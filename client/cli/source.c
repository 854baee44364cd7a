#include "client/cli/source.h"

#include "client/cli/progress.h"
#include "client/formats/view_edit.h"

#include <string.h>

bool source_open(struct source *source, struct work *work, const char *operand)
{
    *source = (struct source){.operand = operand, .input.descriptor = -1};
    work_begin(work, operand);
    if (operand[0] == '@') {
        source->count = 1;
        return work_connect(work) &&
               work_check(work,
                          axf_tensor_from_name(&source->resident, work->client, operand + 1, NULL));
    }
    struct failure failure;
    if (!input_open(&source->input, operand, &failure))
        return work_fail(work, failure.text);
    source->count = source->input.tensor_count;
    return true;
}

void source_close(struct source *source)
{
    axf_tensor_release(source->tensor);
    axf_tensor_release(source->resident);
    input_close(&source->input);
}

bool source_select(struct source *source, struct work *work, size_t index)
{
    axf_tensor_release(source->tensor);
    source->tensor = NULL;
    source->index = index;
    if (source->resident) {
        const char *slash = strchr(source->operand, '/');
        source->name = (slash ? slash : source->operand) + 1;
        source->view = *axf_tensor_view(source->resident);
    } else {
        source->name = source->input.tensors[index].name;
        source->view = source->input.tensors[index].view;
    }

    const struct options *options = work->options;
    struct failure failure;
    if (options->slice && !view_edit_slice(&source->view, options->slice, &failure))
        return work_fail(work, failure.text);
    return !(options->given & OPTION_BIT(RESHAPE)) ||
           view_edit_reshape(&source->view, options->reshape_rank, options->reshape, &failure) ||
           work_fail(work, failure.text);
}

bool source_make_seekable(struct source *source, struct work *work)
{
    struct failure failure;
    return !source->input.piped || input_spool(&source->input, progress_show, &failure) ||
           work_fail(work, failure.text);
}

static axf_status tensor_make(struct source *source, axf_client *client)
{
    if (source->resident)
        return axf_tensor_from_view(&source->tensor, source->resident, &source->view);
    const struct input_tensor *tensor = &source->input.tensors[source->index];
    if (tensor->piped)
        return axf_tensor_from_stream(&source->tensor, client, tensor->descriptor, &source->view,
                                      NULL);
    return axf_tensor_from_file(&source->tensor, client, tensor->descriptor, &source->view, NULL);
}

bool source_attach(struct source *source, struct work *work)
{
    return work_connect(work) && work_check(work, tensor_make(source, work->client));
}

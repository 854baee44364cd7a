#include "client/jobs/widen.h"

#include <stdlib.h>

axf_dtype dtype_common(axf_dtype first, axf_dtype second)
{
    return first == second ? first : first == AXF_F64 || second == AXF_F64 ? AXF_F64 : AXF_F32;
}

bool widened_make(struct widened *wide, axf_client *client, axf_tensor *tensor, axf_dtype dtype,
                  struct failure *failure)
{
    // Over no axes, the maximum of each element is that element as an f32.
    axf_reduce_options options = {.size = sizeof options, .axes = &(int){0}};
    if (!failure_check(failure, client,
                       axf_reduce(&wide->singles, tensor, &(axf_op){AXF_MAX}, 1, &options, NULL)))
        return false;
    axf_tensor *singles = axf_result_tensor(wide->singles, 0);
    axf_view view = *axf_tensor_view(singles);
    if (dtype == AXF_F32)
        return failure_check(failure, client, axf_tensor_from_view(&wide->tensor, singles, &view));

    size_t count = (size_t)axf_tensor_count(singles);
    wide->doubles = reallocarray(NULL, count + 1, sizeof *wide->doubles);
    if (!wide->doubles)
        return failure_set(failure, "out of memory");
    const float *elements = axf_result_data(wide->singles, 0);
    for (size_t i = 0; i < count; i++)
        wide->doubles[i] = elements[i];
    axf_view_init(&view, AXF_F64, (int)view.rank, axf_tensor_view(singles)->shape);
    return failure_check(failure, client,
                         axf_tensor_from_memory(&wide->tensor, client, wide->doubles,
                                                count * sizeof *wide->doubles, &view));
}

void widened_release(struct widened *wide)
{
    axf_tensor_release(wide->tensor);
    axf_result_release(wide->singles);
    free(wide->doubles);
}

#include "client/jobs/widen.h"

#include "client/jobs/elementwise.h"

#include <stdlib.h>
#include <string.h>

axf_dtype dtype_common(axf_dtype first, axf_dtype second)
{
    return first == second ? first : first == AXF_F64 || second == AXF_F64 ? AXF_F64 : AXF_F32;
}

// In place, from the end, so that no float is overwritten before it has been read.
static void floats_widen(double *doubles, size_t count)
{
    while (count-- > 0) {
        float single;
        memcpy(&single, (const char *)doubles + count * sizeof single, sizeof single);
        doubles[count] = single;
    }
}

static bool doubles_make(struct widened *wide, axf_client *client, axf_tensor *singles,
                         struct failure *failure)
{
    size_t count = (size_t)axf_tensor_count(singles);
    wide->doubles = reallocarray(NULL, count + 1, sizeof *wide->doubles);
    if (!wide->doubles)
        return failure_no_memory(failure);
    if (!failure_check(failure, client,
                       axf_download(wide->doubles, count * sizeof(float), singles, NULL)))
        return false;
    floats_widen(wide->doubles, count);
    axf_view view;
    axf_view_init(&view, AXF_F64, (int)axf_tensor_view(singles)->rank,
                  axf_tensor_view(singles)->shape);
    return failure_check(failure, client,
                         axf_tensor_from_memory(&wide->tensor, client, wide->doubles,
                                                count * sizeof *wide->doubles, &view));
}

bool widened_make(struct widened *wide, axf_client *client, axf_tensor *tensor, axf_dtype dtype,
                  struct failure *failure)
{
    // The maximum of one element is that element as an f32.
    axf_tensor *singles;
    if (!failure_check(failure, client, tensor_map(&singles, tensor, AXF_MAX)))
        return false;
    if (dtype == AXF_F32) {
        wide->tensor = singles;
        return true;
    }
    bool made = doubles_make(wide, client, singles, failure);
    axf_tensor_release(singles);
    return made;
}

void widened_release(struct widened *wide)
{
    axf_tensor_release(wide->tensor);
    free(wide->doubles);
}

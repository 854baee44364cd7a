// Names and sizes for the public header's numbers, and the proof that they are the protocol's.
#include "client/include/axfold.h"
#include "proto/spec.h"
#include "proto/status.h"

#include <assert.h>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements travel in the host's order");

#define ASSERT_SAME(public, internal) \
    static_assert((int)(public) == (int)(internal), #public " differs from " #internal)

ASSERT_SAME(AXF_VERSION_MAJOR, AXFOLD_MAJOR);
ASSERT_SAME(AXF_VERSION_MINOR, AXFOLD_MINOR);
ASSERT_SAME(AXF_VERSION_PATCH, AXFOLD_PATCH);
ASSERT_SAME(AXF_MAX_RANK, VIEW_MAX_RANK);
#define X(constant, ...) ASSERT_SAME(AXF_##constant, DTYPE_##constant);
DTYPE_LIST(X)
#undef X
ASSERT_SAME(AXF_REDUCE_KEEPDIMS, SPEC_KEEPDIMS);
ASSERT_SAME(AXF_REDUCE_OMIT_NAN, SPEC_OMIT_NAN);
ASSERT_SAME(AXF_REDUCE_MAGNITUDES, SPEC_MAGNITUDES);
ASSERT_SAME(AXF_REDUCE_APPROXIMATE, SPEC_APPROXIMATE);
ASSERT_SAME(AXF_REDUCE_F64, SPEC_F64);
ASSERT_SAME(AXF_REDUCE_F64_EDGES, SPEC_F64_EDGES);
ASSERT_SAME(AXF_REDUCE_WEIGHTED, SPEC_WEIGHTED);

#define AXF_ERROR_OK AXF_OK // the one whose name does not follow the pattern
#define X(constant, ...) ASSERT_SAME(AXF_ERROR_##constant, STATUS_##constant);
STATUS_LIST(X)
#undef X
static_assert((int)STATUS_END <= AXF_ERROR_FORKED, "the higher numbers are the library's own");

const char *axf_version(void)
{
    return AXFOLD_VERSION;
}

const char *axf_dtype_name(axf_dtype dtype)
{
    return dtype_is_valid(dtype) ? dtype_name((enum dtype)dtype) : NULL;
}

size_t axf_dtype_size(axf_dtype dtype)
{
    return dtype_is_valid(dtype) ? (size_t)dtype_size((enum dtype)dtype) : 0;
}

axf_dtype axf_dtype_from_name(const char *name)
{
    return (axf_dtype)(name ? dtype_from_name(name) : DTYPE_NONE);
}

const char *axf_op_name(axf_op op)
{
    return op_is_valid(op) ? op_name((enum op)op) : NULL;
}

axf_op axf_op_from_name(const char *name)
{
    return (axf_op)(name ? op_from_name(name) : OP_NONE);
}

axf_dtype axf_op_result_dtype(axf_op op, axf_dtype input)
{
    bool valid = op_is_valid(op) && dtype_is_valid(input);
    return (axf_dtype)(valid ? op_result_dtype((enum op)op, (enum dtype)input) : DTYPE_NONE);
}

const char *axf_status_text(axf_status status)
{
    return status == AXF_ERROR_FORKED  ? "the client belongs to the parent process"
           : status == AXF_ERROR_STALE ? "it dates from before the client reconnected"
                                       : status_message(status);
}

const char *axf_status_name(axf_status status)
{
    if (status == AXF_ERROR_FORKED || status == AXF_ERROR_STALE)
        return status == AXF_ERROR_FORKED ? "forked" : "stale";
    return (unsigned)status < STATUS_END ? status_name(status) : NULL;
}

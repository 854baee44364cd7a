// Moves a vector of states between its struct and its columns.
#pragma once

#include "kernels/cpu/lanes.h"
#include "kernels/cpu/path.h"

LANE_FUNCTION void state_load(void *state, size_t bytes, struct states states, int column)
{
    FOR_UNROLLED (size_t word = 0; word < bytes / sizeof(i64x); word++)
        VECTOR_AT(i64x, (i64x *)state + word) =
            VECTOR_AT(i64x, states.words + word * states.pitch + column);
}

LANE_FUNCTION void state_store(struct states states, int column, const void *state, size_t bytes)
{
    FOR_UNROLLED (size_t word = 0; word < bytes / sizeof(i64x); word++)
        VECTOR_AT(i64x, states.words + word * states.pitch + column) =
            VECTOR_AT(i64x, (const i64x *)state + word);
}

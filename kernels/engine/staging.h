// Most launches read only what their device reaches in place, aligned and in this machine's byte
// order. Any other operand is first copied into scratch memory: once if it is small, and else a
// chunk at a time. There it is packed in the plan's own order, and a broadcast axis takes no room.
//
// No launch reads a remote file. What it needs of one is fetched into host memory first.
#pragma once

#include "kernels/engine/stage.h"

enum {
    FETCH_BYTES = 16 << 20 // of a chunk that streams from a remote file
};

// Chooses an operand's staging, and returns the most elements that a chunk may have for it.
int64_t staging_choose(struct pipeline *pipeline, enum role role);
// Once the plan has been cut.
void staging_reserve(struct pipeline *pipeline);
// A bit for each role that is staged so.
unsigned staging_roles(const struct pipeline *pipeline, enum staging staging);

// These two continue while they wait for a fetch, and are then to be called again.
// Queues a piece of the operand's copy, or of its part of the next chunk, and continues if more
// follow.
enum stage_outcome staging_copy(struct pipeline *pipeline, enum role role);
// Gives the next chunk, as it lies once all its operands have been copied. It may be put in `tile`.
enum stage_outcome staging_chunk(const struct plan **chunk, struct plan *tile,
                                 struct pipeline *pipeline);
// What that chunk's offsets count from.
struct memory staging_memory(const struct pipeline *pipeline, enum role role);

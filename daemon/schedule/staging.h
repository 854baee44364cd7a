// Launches read only what their device reaches in place, aligned and in this machine's byte order.
// Any other operand is first copied into the job's scratch memory: once if it is small, and else a
// chunk at a time. There it is packed in the plan's own order, and a broadcast axis takes no room.
#pragma once

#include "daemon/memory/buffer.h"

enum role {
    ROLE_MASK = BESIDE_MASK,
    ROLE_OTHER = BESIDE_OTHER,
    ROLE_INPUT = BESIDE_COUNT,
    ROLE_COUNT
};

enum staging {
    STAGING_NONE,
    STAGING_ONCE,
    STAGING_BY_CHUNK,
};

// A tensor that launches read. Its offset and strides are in the plan, under its role.
struct operand {
    enum role role;
    struct buffer *buffer; // NULL if the job has no such operand
    enum dtype dtype;
    bool swapped;
    int64_t begin; // the bytes of the buffer that it spans
    int64_t end;

    enum staging staging;
    int64_t stage_bytes;
    char *stage;
};

// Chooses the staging, and returns the most elements that a chunk may have for it. `stage_bytes`
// is left at the size of the whole.
int64_t operand_choose_staging(struct operand *operand, const struct plan *plan,
                               const struct device *device);

// Queues the copy of the operand's part of `chunk` to its stage.
bool operand_stage(const struct operand *operand, const struct plan *chunk, struct device *lane,
                   struct error *error);
// Points `chunk` at that copy.
void operand_redirect(struct plan *chunk, const struct operand *operand);

// What the plan's offsets count from, once it has been redirected; or NULL.
void *operand_data(const struct operand *operand);

// A stream is a command queue with its kernels and its working memory, for one thread. After a call
// has failed the others do nothing, until stream_check has reported it.
#pragma once

#include "kernels/opencl/card.h"
#include "kernels/opencl/params.h"

// The first four are an accumulator's.
#define KERNEL_LIST(X) \
    X(reduce)          \
    X(rows)            \
    X(columns)         \
    X(few)             \
    X(count)           \
    X(select_slices)   \
    X(top_add)         \
    X(walk_store)      \
    X(transfer)        \
    X(add)             \
    X(rank)            \
    X(rank_store)      \
    X(top_merge)       \
    X(top_store)       \
    X(repair_add) X(repair_finish) X(sort_keys) X(sort_stretches) X(sort_scan) X(sort_starts)

enum kernel {
#define X(name) KERNEL_##name,
    KERNEL_LIST(X)
#undef X
    KERNEL_COUNT,
    ACCUMULATOR_KERNELS = KERNEL_few + 1
};

enum room {
    ROOM_WALK,
    ROOM_LEDGER, // all zeros between launches
    ROOM_WORK,
    ROOM_ORDER, // of a sort
    ROOM_COUNT
};

enum {
    ROOM_USUAL_BYTES = 64 << 20 // a larger one is given up after its step
};

struct stream {
    struct card *card;
    cl_command_queue commands;
    cl_int result;
    struct error build_failure;
    struct ref flags; // of the step that is being queued
    uint32_t ticket;
    struct {
        cl_mem buffer;
        int64_t bytes;
    } rooms[ROOM_COUNT];
    struct chunk_walk walk; // that ROOM_WALK holds, unless it has no outputs
    cl_kernel kernels[DTYPE_END][ACCUMULATOR_COUNT * ACCUMULATOR_KERNELS + KERNEL_COUNT];
};

// `stream` is zeroed, and is closed whether or not this succeeds.
void stream_open(struct stream *stream, struct card *card);
void stream_close(struct stream *stream);

// Takes the result of an OpenCL call, which is made only if all is well so far.
#define STREAM_TRY(stream, call) ((stream)->result == CL_SUCCESS ? (stream)->result = (call) : 0)
// `name` is the device's.
bool stream_check(struct stream *stream, const char *name, struct error *error);

cl_mem stream_allocate(struct stream *stream, int64_t bytes, cl_mem_flags flags);
void stream_clear(struct stream *stream, struct ref first, int64_t bytes);
void stream_move(struct stream *stream, struct ref to, struct ref from, int64_t bytes);
// What it held is lost if it has to grow.
struct ref stream_room(struct stream *stream, enum room room, int64_t bytes);
void stream_trim_rooms(struct stream *stream);

struct call {
    enum kernel kernel;
    enum dtype dtype;             // of one in reduce.cl or tables.cl
    enum accumulator accumulator; // of one in reduce.cl
    const void *params;
    size_t params_size;
    int64_t items;  // at least
    int64_t splits; // the grid's second dimension; 0 is 1
    // Its other arguments, of which the first may be those of a chunk.
    const struct ref *chunk_refs;
    const struct ref *refs;
    size_t ref_count;
};

enum {
    CHUNK_REFS = 6
};

#define CALL_PARAMS(value) .params = &(value), .params_size = sizeof(value)
#define CALL_REFS(...)                         \
    .refs = (const struct ref[]){__VA_ARGS__}, \
    .ref_count = sizeof((const struct ref[]){__VA_ARGS__}) / sizeof(struct ref)

void stream_call(struct stream *stream, const struct call *call);

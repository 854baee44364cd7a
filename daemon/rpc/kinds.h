// The kinds of request, and what their files share. Each function leaves its failure in the job.
//
// protobuf-c's messages have no const members, hence the casts in the replies. Packing writes
// nothing to them.
#pragma once

#include "daemon/schedule/session.h"
#include "proto/axfold.pb-c.h"
#include "proto/packet.h"

enum {
    FIELD_FRAME_BYTES = 3 // a tag, and a length below 16384
};

struct request {
    const Axfold__Request *message;
    struct packet *packet;
};

struct request_kind {
    struct job_class class;
    bool (*read)(struct job *job, const struct request *request); // or NULL
    // Completes the reply, packs it and returns its size; or NULL, if it has nothing to add.
    size_t (*pack)(uint8_t *bytes, Axfold__Reply reply, const struct job *job);
    bool (*outlasts_failure)(const struct job *job); // and is answered all the same; or NULL
};

// X(the protocol's name for it, ours)
#define REQUEST_LIST(X)       \
    X(HELLO, hello)           \
    X(STATUS, status)         \
    X(STOP, stop)             \
    X(CANCEL, cancel)         \
    X(INQUIRE, inquire)       \
    X(WATCH, watch)           \
    X(ALLOCATE, allocate)     \
    X(ATTACH, attach)         \
    X(RELEASE, release)       \
    X(EXPORT_TENSOR, export)  \
    X(PUT, put)               \
    X(LOOKUP, lookup)         \
    X(LIST, list)             \
    X(REMOVE, remove)         \
    X(FILL, fill)             \
    X(COPY, copy)             \
    X(REDUCE, reduce)         \
    X(OPEN_STATE, open_state) \
    X(FEED, feed)             \
    X(FINISH, finish)         \
    X(SAVE, save)             \
    X(MERGE, merge)

#define X(constant, name) extern const struct request_kind name##_request;
REQUEST_LIST(X)
#undef X

// Refuses a message with fields from a newer protocol, which would change what it asks for.
bool fields_check(struct job *job, const ProtobufCMessage *message);

// ---- tensors.c

// Makes the tensor the pipeline's input.
bool input_read(struct job *job, struct packet *packet, const Axfold__Tensor *message);
// The same for the other roles, before any output. A message may be NULL.
bool operands_read(struct job *job, struct packet *packet, const struct spec *spec, uint32_t axes,
                   Axfold__Tensor *const messages[ROLE_COUNT]);
// Adds a tensor as the pipeline's last output. It is writable, and lies apart from all that the job
// reads or writes.
bool output_read(struct view *view, struct job *job, const Axfold__Tensor *message);
// Adds an output of `bytes` that goes back in the reply.
bool output_add_inline(struct job *job, int64_t bytes);
// Makes a tensor in memory that the job's user has allocated the job's buffer, which settles its
// device. `purpose` completes "cannot be".
bool owned_read(struct view *view, struct job *job, const Axfold__Tensor *message,
                const char *purpose);
void view_describe(Axfold__Tensor *message, const struct view *view);

// Chooses the device and the queue of a pipeline that has been planned, and compiles it.
bool pipeline_place(struct job *job);

// ---- spec.c

// Into a spec that has its input. `message` may be NULL, which is refused.
bool spec_read(struct spec *spec, struct job *job, const Axfold__Question *message);

// ---- reduce.c

struct reduce_job {
    struct job job;
    struct spec spec;
    double *edges; // the spec's, or NULL
};

// Gives each operation its result: in its destination, or else in the reply. `operations` may be
// NULL.
bool results_read(struct reduce_job *reduce, Axfold__Operation *const *operations);
size_t results_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job);

// ---- copy.c

struct copy_job {
    struct job job;
    bool has_result; // the reply describes the copy
    struct view destination;
};

// Plans and places a copy of the pipeline's input into the reply.
bool copy_to_reply(struct copy_job *copy);
size_t copy_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job);

// ---- buffers.c

// For a job that allocates its buffer.
void allocation_start(struct job *job, uint64_t bytes, bool exportable);
void allocation_execute(struct job *job);
// A GPU's allocations stay in order with the releases that make room for them.
bool allocation_place(struct job *job, uint64_t bytes);

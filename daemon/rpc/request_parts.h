// What the files that read requests share. Each function leaves its failure in the job.
#pragma once

#include "daemon/server/connection.h"
#include "proto/axfold.pb-c.h"

// What a reduction asks of its input.
struct question {
    struct view input;
    uint32_t axes;
    bool keepdims;
    struct reduction_options options; // whose operations leave out the quantiles
    struct counting counting;
};

// The mask and the second input, broadcast to the shape of the first.
struct companions {
    struct view storage[BESIDE_COUNT];
    const struct view *views[BESIDE_COUNT]; // NULL for one that the request lacks
};

// What the results that go back in the reply take. All zeros is none.
struct reply_room {
    int64_t bytes;
    int64_t padded_bytes; // with each result aligned
};

// Refuses a message with fields from a newer protocol, which would change what it asks for.
bool request_check_fields(struct job *job, const ProtobufCMessage *message);

// Reads the tensor that a job reads, and makes its buffer the job's input.
bool request_read_input(struct view *view, struct job *job, struct packet *packet,
                        const Axfold__Tensor *message);

// Reads the tensors beside `input`, for a job that has its reduction and no outputs yet. Either
// message may be NULL.
bool request_read_companions(struct companions *companions, struct job *job, struct packet *packet,
                             const struct view *input, const Axfold__Tensor *mask,
                             const Axfold__Tensor *other);

// Reads an input that must lie in memory that the job's user has allocated, which settles
// the job's device. `purpose` completes "cannot be".
bool request_read_owned(struct view *view, struct job *job, const Axfold__Tensor *message,
                        const char *purpose);

// Reads a tensor that a job writes, and adds it as the job's last output. It is writable, and lies
// apart from all that the job reads or writes. `input` is NULL if the job has no input tensor.
bool request_read_output(struct view *view, struct job *job, const struct view *input,
                         const Axfold__Tensor *message);

// Adds an output of `bytes` that goes back in the reply.
bool request_add_reply(struct job *job, int64_t bytes);

// Plans and places a copy of a view over the job's input into the reply.
bool request_copy_to_reply(struct job *job, const struct view *source);

// Reads all but the tensors and the device into a question that has its input. `message` may be
// NULL, which is refused.
bool request_read_question(struct question *question, struct job *job,
                           const Axfold__Question *message);
// Gives the job the question's reduction, and an agenda if it needs one.
bool request_adopt_question(struct job *job, const struct question *question);
// Adds the result of one of the question's operations. Without a destination it takes room in the
// reply, and request_add_room follows the last result.
bool request_read_result(struct job *job, struct reply_room *room, const struct question *question,
                         enum op op, const Axfold__Tensor *destination);
bool request_add_room(struct job *job, const struct reply_room *room);

// Chooses the device, once the job is complete otherwise.
bool request_place(struct job *job, const char *device);

bool request_read_put(struct job *job, const Axfold__Put *put);
bool request_read_lookup(struct job *job, const Axfold__Lookup *lookup);
bool request_read_list(struct job *job, const Axfold__List *list);
bool request_read_remove(struct job *job, const Axfold__Remove *remove);

bool request_read_watch(struct job *job, const Axfold__Watch *watch);

bool request_read_open_state(struct job *job, const Axfold__OpenState *open);
bool request_read_feed(struct job *job, struct packet *packet, const Axfold__Feed *feed);
bool request_read_finish(struct job *job, const Axfold__Finish *finish);
bool request_read_save(struct job *job, const Axfold__Save *save);
bool request_read_merge(struct job *job, struct packet *packet, const Axfold__Merge *merge);

bool request_read_fill(struct job *job, const Axfold__Fill *fill);
bool request_read_copy(struct job *job, struct packet *packet, const Axfold__Copy *copy);
bool request_read_reduce(struct job *job, struct packet *packet, const Axfold__Reduce *reduce);

// What the files that read requests share. Each function leaves its failure in the job.
#pragma once

#include "daemon/connection.h"
#include "proto/axfold.pb-c.h"

// Refuses a message with fields from a newer protocol, which would change what it asks for.
bool request_check_fields(struct job *job, const ProtobufCMessage *message);

// Reads the tensor that a job reads, and makes its buffer the job's input.
bool request_read_input(struct view *view, struct job *job, struct packet *packet,
                        const Axfold__Tensor *message);

// Reads a tensor that a job writes, and adds it as the job's last output. It is writable, and lies
// apart from the other outputs and from `input`, which is NULL if the job has no input tensor.
bool request_read_output(struct view *view, struct job *job, const struct view *input,
                         const Axfold__Tensor *message);

// Adds an output of `bytes` that goes back in the reply.
bool request_add_reply(struct job *job, int64_t bytes);

// Chooses the device, once the job has all its buffers.
bool request_place(struct job *job, const char *device);

bool request_read_fill(struct job *job, const Axfold__Fill *fill);
bool request_read_copy(struct job *job, struct packet *packet, const Axfold__Copy *copy);
bool request_read_reduce(struct job *job, struct packet *packet, const Axfold__Reduce *reduce);

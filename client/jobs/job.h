// A job is one command, or one call of Python's, over any number of inputs. It prints nothing and
// raises nothing: its front end is told of each failure, and of what it concerns. So a function
// that takes a job, or anything that holds one, has told of a failure before it returns false.
#pragma once

#include "client/common/permissions.h"
#include "client/formats/input.h"

struct job;
struct sheet;

// Only `fail` and `mention` are needed.
struct front_end {
    // `misfit`: the tensor is sound, but an option such as the axes does not fit it.
    void (*fail)(struct job *job, axf_status status, const char *cause, bool misfit);
    void (*mention)(struct job *job, const char *omission);
    bool (*connect)(struct job *job);
    // Comes before the job turns to another input, or with NULL to none.
    void (*begin)(struct job *job, const char *name);
    // Comes once an input has been read.
    bool (*approve)(struct job *job, const struct input *input);
    // Of the bytes of an input that has many tensors.
    void (*advance)(uint64_t done, uint64_t total);
    // Whether nobody is left to take results.
    bool (*is_deserted)(struct job *job);
};

struct job {
    const struct front_end *front_end;
    axf_client *client;              // NULL until it is needed, so that a typo starts no daemon
    axf_progress_function *progress; // may be NULL
    void *progress_context;

    const char *subject;      // the input or the shard that a failure concerns; may be NULL
    const char *tensor;       // which of its tensors; may be NULL
    bool abandoned;           // the daemon, device or output is lost, so all else would fail
    struct audience audience; // of the files that have been opened
    struct sheet *sheet;      // that it fills, and that keeps what it mentions; or NULL
};

void job_begin(struct job *job, const char *name);
// Says what failures concern from now on.
void job_blame(struct job *job, const char *subject, const char *tensor);
// Tells the user of something that was left out or taken for granted.
void job_mention(struct job *job, const char *text);
// Connects once.
bool job_connect(struct job *job);
bool job_is_over(struct job *job);

// Takes the status of a call on the client.
bool job_check(struct job *job, axf_status status);
// These return false.
bool job_fail(struct job *job, const struct failure *failure);
bool job_fail_misfit(struct job *job, const struct failure *failure);
bool job_no_memory(struct job *job);
// The cause marks options as a failure's format does.
bool job_refuse(struct job *job, const char *cause);

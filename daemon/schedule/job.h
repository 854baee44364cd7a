// A job is a request that has been checked, with references to the buffers that it uses. Its class
// says what it does and when, and each kind of request extends the structure with what it needs.
//
// The loop thread makes and destroys it. From executor_submit until the executor's callback it is
// the executor's, apart from its atomic fields, `stall_logged` and `session_link`.
#pragma once

#include "daemon/memory/buffer.h"
#include "kernels/engine/pipeline.h"

#include <sys/types.h>

struct job;

// Any of the calls may be NULL. Each leaves its failure in the job.
struct job_class {
    const char *action; // what events and the queue call it
    size_t size;        // of its structure, which begins with the job
    enum {
        JOB_AT_ONCE,   // it is done as soon as it has been read
        JOB_ON_LOOP,   // in its turn
        JOB_ON_DEVICE, // in its turn, by an executor
        JOB_PIPELINE,  // the same, in steps
    } venue;
    bool is_work;  // it reads or writes elements, and may follow its session's other work at once
    bool is_free;  // a user at the limit can still see why, and the daemon's own can stop it
    bool has_name; // of a tensor, which may say what the data is, and so stays out of events
    bool may_miss; // "not found" is an answer, and no refusal

    // Gives it a device and a queue once it has been read. It is asked again while it neither does
    // so nor fails, as it does while it waits for the GPUs.
    bool (*place)(struct job *job);
    bool (*is_due)(struct job *job);  // once its turn has come; if not, it is asked again later
    void (*start)(struct job *job);   // on the loop, in its turn
    void (*execute)(struct job *job); // on the executor, before any pipeline
    void (*finish)(struct job *job);  // on the loop, after the executor has succeeded
    void (*destroy)(struct job *job);
};

// What only a job with a pipeline has. It is large, and left uncleared.
struct work {
    int pin_count;
    struct buffer *pins[ROLE_COUNT + SPEC_MAX_OPS]; // for a worker, before it goes to its device
    uv_work_t pinning;
    struct pipeline pipeline; // the job holds a reference for each operand and output but a state
};

struct job {
    const struct job_class *class;
    uint64_t id;
    struct session *session;
    uid_t user;
    uint64_t arrived_ns;
    struct error error;
    struct device_name wanted;
    bool placed;
    struct device *device;
    struct device *queue;  // of that device
    struct buffer *buffer; // that it makes, names or exports; or a state's
    struct work *work;
    bool begun; // by the executor
    atomic_bool cancelled;
    int64_t total_bytes;             // of the input
    _Atomic int64_t done_bytes;      // in steps that have ended
    _Atomic uint64_t waits_since_ns; // for a remote file; or 0
    bool stall_logged;

    // For the reply.
    uint64_t handle;
    int descriptor; // or -1; it is closed with the job

    struct charge request_charge;    // which passes to the reply
    struct charge descriptor_charge; // likewise
    struct charge scratch_charge;

    TAILQ_ENTRY(job) session_link;
    TAILQ_ENTRY(job) executor_link;
    struct job *follower;      // the same session's next job in the scheduler
    struct job *last_follower; // valid in the first of them
};

TAILQ_HEAD(job_list, job);

// Returns NULL when out of memory.
struct job *job_create(const struct job_class *class, struct session *session, uid_t user);
void job_destroy(struct job *job);

static inline bool job_is_work(const struct job *job)
{
    return job->class->is_work && job->device;
}

// Queues its next step, and returns whether another follows.
bool job_step(struct job *job);
// Whether it cannot take a step until its executor is woken.
bool job_waits(const struct job *job);
// Whether it has waited unusually long for one read. For any thread.
bool job_is_stalled(const struct job *job);
// Comes once its last step has ended.
void job_end(struct job *job);

// Whether a discrete device writes host memory that later requests can name. Such writes land
// outside the order of the device's steps.
bool job_writes_host(const struct job *job);
// Lists the buffers that have become worth pinning, and returns whether there are any.
bool job_claim_pins(struct job *job);

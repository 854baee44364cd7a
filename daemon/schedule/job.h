// A job is a request that has been checked, with references to the buffers that it uses. The loop
// thread makes and destroys it. From executor_submit until the executor's callback it is the
// executor's, apart from `cancelled`, `done_bytes` and `connection_link`.
#pragma once

#include "daemon/schedule/agenda.h"

#include <sys/types.h>

enum {
    JOB_MAX_RESULTS = OP_END + QUANTILES_MAX, // no other operation is taken twice
    WORD_BYTES = sizeof(int64_t),
    RESULT_ALIGNMENT = 16,   // within the reply's output, and within a landing
    SCRATCH_ALIGNMENT = 256, // of each part of a job's scratch memory, as of a GPU's allocations
};

enum job_kind {
    // Done as soon as the request is read, like any request that is refused.
    JOB_HELLO,
    JOB_ATTACH,
    JOB_RELEASE,
    JOB_CANCEL,
    JOB_PROGRESS,
    // Done by the loop thread, in their turn.
    JOB_STATUS,
    JOB_STOP,
    JOB_PUT,
    JOB_LOOKUP,
    JOB_LIST,
    JOB_REMOVE,
    JOB_WATCH,
    // Done by a device.
    JOB_ALLOCATE,
    JOB_EXPORT,
    JOB_COPY,
    JOB_REDUCE,
    // A running state's words are a buffer on its device, in the order of the whole result.
    JOB_STATE_OPEN,   // allocates `input` and empties the states in it
    JOB_STATE_ADD,    // merges `input` into the states in its one output
    JOB_STATE_FINISH, // gives results from the states in `input`, and leaves them as they are
    JOB_STATE_SAVE,   // copies words from the states in `input`
    JOB_STATE_MERGE,  // merges the words in `input` into the states in its one output
};

// Bytes that a job writes: of a destination, or of all the results that go back in the reply.
struct output {
    struct buffer *buffer;
    int64_t offset;
    int64_t bytes;
    void *scratch; // where a discrete device gathers what is bound for the host
};

struct result {
    enum op op; // OP_NONE for a copy
    enum dtype dtype;
    int output;
    int64_t offset; // within that output
    int64_t bytes;
};

// How far the executor has come.
struct progress {
    bool begun;
    struct tiling tiling;
    int64_t group; // of the next chunk
    int64_t level;
    void *states;
    int64_t queued_bytes; // of the input
    bool lands;           // the results for the host go to the last step's landing
    char *landing;
    int delivery; // the next output to bring from scratch to the host
    int64_t delivered_bytes;
};

struct job {
    uint64_t id;
    enum job_kind kind;
    struct connection *connection;
    uid_t user;
    struct device *device;
    struct device *lane; // of that device, from order_add on
    uint64_t arrived_ns;
    struct error error;
    atomic_bool cancelled;
    _Atomic int64_t done_bytes; // of `input_bytes`, in steps that have ended

    uint64_t size;        // that an allocation asks for, or that an export maps
    bool exportable;      // of an allocation
    int descriptor;       // of an export, or -1; it is closed with the job
    uint64_t handle;      // for the reply
    struct buffer *input; // or the buffer that is being allocated
    int64_t input_bytes;
    struct agenda *agenda; // NULL for a plain job
    int output_count;
    int result_count;
    struct progress progress;

    // The loop thread's. Both pointers are freed with the job.
    uint64_t subject;               // the id to cancel or report on, or a watch's last event
    struct named_tensor *naming;    // to put or as looked up; otherwise only its key counts
    struct state *state;            // that is being opened, until its handle takes it
    int64_t part_words[PART_COUNT]; // of that state, for the reply

    struct charge request_charge;    // which passes to the reply
    struct charge descriptor_charge; // of an export, likewise
    struct charge scratch_charge;

    int pin_count;

    TAILQ_ENTRY(job) connection_link;
    TAILQ_ENTRY(job) executor_link;
    struct job *follower;      // the same connection's next job in the scheduler
    struct job *last_follower; // valid in the first of them

    // The rest is most of the job, and a small request touches little of it. So job_create leaves
    // it uncleared, but for an empty plan and a reduction of no passes.
    struct plan plan; // for a copy, a transfer into the first output's buffer
    struct reduction reduction;
    struct view result_view; // only its shape counts, to which a histogram adds its bins
    struct output outputs[JOB_MAX_RESULTS];
    struct result results[JOB_MAX_RESULTS];
    // The buffers that a worker pins before the job goes to its device.
    struct buffer *pins[ROLE_COUNT + JOB_MAX_RESULTS];
    uv_work_t pinning;
};

TAILQ_HEAD(job_list, job);

// Returns NULL when out of memory.
struct job *job_create(struct connection *connection, uid_t user);
void job_destroy(struct job *job);

// Plans a batch of a running state. It begins at `origin` in a tensor of shape `whole`, whose axis
// 0 counts only if it is kept. The job has its reduction by then. Either of `beside` may be NULL.
void job_plan_batch(struct job *job, const struct view *batch,
                    const struct view *const beside[BESIDE_COUNT], const int64_t *origin,
                    const int64_t *whole, uint32_t reduced_axes);
// Plans the opening or the finish of a running state: a reduction of no elements.
void job_plan_states(struct job *job, enum dtype dtype, int64_t outputs);

// Takes over the caller's reference to `buffer`. Returns the output's index.
int job_add_output(struct job *job, struct buffer *buffer, int64_t offset, int64_t bytes);

static inline int64_t plan_bytes(const struct plan *plan)
{
    return plan_outputs(plan) * plan_length(plan) * dtype_size(plan->dtype);
}

// Whether the job's plan is a transfer.
static inline bool job_copies(const struct job *job)
{
    return job->kind == JOB_COPY || job->kind == JOB_STATE_SAVE;
}

static inline bool job_adds_to_states(const struct job *job)
{
    return job->kind == JOB_STATE_ADD || job->kind == JOB_STATE_MERGE;
}

// Whether the job works through chunks of memory that exists already.
static inline bool job_has_chunks(const struct job *job)
{
    return job_copies(job) || job_adds_to_states(job) || job->kind == JOB_REDUCE ||
           job->kind == JOB_STATE_FINISH;
}

// The buffer of the mask or of the second input, or NULL.
static inline struct buffer *job_beside(const struct job *job, int which)
{
    return job->agenda ? job->agenda->operands[which].buffer : NULL;
}

// The input as a reduction is to read it now.
struct memory job_input_memory(const struct job *job);

// The buffer of the running state that the job works on, or NULL.
struct buffer *job_states(const struct job *job);

// Whether a discrete device writes host memory that later requests can name. Such writes land
// outside the order of the device's steps.
bool job_writes_host(const struct job *job);

// Narrows a device's limits, so that no view makes one chunk slow.
struct tiling_limits job_limit_chunks(const struct job *job, struct tiling_limits limits);
// Cuts the plan of a reduction that has no agenda into its device's chunks.
void job_cut_reduction(struct tiling *tiling, const struct job *job);
// The partial states that a job keeps between the chunks of such a tiling.
int64_t job_states_bytes(const struct job *job, const struct tiling *tiling);
// The device memory that the job will take for itself.
int64_t job_scratch_bytes(const struct job *job);

// Fills `pins`, and returns whether there are any.
bool job_claim_pins(struct job *job);

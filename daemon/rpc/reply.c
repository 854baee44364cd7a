#include "daemon/rpc/reply.h"

#include "daemon/rpc/reply_parts.h"

#include <string.h>

enum {
    PAGE_MAX_ENTRIES = 256 // a packet's worth of short ones takes the loop too long
};

static size_t welcome_pack(uint8_t *bytes, Axfold__Reply reply, const struct connection *connection)
{
    Axfold__Welcome welcome = AXFOLD__WELCOME__INIT;
    welcome.version = connection->version;
    welcome.release = AXFOLD_RELEASE;
    reply.welcome = &welcome;
    return axfold__reply__pack(&reply, bytes);
}

static size_t progress_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    Axfold__Progress progress = AXFOLD__PROGRESS__INIT;
    progress.done_bytes = (uint64_t)job->done_bytes;
    progress.total_bytes = (uint64_t)job->input_bytes;
    reply.progress = &progress;
    return axfold__reply__pack(&reply, bytes);
}

static void view_describe(Axfold__Tensor *message, const struct view *view)
{
    axfold__tensor__init(message);
    message->dtype = view->dtype;
    message->n_shape = message->n_strides = (size_t)view->rank;
    message->shape = (int64_t *)view->shape;
    message->strides = (int64_t *)view->strides;
    message->offset = view->offset;
    message->big_endian = view->swapped;
}

static size_t mapping_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    Axfold__Tensor tensor;
    view_describe(&tensor, &job->result_view);
    Axfold__Mapping mapping = AXFOLD__MAPPING__INIT;
    mapping.bytes = job->size;
    mapping.tensor = &tensor;
    mapping.uuid =
        (ProtobufCBinaryData){.len = sizeof job->device->uuid, .data = job->device->uuid};
    reply.mapping = &mapping;
    return axfold__reply__pack(&reply, bytes);
}

struct entry_messages {
    Axfold__Entry entry;
    Axfold__Tensor tensor;
};

static Axfold__Entry *entry_describe(struct entry_messages *messages,
                                     const struct named_tensor *named, const struct job *job)
{
    const struct buffer *buffer = named->grant.buffer;
    Axfold__Entry *entry = &messages->entry;
    view_describe(&messages->tensor, &named->view);
    axfold__entry__init(entry);
    entry->name = (char *)named->key.text;
    entry->user = named->key.user;
    entry->tensor = &messages->tensor;
    entry->device = buffer->device->name;
    entry->bytes = (uint64_t)named->grant.bytes;
    entry->shared = named->shared;
    entry->writable = named->key.user == job->user;
    entry->exportable = entry->writable && buffer->exportable;
    entry->age_ms = uv_now(&job->connection->server->loop) - named->put_ms;
    // 0 would mean never, even for one whose timer is about to fire.
    if (named->ttl_ms > 0)
        entry->ttl_ms = named->ttl_ms > entry->age_ms ? named->ttl_ms - entry->age_ms : 1;
    return entry;
}

static size_t lookup_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    struct entry_messages messages;
    Axfold__Entry *entry = entry_describe(&messages, job->naming, job);
    reply.n_entries = 1;
    reply.entries = &entry;
    return axfold__reply__pack(&reply, bytes);
}

static size_t page_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    const struct names *names = &job->connection->server->names;
    struct entry_messages messages[PAGE_MAX_ENTRIES];
    Axfold__Entry *pointers[PAGE_MAX_ENTRIES];
    const struct named_tensor *named = names_next(names, &job->naming->key, job->user);
    for (size_t size = 0; named && reply.n_entries < PAGE_MAX_ENTRIES;
         named = names_next(names, &named->key, job->user)) {
        Axfold__Entry *entry = entry_describe(&messages[reply.n_entries], named, job);
        size += FIELD_FRAME_BYTES + axfold__entry__get_packed_size(entry);
        if (size > PACKET_MAX_INLINE_BYTES)
            break;
        pointers[reply.n_entries++] = entry;
    }
    reply.entries = pointers;
    reply.more = named != NULL;
    return axfold__reply__pack(&reply, bytes);
}

static size_t results_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    Axfold__Result messages[JOB_MAX_RESULTS];
    Axfold__Result *pointers[JOB_MAX_RESULTS];
    int64_t histogram_shape[VIEW_MAX_RANK];
    for (int i = 0; i < job->result_count; i++) {
        const struct result *result = &job->results[i];
        const struct buffer *buffer = job->outputs[result->output].buffer;
        Axfold__Result *message = pointers[i] = &messages[i];
        axfold__result__init(message);
        message->dtype = result->dtype;
        message->n_shape = (size_t)job->result_view.rank;
        message->shape = (int64_t *)job->result_view.shape;
        if (result->op == OP_HISTOGRAM) {
            message->shape =
                memcpy(histogram_shape, message->shape, message->n_shape * sizeof *message->shape);
            histogram_shape[message->n_shape++] = job->agenda->counting.histogram.bins;
        }
        if (buffer->kind == BUFFER_INLINE)
            message->data = (ProtobufCBinaryData){.len = (size_t)result->bytes,
                                                  .data = (uint8_t *)buffer->data + result->offset};
    }
    reply.n_results = (size_t)job->result_count;
    reply.results = pointers;
    return axfold__reply__pack(&reply, bytes);
}

// A watch that the daemon's end cuts short is still told why.
static bool watch_has_last_events(const struct job *job)
{
    return job->kind == JOB_WATCH && connection_is_ending(job->connection) &&
           job->subject < events_newest(&job->connection->server->events, job->user);
}

size_t reply_pack(uint8_t *bytes, const struct job *job)
{
    Axfold__Reply reply = AXFOLD__REPLY__INIT;
    reply.id = job->id;
    if (job->device)
        reply.device = job->device->name;
    if (job->error.status != STATUS_OK && !watch_has_last_events(job)) {
        reply.status = job->error.status;
        reply.message = (char *)job->error.message;
        return axfold__reply__pack(&reply, bytes);
    }

    reply.handle = job->handle;
    switch (job->kind) {
    case JOB_HELLO:
        return welcome_pack(bytes, reply, job->connection);
    case JOB_STATUS:
        return reply_pack_report(bytes, reply, job);
    case JOB_WATCH:
        return reply_pack_events(bytes, reply, job);
    case JOB_PROGRESS:
        return progress_pack(bytes, reply, job);
    case JOB_EXPORT:
        return mapping_pack(bytes, reply, job);
    case JOB_LOOKUP:
        return lookup_pack(bytes, reply, job);
    case JOB_LIST:
        return page_pack(bytes, reply, job);
    case JOB_STATE_OPEN:
        reply.n_part_words = PART_COUNT;
        reply.part_words = (int64_t *)job->part_words;
        return axfold__reply__pack(&reply, bytes);
    default:
        return results_pack(bytes, reply, job);
    }
}

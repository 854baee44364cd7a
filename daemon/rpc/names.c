// Put, Lookup, List and Remove. They are only checked here, and take effect in their turn.
#include "daemon/rpc/kinds.h"

#include <string.h>

enum {
    PAGE_MAX_ENTRIES = 256 // a packet's worth of short ones takes the loop too long
};

struct name_job {
    struct job job;
    struct named_tensor tensor; // to put or as looked up; otherwise only its key counts
};

static struct named_tensor *tensor_of(const struct job *job)
{
    return &((struct name_job *)job)->tensor;
}

static struct names *names_of(const struct job *job)
{
    return &job->session->service->names;
}

static bool name_read(struct job *job, uid_t user, const char *name)
{
    if (!name_check(name, &job->error))
        return false;
    tensor_of(job)->key.user = user;
    memcpy(tensor_of(job)->key.text, name, strlen(name) + 1);
    return true;
}

static bool key_read(struct job *job, const Axfold__Key *key)
{
    if (!key)
        return error_set(&job->error, STATUS_INVALID, "the request has no name");
    return fields_check(job, &key->base) &&
           name_read(job, key->owner_case == AXFOLD__KEY__OWNER_USER ? key->user : job->user,
                     key->name);
}

static bool put_read(struct job *job, const struct request *request)
{
    const Axfold__Put *put = request->message->put;
    struct named_tensor *tensor = tensor_of(job);
    if (!name_read(job, job->user, put->name) ||
        !owned_read(&tensor->view, job, put->tensor, "named"))
        return false;
    // Others may lay any view over the span, so it must hold nothing else.
    if (put->shared && !view_is_dense(&tensor->view))
        return error_set(&job->error, STATUS_INVALID,
                         "a tensor with gaps between its elements cannot be shared: share a copy");

    struct byte_range span = view_span(&tensor->view);
    tensor->grant =
        (struct grant){.buffer = job->buffer, .begin = span.begin, .bytes = span.end - span.begin};
    tensor->view.offset -= span.begin;
    tensor->shared = put->shared;
    tensor->ttl_ms = put->ttl_ms;
    return true;
}

static void put_start(struct job *job)
{
    names_put(names_of(job), tensor_of(job), &job->error);
}

static bool remove_read(struct job *job, const struct request *request)
{
    return name_read(job, job->user, request->message->remove->name);
}

static void remove_start(struct job *job)
{
    names_remove(names_of(job), &tensor_of(job)->key, &job->error);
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
    entry->device = buffer->storage.device->name;
    entry->bytes = (uint64_t)named->grant.bytes;
    entry->shared = named->shared;
    entry->writable = named->key.user == job->user;
    entry->exportable = entry->writable && buffer->allocation == ALLOCATION_EXPORTABLE;
    entry->age_ms = uv_now(names_of(job)->loop) - named->put_ms;
    // 0 would mean never, even for one whose timer is about to fire.
    if (named->ttl_ms > 0)
        entry->ttl_ms = named->ttl_ms > entry->age_ms ? named->ttl_ms - entry->age_ms : 1;
    return entry;
}

static bool lookup_read(struct job *job, const struct request *request)
{
    return key_read(job, request->message->lookup->key);
}

static void lookup_start(struct job *job)
{
    struct named_tensor *own = tensor_of(job);
    const struct named_tensor *found;
    if (!names_find(&found, names_of(job), &own->key, job->user, &job->error))
        return;
    *own = *found;
    own->grant.foreign = found->key.user != job->user;
    job->device = found->grant.buffer->storage.device;
    session_grant(job, &own->grant);
}

static size_t lookup_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    struct entry_messages messages;
    Axfold__Entry *entry = entry_describe(&messages, tensor_of(job), job);
    reply.n_entries = 1;
    reply.entries = &entry;
    return axfold__reply__pack(&reply, bytes);
}

// The key of all zeros comes before every name.
static bool list_read(struct job *job, const struct request *request)
{
    return !request->message->list->after || key_read(job, request->message->list->after);
}

static size_t list_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    const struct names *names = names_of(job);
    struct entry_messages messages[PAGE_MAX_ENTRIES];
    Axfold__Entry *pointers[PAGE_MAX_ENTRIES];
    const struct named_tensor *named = names_next(names, &tensor_of(job)->key, job->user);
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

#define NAME_CLASS \
    .action = "name", .size = sizeof(struct name_job), .venue = JOB_ON_LOOP, .has_name = true

const struct request_kind put_request = {.class = {NAME_CLASS, .start = put_start},
                                         .read = put_read};
const struct request_kind remove_request = {.class = {NAME_CLASS, .start = remove_start},
                                            .read = remove_read};
const struct request_kind lookup_request = {
    .class = {NAME_CLASS, .may_miss = true, .start = lookup_start},
    .read = lookup_read,
    .pack = lookup_pack};
const struct request_kind list_request = {
    .class = {NAME_CLASS}, .read = list_read, .pack = list_pack};

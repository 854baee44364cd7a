// Put, Lookup, List and Remove. They are only checked here, and take effect in their turn.
#include "daemon/rpc/request_parts.h"

#include <stdlib.h>
#include <string.h>

static bool naming_begin(struct job *job, enum job_kind kind, const ProtobufCMessage *message)
{
    job->kind = kind;
    if (!request_check_fields(job, message))
        return false;
    job->naming = calloc(1, sizeof *job->naming);
    return job->naming || host_memory_refuse(&job->error);
}

static bool name_read(struct job *job, uid_t user, const char *name)
{
    if (!name_check(name, &job->error))
        return false;
    job->naming->key.user = user;
    memcpy(job->naming->key.text, name, strlen(name) + 1);
    return true;
}

static bool key_read(struct job *job, const Axfold__Key *key)
{
    if (!key)
        return error_set(&job->error, STATUS_INVALID, "the request has no name");
    return request_check_fields(job, &key->base) &&
           name_read(job, key->owner_case == AXFOLD__KEY__OWNER_USER ? key->user : job->user,
                     key->name);
}

bool request_read_put(struct job *job, const Axfold__Put *put)
{
    if (!naming_begin(job, JOB_PUT, &put->base) || !name_read(job, job->user, put->name))
        return false;
    struct named_tensor *tensor = job->naming;
    if (!request_read_owned(&tensor->view, job, put->tensor, "named"))
        return false;
    // Others may lay any view over the span, so it must hold nothing else.
    if (put->shared && !view_is_dense(&tensor->view))
        return error_set(&job->error, STATUS_INVALID,
                         "a tensor with gaps between its elements cannot be shared: share a copy");

    int64_t begin;
    int64_t end;
    view_span(&begin, &end, &tensor->view);
    tensor->grant = (struct grant){.buffer = job->input, .begin = begin, .bytes = end - begin};
    tensor->view.offset -= begin;
    tensor->shared = put->shared;
    tensor->ttl_ms = put->ttl_ms;
    return true;
}

bool request_read_lookup(struct job *job, const Axfold__Lookup *lookup)
{
    return naming_begin(job, JOB_LOOKUP, &lookup->base) && key_read(job, lookup->key);
}

// The key of all zeros comes before every name.
bool request_read_list(struct job *job, const Axfold__List *list)
{
    return naming_begin(job, JOB_LIST, &list->base) && (!list->after || key_read(job, list->after));
}

bool request_read_remove(struct job *job, const Axfold__Remove *remove)
{
    return naming_begin(job, JOB_REMOVE, &remove->base) && name_read(job, job->user, remove->name);
}

// Named tensors.
#include "client/lib/snapshot.h"
#include "client/lib/tensor.h"
#include "client/lib/user.h"
#include "proto/name.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Reads "NAME" or "USER/NAME". The key points into the text.
static bool key_parse(Axfold__Key *key, const char *text, struct error *error)
{
    axfold__key__init(key);
    if (!text)
        return error_set(error, STATUS_INVALID, "the name is NULL");
    const char *slash = strchr(text, '/');
    key->name = (char *)(slash ? slash + 1 : text);
    if (slash)
        key->owner_case = AXFOLD__KEY__OWNER_USER;
    return name_check(key->name, error) &&
           (!slash || user_find(&key->user, text, (size_t)(slash - text), error));
}

axf_status axf_tensor_from_name(axf_tensor **tensor, axf_client *client, const char *name,
                                axf_request **request)
{
    Axfold__Key key;
    if (!call_begin_making((void *)tensor, client, request) ||
        !key_parse(&key, name, &client->error))
        return call_end(client, false);
    axf_tensor *made = calloc(1, sizeof *made);
    if (!made)
        return CALL_REFUSE(client, STATUS_NO_MEMORY, "out of memory");
    made->buffer = buffer_create(client, BUFFER_DEVICE, 0, 0);
    if (!made->buffer) {
        free(made);
        return call_end(client, false);
    }
    made->buffer->unknown_view = &made->view;

    Axfold__Lookup lookup = AXFOLD__LOOKUP__INIT;
    lookup.key = &key;
    Axfold__Request message = REQUEST_OF(LOOKUP, lookup, &lookup);
    // The second reference outlasts a failure, after which a late reply must not find the view.
    if (buffer_announce(buffer_reference(made->buffer), &message, -1, request))
        *tensor = made;
    else
        made->buffer->unknown_view = NULL;
    buffer_unreference(made->buffer);
    if (!*tensor)
        free(made);
    return call_end(client, *tensor != NULL);
}

axf_status axf_name_set(axf_tensor *tensor, const char *name, const axf_name_options *options,
                        axf_request **request)
{
    axf_client *client = tensor_client(tensor);
    axf_name_options chosen;
    Axfold__Tensor source;
    if (!call_begin(client, request) ||
        !options_read(&chosen, sizeof chosen, options, &client->error) ||
        !flags_check(chosen.flags, AXF_NAME_SHARE, "the name", &client->error) ||
        !name_check(name ? name : "", &client->error) ||
        !tensor_encode_resident(&source, tensor, "named"))
        return call_end(client, false);
    if (chosen.ttl_ms < 0)
        return CALL_REFUSE(client, STATUS_INVALID, "the time to live is negative");

    Axfold__Put put = AXFOLD__PUT__INIT;
    put.name = (char *)name;
    put.tensor = &source;
    put.ttl_ms = (uint64_t)chosen.ttl_ms;
    put.shared = (chosen.flags & AXF_NAME_SHARE) != 0;
    Axfold__Request message = REQUEST_OF(PUT, put, &put);
    return call_end(client, request_submit(client, &message, -1, &(struct completion){0}, request));
}

axf_status axf_name_remove(axf_client *client, const char *name, axf_request **request)
{
    Axfold__Key key;
    if (!call_begin(client, request) || !key_parse(&key, name, &client->error))
        return call_end(client, false);
    if (key.owner_case == AXFOLD__KEY__OWNER_USER && key.user != geteuid())
        return CALL_REFUSE(client, STATUS_PERMISSION, "only its owner may remove a name");
    Axfold__Remove remove = AXFOLD__REMOVE__INIT;
    remove.name = key.name;
    Axfold__Request message = REQUEST_OF(REMOVE, remove, &remove);
    return call_end(client, request_submit(client, &message, -1, &(struct completion){0}, request));
}

struct listing {
    axf_name_list list; // first, since it is what the caller gets
    const axf_name_info **names;
    size_t count;
    size_t capacity;

    // The last entry so far, after which the next page starts.
    Axfold__List page;
    Axfold__Key last;
};

static bool listing_append(struct listing *listing, struct snapshot *snapshot,
                           const Axfold__Entry *entry, struct error *error)
{
    const char *user = snapshot_login(snapshot, entry->user);
    axf_name_info *info = snapshot_take(snapshot, 1, sizeof *info);
    char *path = snapshot_take(snapshot, strlen(user) + strlen(entry->name) + 2, 1);
    if (!info || !path)
        return snapshot_check(snapshot, error);
    char *name = stpcpy(stpcpy(path, user), "/");
    stpcpy(name, entry->name);
    listing->last.name = name;
    listing->last.user = entry->user;
    *info = (axf_name_info){.name = entry->writable ? name : path,
                            .user = user,
                            .device = snapshot_text(snapshot, entry->device),
                            .size = entry->bytes,
                            .age_ms = (int64_t)entry->age_ms,
                            .ttl_ms = (int64_t)entry->ttl_ms,
                            .flags = entry->shared ? AXF_NAME_SHARE : 0};
    // One tensor of a newer dtype must not cost the whole list.
    struct error fault = {0};
    if (view_decode(&info->view, entry->tensor, &fault))
        listing->names[listing->count++] = info;
    else if (fault.status != STATUS_UNSUPPORTED)
        return error_set(error, fault.status, "%s", fault.message);
    return true;
}

static bool listing_apply(const struct completion *completion, const Axfold__Reply *reply,
                          struct error *error)
{
    struct snapshot *snapshot = completion->target;
    struct listing *listing = (struct listing *)snapshot->handed;
    if (reply->more && reply->n_entries == 0)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent an empty page of names");
    if (listing->count + reply->n_entries > listing->capacity) {
        listing->capacity = 2 * listing->count + reply->n_entries;
        const axf_name_info **names =
            (const axf_name_info **)snapshot_take(snapshot, listing->capacity, sizeof(void *));
        if (!names)
            return snapshot_check(snapshot, error);
        for (size_t i = 0; i < listing->count; i++)
            names[i] = listing->names[i];
        listing->names = names;
    }
    for (size_t i = 0; i < reply->n_entries; i++)
        if (!listing_append(listing, snapshot, reply->entries[i], error))
            return false;
    if (!snapshot_check(snapshot, error))
        return false;
    if (!reply->more)
        listing->list = (axf_name_list){listing->count, listing->names};
    return true;
}

static void listing_turn_page(const struct completion *completion, Axfold__Request *message)
{
    struct snapshot *snapshot = completion->target;
    struct listing *listing = (struct listing *)snapshot->handed;
    listing->last.owner_case = AXFOLD__KEY__OWNER_USER;
    listing->page.after = &listing->last;
    message->kind_case = AXFOLD__REQUEST__KIND_LIST;
    message->list = &listing->page;
}

axf_status axf_name_list_get(axf_name_list **list, axf_client *client, axf_request **request)
{
    struct listing empty = {.page = AXFOLD__LIST__INIT, .last = AXFOLD__KEY__INIT};
    Axfold__Request message = REQUEST_OF(LIST, list, &empty.page);
    return call_end(client,
                    call_begin_making((void *)list, client, request) &&
                        snapshot_submit((void *)list, &empty, sizeof empty, client, &message,
                                        (struct completion){.apply = listing_apply,
                                                            .turn_page = listing_turn_page},
                                        request));
}

void axf_name_list_release(axf_name_list *list)
{
    snapshot_release(list);
}

// Named tensors.
#include "client/lib/request.h"
#include "client/lib/tensor.h"
#include "client/lib/user.h"
#include "proto/name.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Reads "NAME" or "USER/NAME". The key points into the text.
static bool key_parse(Axfold__Key *key, const char *text, struct error *error)
{
    axfold__key__init(key);
    if (!text)
        return error_set(error, STATUS_INVALID_ARGUMENT, "the name is NULL");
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
    if (!tensor_call_begin(tensor, client, request) || !key_parse(&key, name, &client->error))
        return call_end(client, false);
    axf_tensor *made = calloc(1, sizeof *made);
    if (!made)
        return call_end(client, error_set(&client->error, STATUS_NO_MEMORY, "out of memory"));
    made->buffer = buffer_create(client, BUFFER_DEVICE, 0, 0);
    if (!made->buffer) {
        free(made);
        return call_end(client, false);
    }
    made->buffer->unknown_view = &made->view;

    Axfold__Lookup lookup = AXFOLD__LOOKUP__INIT;
    lookup.key = &key;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_LOOKUP;
    message.lookup = &lookup;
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
        !name_check(name ? name : "", &client->error) ||
        !tensor_encode_resident(&source, tensor, "named"))
        return call_end(client, false);
    if (chosen.flags & ~(uint64_t)AXF_NAME_SHARE)
        return call_end(
            client, error_set(&client->error, STATUS_UNSUPPORTED, "a flag of the name is unknown"));
    if (chosen.ttl_ms < 0)
        return call_end(client, error_set(&client->error, STATUS_INVALID_ARGUMENT,
                                          "the time to live is negative"));

    Axfold__Put put = AXFOLD__PUT__INIT;
    put.name = (char *)name;
    put.tensor = &source;
    put.ttl_ms = (uint64_t)chosen.ttl_ms;
    put.shared = (chosen.flags & AXF_NAME_SHARE) != 0;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_PUT;
    message.put = &put;
    return call_end(client, request_submit(client, &message, -1, &(struct completion){0}, request));
}

axf_status axf_name_remove(axf_client *client, const char *name, axf_request **request)
{
    Axfold__Key key;
    if (!call_begin(client, request) || !key_parse(&key, name, &client->error))
        return call_end(client, false);
    if (key.owner_case == AXFOLD__KEY__OWNER_USER && key.user != geteuid())
        return call_end(client, error_set(&client->error, STATUS_PERMISSION,
                                          "only its owner may remove a name"));
    Axfold__Remove remove = AXFOLD__REMOVE__INIT;
    remove.name = key.name;
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    message.kind_case = AXFOLD__REQUEST__KIND_REMOVE;
    message.remove = &remove;
    return call_end(client, request_submit(client, &message, -1, &(struct completion){0}, request));
}

struct listing {
    axf_name_list list;   // first, so that the caller's pointer leads back here
    axf_request *request; // while it is pending
    axf_name_info **names;
    size_t count;

    // The last entry so far, after which the next page starts.
    Axfold__List page;
    Axfold__Key last;
    char login[LOGIN_BYTES];
};

// Each info is one allocation, with its strings after it.
static bool listing_append(struct listing *listing, const Axfold__Entry *entry, struct error *error)
{
    if (listing->count == 0 || entry->user != listing->last.user)
        login_find(listing->login, entry->user);
    axf_view view;
    if (!view_decode(&view, entry->tensor, error))
        return false;
    size_t login_size = strlen(listing->login) + 1;
    axf_name_info *info =
        malloc(sizeof *info + 2 * login_size + strlen(entry->name) + strlen(entry->device) + 2);
    if (!info)
        return error_set(error, STATUS_NO_MEMORY, "out of memory");

    char *user = (char *)(info + 1);
    char *path = stpcpy(user, listing->login) + 1;
    char *name = stpcpy(stpcpy(path, listing->login), "/");
    char *device = stpcpy(name, entry->name) + 1;
    stpcpy(device, entry->device);
    *info = (axf_name_info){.name = entry->writable ? name : path,
                            .user = user,
                            .device = device,
                            .view = view,
                            .size = entry->bytes,
                            .age_ms = (int64_t)entry->age_ms,
                            .ttl_ms = (int64_t)entry->ttl_ms,
                            .flags = entry->shared ? AXF_NAME_SHARE : 0};
    listing->names[listing->count++] = info;
    listing->last.name = name;
    listing->last.owner_case = AXFOLD__KEY__OWNER_USER;
    listing->last.user = entry->user;
    return true;
}

static bool listing_apply(const struct completion *completion, const Axfold__Reply *reply,
                          struct error *error)
{
    struct listing *listing = completion->target;
    if (reply->more && reply->n_entries == 0)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent an empty page of names");
    axf_name_info **names = (axf_name_info **)reallocarray(
        (void *)listing->names, listing->count + reply->n_entries + 1, sizeof(axf_name_info *));
    if (!names)
        return error_set(error, STATUS_NO_MEMORY, "out of memory");
    listing->names = names;
    for (size_t i = 0; i < reply->n_entries; i++)
        if (!listing_append(listing, reply->entries[i], error))
            return false;
    if (!reply->more)
        listing->list = (axf_name_list){listing->count, (const axf_name_info *const *)names};
    return true;
}

static void listing_turn_page(const struct completion *completion, Axfold__Request *message)
{
    struct listing *listing = completion->target;
    listing->page.after = listing->count > 0 ? &listing->last : NULL;
    message->kind_case = AXFOLD__REQUEST__KIND_LIST;
    message->list = &listing->page;
}

axf_status axf_name_list_get(axf_name_list **list, axf_client *client, axf_request **request)
{
    if (list)
        *list = NULL;
    if (!call_begin(client, request))
        return call_end(client, false);
    if (!list)
        return call_end(client,
                        error_set(&client->error, STATUS_INVALID_ARGUMENT, "the result is NULL"));
    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing)
        return call_end(client, error_set(&client->error, STATUS_NO_MEMORY, "out of memory"));
    axfold__list__init(&listing->page);
    axfold__key__init(&listing->last);

    struct completion completion = {.apply = listing_apply,
                                    .turn_page = listing_turn_page,
                                    .target = listing,
                                    .link = &listing->request};
    Axfold__Request message = AXFOLD__REQUEST__INIT;
    listing_turn_page(&completion, &message);
    bool submitted = request_submit(client, &message, -1, &completion, request);
    if (submitted)
        *list = &listing->list;
    else
        axf_name_list_release(&listing->list);
    return call_end(client, submitted);
}

void axf_name_list_release(axf_name_list *list)
{
    struct listing *listing = (struct listing *)list;
    if (!listing)
        return;
    if (listing->request)
        request_drop_target(listing->request);
    for (size_t i = 0; i < listing->count; i++)
        free(listing->names[i]);
    free((void *)listing->names);
    free(listing);
}

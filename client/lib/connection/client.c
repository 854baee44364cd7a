#include "client/lib/connection/client.h"

#include "client/lib/connection/buffer.h"
#include "client/lib/connection/progress.h"
#include "client/lib/connection/request.h"
#include "proto/spin.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    NANOSECONDS_PER_MS = 1000 * 1000
};

// Spares every call a getpid.
static char *fork_canary_create(void)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return NULL;
    if (madvise(page, 1, MADV_WIPEONFORK) != 0) {
        munmap(page, 1);
        return NULL;
    }
    *page = 1;
    return page;
}

axf_client *client_create(void)
{
    axf_client *client = malloc(sizeof *client);
    if (!client)
        return NULL;
    memset(client, 0, offsetof(axf_client, arena));
    client->references = 1;
    client->socket = client->received_descriptor = -1;
    client->pid = getpid();
    client->fork_canary = fork_canary_create();
    error_format(&client->ended, STATUS_DISCONNECTED, "the client never connected");
    return client;
}

void client_unreference(axf_client *client)
{
    if (--client->references > 0)
        return;
    if (client->fork_canary)
        munmap(client->fork_canary, 1);
    free(client->named_socket);
    free(client->program);
    free(client);
}

bool client_is_forked(const axf_client *client)
{
    return client->fork_canary ? *client->fork_canary == 0 : getpid() != client->pid;
}

void axf_disconnect(axf_client *client)
{
    if (!client)
        return;
    struct error cause;
    error_format(&cause, STATUS_DISCONNECTED, "the client was disconnected");
    connection_end(client, &cause);
    client->deferred = false;
    staging_clear(client);
    call_end_release(client);
}

const char *axf_message(const axf_client *client)
{
    return client ? client->error.message : "there is no client: out of memory, or NULL was given";
}

int axf_descriptor(const axf_client *client)
{
    return client && !client_is_forked(client) ? client->socket : -1;
}

static void call_reset(axf_client *client, bool reports)
{
    struct call *call = &client->call;
    call->number++;
    call->deadline = client->nesting > 0      ? client->outer_deadline
                     : client->timeout_ms > 0 ? deadline_after(client->timeout_ms)
                                              : NEVER;
    call->report_at = reports && client->progress ? deadline_after(REPORT_INTERVAL_MS) : NEVER;
    call->progress = (axf_progress){0};
    call->counts_progress = call->inquired = call->has_pieces = false;
    call->awaited = 0;
    call->extra_inputs = 0;
    call->piece_failure.status = STATUS_OK;
}

bool call_begin(axf_client *client, axf_request **request)
{
    if (request)
        *request = NULL;
    if (!client)
        return false;
    if (client_is_forked(client))
        return error_set(&client->error, (enum status)AXF_ERROR_FORKED,
                         "the client belongs to the parent process; connect again after fork");
    call_reset(client, true);
    cancels_flush(client);
    return true;
}

bool call_begin_making(void *result, axf_client *client, axf_request **request)
{
    if (result)
        memset(result, 0, sizeof(void *));
    return call_begin(client, request) &&
           (result || error_set(&client->error, STATUS_INVALID, "the result is NULL"));
}

void call_suspend(axf_client *client)
{
    if (client->nesting++ == 0)
        client->outer_deadline = client->call.deadline;
}

bool call_resume(axf_client *client, bool succeeded)
{
    succeeded = succeeded && call_begin(client, NULL);
    client->nesting--;
    return succeeded;
}

bool call_check_pieces(axf_client *client)
{
    if (client->call.piece_failure.status == STATUS_OK)
        return true;
    client->error = client->call.piece_failure;
    return false;
}

axf_status call_end(axf_client *client, bool succeeded)
{
    if (!client)
        return AXF_ERROR_INVALID;
    client->call.report_at = NEVER;
    if (!succeeded && !client_is_forked(client))
        call_cancel(client, client->call.number);
    buffer_flush_released(client);
    return succeeded ? AXF_OK : (axf_status)client->error.status;
}

void call_end_release(axf_client *client)
{
    call_reset(client, false);
    buffer_flush_released(client);
    client_unreference(client);
}

bool options_read(void *options, size_t size, const void *given, struct error *error)
{
    memset(options, 0, size);
    if (!given)
        return true;
    size_t given_size = *(const size_t *)given;
    // No structure is as small as a pointer, whose sizeof would quietly drop every option.
    if (given_size <= sizeof given || given_size > 4096 || given_size % sizeof given_size != 0)
        return error_set(error, STATUS_INVALID,
                         "the options' size is %zu; set it to the structure's sizeof", given_size);
    for (size_t i = size; i < given_size; i++)
        if (((const unsigned char *)given)[i] != 0)
            return error_set(error, STATUS_UNSUPPORTED,
                             "an option is set that libaxfold %s does not have", axf_version());
    memcpy(options, given, given_size < size ? given_size : size);
    return true;
}

bool flags_check(uint64_t flags, uint64_t known, const char *subject, struct error *error)
{
    return (flags & ~known) == 0 ||
           error_set(error, STATUS_UNSUPPORTED,
                     "%s has a flag that libaxfold %s does not know: %#" PRIx64, subject,
                     axf_version(), flags & ~known);
}

int64_t deadline_after(int64_t timeout_ms)
{
    if (timeout_ms < 0 || timeout_ms > NEVER / 2 / NANOSECONDS_PER_MS)
        return NEVER;
    return monotonic_ns() + timeout_ms * NANOSECONDS_PER_MS;
}

int deadline_remaining_ms(int64_t deadline)
{
    if (deadline == NEVER)
        return -1;
    int64_t remaining = (deadline - monotonic_ns() + NANOSECONDS_PER_MS - 1) / NANOSECONDS_PER_MS;
    return remaining < 0 ? 0 : remaining > INT_MAX ? INT_MAX : (int)remaining;
}

// The daemon says how far a request has come only when it is asked. So before each report the
// library asks, and gives the answer a moment to arrive; a daemon that is stuck delays no report.
#include "client/lib/connection/progress.h"

#include "client/lib/connection/request.h"
#include "proto/spin.h"

enum {
    ANSWER_WAIT_MS = 5
};

static bool progress_apply(const struct completion *completion, const Axfold__Reply *reply,
                           struct error *error)
{
    if (!reply->progress)
        return error_set(error, STATUS_PROTOCOL, "the daemon sent no progress");
    *(axf_progress *)completion->target =
        (axf_progress){reply->progress->done_bytes, reply->progress->total_bytes};
    return true;
}

// An answer that comes after its call has ended is dropped.
static bool report_apply(const struct completion *completion, const Axfold__Reply *reply,
                         struct error *error)
{
    struct call *call = completion->target;
    return call->number != completion->target_size || call->counts_progress ||
           progress_apply(&(struct completion){.target = &call->progress}, reply, error);
}

bool progress_report_now(axf_client *client)
{
    struct call *call = &client->call;
    if (call->report_at == NEVER)
        return true;
    bool stop = client->progress(client->progress_context, &call->progress) != 0;
    call->inquired = false;
    call->report_at = deadline_after(REPORT_INTERVAL_MS);
    return !stop || error_set(&client->error, STATUS_CANCELLED, "cancelled");
}

bool progress_report(axf_client *client)
{
    struct call *call = &client->call;
    if (call->report_at == NEVER || monotonic_ns() < call->report_at)
        return true;
    if (!call->awaited || call->counts_progress || call->inquired || client->inquiry)
        return progress_report_now(client);

    Axfold__Inquire inquire = AXFOLD__INQUIRE__INIT;
    inquire.id = call->awaited;
    Axfold__Request message = REQUEST_OF(INQUIRE, inquire, &inquire);
    request_try_post(client, &message,
                     &(struct completion){.apply = report_apply,
                                          .target = call,
                                          .target_size = call->number,
                                          .link = &client->inquiry});
    call->inquired = true;
    call->report_at = deadline_after(ANSWER_WAIT_MS);
    return true;
}

// Brings request->progress up to date, unless the request ends first.
static bool request_inquire(axf_request *request)
{
    axf_client *client = request->client;
    Axfold__Inquire inquire = AXFOLD__INQUIRE__INIT;
    inquire.id = request->id;
    Axfold__Request message = REQUEST_OF(INQUIRE, inquire, &inquire);
    axf_request *pending = NULL;
    struct completion completion = {.apply = request->has_pieces ? NULL : progress_apply,
                                    .target = &request->progress,
                                    .link = &pending};
    bool answered = request_post(client, &message, &completion);
    while (answered && pending)
        answered = connection_receive(client);
    if (pending)
        request_drop_target(pending);
    return answered;
}

axf_status axf_progress_get(axf_progress *progress, axf_request *request)
{
    if (progress)
        *progress = (axf_progress){0};
    if (!request)
        return AXF_ERROR_INVALID;
    axf_client *client = request->client;
    if (!call_begin(client, NULL))
        return call_end(client, false);
    if (!progress)
        return CALL_REFUSE(client, STATUS_INVALID, "the result is NULL");
    if (request->pending && !request_inquire(request))
        return call_end(client, false);

    *progress = request->progress;
    if (!request->pending && request->outcome.status == STATUS_OK) {
        progress->done = progress->total;
    } else if (request->pending && request->has_pieces) {
        // What was sent, less what is still unanswered.
        for (const axf_request *piece = client->oldest; piece; piece = piece->next)
            if (piece->call == request->call)
                progress->done -= piece->completion.piece_bytes;
    }
    return call_end(client, true);
}

void cancels_flush(axf_client *client)
{
    if (!client->cancels_unsent)
        return;
    for (axf_request *request = client->oldest; request; request = request->next) {
        if (request->cancel != CANCEL_WANTED)
            continue;
        Axfold__Cancel cancel = AXFOLD__CANCEL__INIT;
        cancel.id = request->id;
        Axfold__Request message = REQUEST_OF(CANCEL, cancel, &cancel);
        if (!request_try_post(client, &message, &(struct completion){0}))
            return;
        request->cancel = CANCEL_SENT;
    }
    client->cancels_unsent = false;
}

void call_cancel(axf_client *client, uint64_t call)
{
    for (axf_request *request = client->oldest; request; request = request->next) {
        if (request->call != call || request->prompt || request->cancel != CANCEL_NONE)
            continue;
        // The caller's memory is the caller's again once a call has failed.
        if (!request->owned && call == client->call.number)
            request_drop_target(request);
        request->cancel = CANCEL_WANTED;
        client->cancels_unsent = true;
    }
    cancels_flush(client);
}

axf_status axf_cancel(axf_request *request)
{
    if (!request)
        return AXF_ERROR_INVALID;
    axf_client *client = request->client;
    if (!call_begin(client, NULL))
        return call_end(client, false);
    call_cancel(client, request->call);
    // The socket is full. Each reply means that the daemon took a packet from it.
    while (client->cancels_unsent && client->oldest) {
        if (!connection_receive(client))
            return call_end(client, false);
        cancels_flush(client);
    }
    return call_end(client, true);
}

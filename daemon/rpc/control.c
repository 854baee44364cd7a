// Hello, Stop, Cancel and Inquire.
#include "daemon/rpc/kinds.h"

#include <inttypes.h>
#include <unistd.h>

static bool hello_read(struct job *job, const struct request *request)
{
    struct session *session = job->session;
    uint32_t version = request->message->hello->version;
    if (session->version != 0)
        return error_set(&job->error, STATUS_PROTOCOL, "Hello was sent twice");
    if (version == 0)
        return error_set(&job->error, STATUS_PROTOCOL,
                         "there is no protocol version 0: this daemon speaks version %d",
                         PROTOCOL_VERSION);
    session->version = version < PROTOCOL_VERSION ? version : PROTOCOL_VERSION;
    return true;
}

static size_t hello_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    Axfold__Welcome welcome = AXFOLD__WELCOME__INIT;
    welcome.version = job->session->version;
    welcome.release = AXFOLD_RELEASE;
    reply.welcome = &welcome;
    return axfold__reply__pack(&reply, bytes);
}

const struct request_kind hello_request = {.read = hello_read, .pack = hello_pack};

static bool stop_read(struct job *job, const struct request *request)
{
    (void)request;
    return job->user == 0 || job->user == geteuid() ||
           error_set(&job->error, STATUS_PERMISSION,
                     "only the daemon's own user and root may stop it");
}

static void stop_start(struct job *job)
{
    job->session->service->stop(job->session->service, "a client asked");
}

const struct request_kind stop_request = {
    .class = {.action = "stop", .venue = JOB_ON_LOOP, .is_free = true, .start = stop_start},
    .read = stop_read};

static bool cancel_read(struct job *job, const struct request *request)
{
    session_cancel(job->session, request->message->cancel->id);
    return true;
}

const struct request_kind cancel_request = {.read = cancel_read};

static bool inquire_read(struct job *job, const struct request *request)
{
    uint64_t id = request->message->inquire->id;
    const struct job *subject = session_find(job->session, id);
    if (!subject)
        return error_set(&job->error, STATUS_NOT_FOUND, "no unanswered request has the id %" PRIu64,
                         id);
    job->device = subject->device;
    job->done_bytes = subject->done_bytes;
    job->total_bytes = subject->total_bytes;
    return true;
}

static size_t inquire_pack(uint8_t *bytes, Axfold__Reply reply, const struct job *job)
{
    Axfold__Progress progress = AXFOLD__PROGRESS__INIT;
    progress.done_bytes = (uint64_t)job->done_bytes;
    progress.total_bytes = (uint64_t)job->total_bytes;
    reply.progress = &progress;
    return axfold__reply__pack(&reply, bytes);
}

const struct request_kind inquire_request = {
    .class.may_miss = true, .read = inquire_read, .pack = inquire_pack};

// The client, and the frame around every public call.
//
// A client is counted: the caller, each buffer and each request hold a reference, which is why they
// may be released in any order. The reference of axf_disconnect ends the connection, and the last
// one frees the memory.
#pragma once

#include "client/include/axfold.h"
#include "proto/address.h"
#include "proto/packet.h"
#include "proto/status.h"

#include <stdalign.h>
#include <sys/types.h>
#include <sys/un.h>

enum {
    STAGING_SLOTS = 8,
    // A full packet of short names unpacks to many times its size.
    ARENA_BYTES = 32 * PACKET_MAX_BYTES
};

#define NEVER INT64_MAX
#define STATUS_STALE ((enum status)AXF_ERROR_STALE)

// The public call that is under way.
struct call {
    uint64_t number;
    int64_t deadline;  // in nanoseconds of CLOCK_MONOTONIC, or NEVER
    int64_t report_at; // when the progress function is next due, or NEVER
    axf_progress progress;
    bool counts_progress; // the library counts it, so the daemon is not asked
    bool inquired;        // the daemon has been asked, for the report that is due
    uint64_t awaited;     // the id of the request that it waits for, or 0

    // For work that is sent in pieces.
    int extra_inputs; // that are staged beside the first
    bool has_pieces;
    struct error piece_failure; // the first
};

struct axf_client {
    size_t references;
    int socket;         // -1 without a connection
    struct error ended; // why there is none
    struct error error; // of the last call that failed
    struct error fault; // the lost device that this connection has been told of, if any
    struct sockaddr_un address;

    // For connecting again.
    uint64_t generation; // rises each time, and so tells the handles of earlier connections
    bool has_options;
    bool has_address; // a daemon has answered there
    enum choice {
        CHOICE_NAMED,
        CHOICE_SYSTEM,
        CHOICE_OWN, // from here on it is the user's own daemon
        CHOICE_OWN_BARRED,
        CHOICE_OWN_NAMES
    } choice;
    bool is_apart;       // its own daemon's socket has the tag
    char tag[TAG_BYTES]; // of its confinement, once that has been needed
    bool unanswered;     // nobody listens at the address, or this user may not connect
    bool daemon_is_older;
    bool may_start;
    bool deferred;      // the first call that needs a daemon is to connect
    char *named_socket; // these two may be NULL
    char *program;

    pid_t pid;
    char *fork_canary; // a page that fork clears, or NULL where the kernel has none

    int64_t timeout_ms;
    int64_t spin_ns; // how long to look for a reply before sleeping
    axf_progress_function *progress;
    void *progress_context;
    struct call call;
    int nesting;            // suspended calls
    int64_t outer_deadline; // of the first of them

    // The requests that await replies, in the order sent.
    axf_request *oldest;
    axf_request *newest;
    uint64_t last_id;
    int queued;              // those of them that the daemon does not answer at once
    bool cancels_unsent;     // some of them are to be cancelled when the socket has room
    axf_request *inquiry;    // the one that asks on behalf of the progress function
    int received_descriptor; // of the reply that is being handled, or -1

    struct buffer *released; // the daemon is yet to be told of these
    struct buffer *staging[STAGING_SLOTS];

    // These are large and never cleared, so that only the pages in use are touched.
    alignas(max_align_t) char arena[ARENA_BYTES];
    unsigned char outgoing[PACKET_MAX_BYTES];
    unsigned char incoming[PACKET_MAX_BYTES];
};

axf_client *client_create(void);
void client_unreference(axf_client *client);
bool client_is_forked(const axf_client *client);

// Starts a public call: clears *request and sets the deadline. Fails if the client cannot be used.
bool call_begin(axf_client *client, axf_request **request);
// The same for a call that makes an object. `result` is the address of the caller's pointer, which
// is cleared.
bool call_begin_making(void *result, axf_client *client, axf_request **request);
// Between these two, a public call may make others, which keep its deadline. It must have sent
// nothing yet. The second fails unless they `succeeded`.
void call_suspend(axf_client *client);
bool call_resume(axf_client *client, bool succeeded);
// Connects, if that was deferred.
bool client_reach(axf_client *client);
// Fails if a piece of this call's work has.
bool call_check_pieces(axf_client *client);
// Ends a public call, and gives its status. One that fails cancels what it has sent.
axf_status call_end(axf_client *client, bool succeeded);
// Ends a release call. It leaves the message alone and takes the caller's reference to the client.
void call_end_release(axf_client *client);

// Copies options of any version into this version's structure.
bool options_read(void *options, size_t size, const void *given, struct error *error);
// `subject` is as in "the tensor".
bool flags_check(uint64_t flags, uint64_t known, const char *subject, struct error *error);

// A negative timeout is NEVER.
int64_t deadline_after(int64_t timeout_ms);
// As poll takes it: rounded up, and -1 for NEVER.
int deadline_remaining_ms(int64_t deadline);

// Ends a public call with a status and a message.
#define CALL_REFUSE(client, ...) call_end(client, error_set(&(client)->error, __VA_ARGS__))

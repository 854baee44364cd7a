// Requests on their way to the daemon and back.
//
// Replies are read only inside calls, and handling one never sends: so nothing here is re-entered.
// A call may send its work in pieces, a request each. The last stands for them all: it takes on the
// first failure among them, and cancelling or releasing it reaches the others.
// Functions that return false leave the cause in the client's error.
#pragma once

#include "client/lib/connection/connection.h"
#include "proto/axfold.pb-c.h"

enum {
    COMPLETION_INPUTS = 4
};

// What is to be done when the reply comes. All zeros is nothing.
struct completion {
    // Takes a successful reply, and returns false if it is not what was asked for. It is skipped
    // once the request or its target has been released.
    bool (*apply)(const struct completion *completion, const Axfold__Reply *reply,
                  struct error *error);
    // For a reply that comes in pages: fills in the request for the next.
    void (*turn_page)(const struct completion *completion, Axfold__Request *message);
    void *target;
    size_t target_size;
    axf_request **link; // where the target keeps this request while it is pending

    // The request holds a reference to each of these until it ends.
    struct buffer *created; // takes the reply's handle, whatever has been released
    struct buffer *staged_inputs[COMPLETION_INPUTS];
    struct buffer *staged_output;
    struct buffer *state; // which must not have been spoilt by the time that it ends

    bool spoils;          // the state, by failing: it is one of several pieces that go into it
    bool pieces_follow;   // it is sent, and not waited for
    uint64_t piece_bytes; // its share of the call's progress
};

struct axf_request {
    axf_client *client;
    axf_request *next;
    uint64_t id;
    uint64_t generation; // the client's, when it was made
    uint64_t call;       // the number of the one that made it
    bool pending;        // it is in the client's queue
    bool owned;          // someone will release it
    bool prompt;         // the daemon answers it at once
    bool has_pieces;     // it is the last of several
    bool has_pages;      // that are yet to be asked for
    enum {
        CANCEL_NONE,
        CANCEL_WANTED,
        CANCEL_SENT
    } cancel;
    axf_progress progress; // as last heard
    struct completion completion;
    struct error outcome;
};

// Gives the message an id and sends it, with `descriptor` unless that is -1. Then it waits for the
// outcome, or, given `request`, hands the request over.
bool request_submit(axf_client *client, Axfold__Request *message, int descriptor,
                    const struct completion *completion, axf_request **request);
// For work that the embedded engine has done. `request` may be NULL.
bool request_hand_over_ended(axf_client *client, axf_request **request);
// Sends a message and does not wait. The request is freed when it ends.
bool request_post(axf_client *client, Axfold__Request *message,
                  const struct completion *completion);
// The same for a short message, if it can go now. It reads no replies and leaves the error alone.
bool request_try_post(axf_client *client, Axfold__Request *message,
                      const struct completion *completion);
// For a target that goes before its request has ended.
void request_drop_target(axf_request *request);

// Ends the request that the reply answers. Returns false if there is none.
bool requests_answer(axf_client *client, const Axfold__Reply *reply);
void requests_fail(axf_client *client, const struct error *cause);

#define REQUEST_OF(KIND, member, body)                                 \
    {                                                                  \
        .base = PROTOBUF_C_MESSAGE_INIT(&axfold__request__descriptor), \
        .kind_case = AXFOLD__REQUEST__KIND_##KIND, .member = (body)    \
    }

// A connection's requests take effect in the order sent. A job waits until the earlier ones have
// ended, or starts at once if they run on its own lane, which keeps their order.
//
// What needs no device, or takes the CPU less time than a hand-off would, runs on the loop thread.
#pragma once

#include "daemon/server/connection.h"

// Takes a job that has passed its checks. It may have been answered when this returns.
void order_add(struct connection *connection, struct job *job);

// Starts the jobs whose turn has come, or refuses all that wait if the connection is ending.
void order_advance(struct connection *connection);

// Completes and answers a job that an executor has handed back.
void order_retire(struct connection *connection, struct job *job);

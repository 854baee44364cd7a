// The ways by which a trial's data reaches the engine, and its results come back. The first three
// functions are routes_daemon.c's, or in the embedded engine's tests embedded/routes.c's.
#pragma once

#include "tests/integration/support/service.h"

enum route {
    ROUTE_SHARED,
    ROUTE_FILE,
    ROUTE_MEMORY,   // inline where it is small
    ROUTE_RESIDENT, // and the results stay on the device until they are downloaded
    ROUTE_STREAM,   // can be read once, and three at a time
};

const char *route_name(enum route route);
// NULL for a trial that has no data.
axf_tensor *route_open(enum route route, const struct trial *trial);
// On the service's device. It starts out dirty, since a result must not depend on what it replaces.
axf_tensor *route_output(axf_dtype dtype, int rank, const int64_t *shape);

// Copies a trial's results for the harness, and checks their form and device.
void results_take(struct outcome *outcome, const axf_result *result,
                  const struct request_form *form, const struct trial *trial);
// Takes the client's last failure instead.
void failure_take(struct outcome *outcome);

// Gives the attempt the failure of a call, unless it has one. Returns whether it still has none.
bool attempt_note(struct attempt *attempt, const char *call, axf_status status);
// Copies the results, and checks their form and device.
void attempt_take(struct attempt *attempt, const axf_result *result, const struct query *query);

// A query_runner: twice from resident tensors, whose bits must repeat, and twice from any others.
int routes_run(struct attempt *attempts, const struct query *query, struct random *random);
// A query_runner that cuts the input into shards, and merges their saved states in any grouping.
int shards_run(struct attempt *attempts, const struct query *query, struct random *random);

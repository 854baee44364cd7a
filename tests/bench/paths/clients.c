// The rate of small inline sums from 8 processes, each with several in flight, against the rate at
// which a bare server answers the same processes.
#include "tests/bench/paths/bare.h"

#include <err.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    CLIENTS = BARE_MAX_CLIENTS,
    IN_FLIGHT = 16,
    REQUESTS = 8000, // from each client in a round
    ROUNDS = 3,
};

static void bare_client_run(int socket, const float *values)
{
    for (int i = 0; i < REQUESTS + IN_FLIGHT; i++) {
        if (i >= IN_FLIGHT)
            bare_receive(socket);
        if (i < REQUESTS)
            bare_send(socket, values);
    }
}

static void client_run(axf_client *client, const float *values)
{
    int64_t bytes = SMALL_COUNT * sizeof *values;
    double sum = sample_expect(AXF_SUM, bytes);
    axf_tensor *input = vector_from_memory(client, bytes, values);
    axf_result *results[IN_FLIGHT];
    axf_request *requests[IN_FLIGHT];
    for (int i = 0; i < REQUESTS + IN_FLIGHT; i++) {
        int slot = i % IN_FLIGHT;
        if (i >= IN_FLIGHT) {
            must(client, axf_wait(requests[slot], -1));
            value_check("sum", *(const float *)axf_result_data(results[slot], 0), sum);
            axf_request_release(requests[slot]);
            axf_result_release(results[slot]);
        }
        if (i < REQUESTS)
            must(client,
                 axf_reduce(&results[slot], input, (axf_op[]){AXF_SUM}, 1, NULL, &requests[slot]));
    }
    axf_tensor_release(input);
}

// Each child closes its end of a pipe to say that it has got so far, and reading finds the end of
// the pipe when all have.
static void pipe_drain(const int ends[2])
{
    close(ends[1]);
    if (read(ends[0], &(char){0}, 1) != 0)
        err(2, "pipe");
    close(ends[0]);
}

// In requests a second. With `sockets`, of the bare server.
static double round_rate(const struct daemon *daemon, const int *sockets, const float *values)
{
    int ready[2], go[2], done[2];
    if (pipe2(ready, O_CLOEXEC) != 0 || pipe2(go, O_CLOEXEC) != 0 || pipe2(done, O_CLOEXEC) != 0)
        err(2, "pipe");
    pid_t children[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        children[i] = child_fork();
        if (children[i] != 0)
            continue;
        axf_client *client = sockets ? NULL : daemon_connect(daemon);
        close(ready[1]);
        pipe_drain(go);
        if (sockets)
            bare_client_run(sockets[i], values);
        else
            client_run(client, values);
        close(done[1]);
        _exit(wrong_seen());
    }
    pipe_drain(ready);
    double start = seconds_now();
    pipe_drain(go);
    pipe_drain(done);
    double seconds = seconds_now() - start;
    for (int i = 0; i < CLIENTS; i++)
        child_join(children[i], "a client");
    return CLIENTS * REQUESTS / seconds;
}

void part_clients(struct run *run)
{
    float values[SMALL_COUNT];
    sample_fill(values, sizeof values);
    int sockets[CLIENTS];
    pid_t server = bare_start(sockets, CLIENTS);
    double ours[ROUNDS], bare[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        ours[i] = round_rate(&run->daemon, NULL, values);
        bare[i] = round_rate(&run->daemon, sockets, values);
    }
    for (int i = 0; i < CLIENTS; i++)
        close(sockets[i]);
    child_join(server, "the bare server");
    row_print(median(ours, ROUNDS) / 1e3, median(bare, ROUNDS) / 1e3, "k/s",
              "a bare single-threaded server", "clients-%d", CLIENTS);
}

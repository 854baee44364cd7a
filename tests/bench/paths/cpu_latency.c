// A small sum on the CPU with the data in the request, from submitting to the value, against a bare
// blocking round trip that carries the same data. The two take turns in blocks.
#include "tests/bench/paths/bare.h"

#include <unistd.h>

enum {
    BLOCKS = 10,
    CALLS = 500, // in a block
};

void part_cpu_latency(struct run *run)
{
    axf_client *client = run->daemon.client;
    float values[SMALL_COUNT];
    sample_fill(values, sizeof values);
    double sum = sample_expect(AXF_SUM, sizeof values);
    axf_tensor *input = vector_from_memory(client, sizeof values, values);
    int socket;
    pid_t server = bare_start(&socket, 1);

    static double ours[BLOCKS * CALLS], bare[BLOCKS * CALLS];
    for (int first = 0; first < BLOCKS * CALLS; first += CALLS) {
        for (int i = first; i < first + CALLS; i++)
            ours[i] = reduce_time(client, input, AXF_SUM, "cpu", sum).seconds;
        for (int i = first; i < first + CALLS; i++) {
            double start = seconds_now();
            bare_send(socket, values);
            bare_receive(socket);
            bare[i] = seconds_now() - start;
        }
    }
    close(socket);
    child_join(server, "the bare server");
    axf_tensor_release(input);
    row_print(1e6 * median(ours, BLOCKS * CALLS), 1e6 * median(bare, BLOCKS * CALLS), "us",
              "a bare blocking round trip", "cpu-latency");
}

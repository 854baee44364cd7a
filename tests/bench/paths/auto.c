// `auto` against the better device, on reused shared memory. The three take turns, in an order that
// changes with each round, so that none always finds the caches as another left them.
#include "tests/bench/paths/paths.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    AUTO,
    CPU,
    CUDA,
    WAYS,
    MAX_ROUNDS = 200,
};

#define ROW_SECONDS 0.08        // rounds go on for this long, and for at least BATCHES of them
#define CACHED_BYTES (64 * MIB) // up to here, an untimed call precedes each timed one

static const char *const devices[WAYS] = {"auto", "cpu", "cuda"};

static void row_measure(const struct daemon *daemon, axf_tensor *input, axf_op op, int64_t bytes)
{
    int ways = daemon->has_gpu ? WAYS : CUDA, rounds = 0;
    double expected = sample_expect(op, bytes), seconds[WAYS][MAX_ROUNDS];
    struct timing chosen = reduce_time(daemon->client, input, op, "auto", expected);

    double end = seconds_now() + ROW_SECONDS;
    for (; rounds < BATCHES || (rounds < MAX_ROUNDS && seconds_now() < end); rounds++) {
        for (int turn = 0; turn < ways; turn++) {
            int way = (rounds + (rounds % 2 ? ways - turn : turn)) % ways;
            if (bytes <= CACHED_BYTES)
                reduce_time(daemon->client, input, op, devices[way], expected);
            struct timing timing = reduce_time(daemon->client, input, op, devices[way], expected);
            seconds[way][rounds] = timing.seconds;
            if (way == AUTO && strcmp(timing.device, chosen.device) != 0)
                wrong_report("auto changed its device");
        }
    }

    double cpu = 1e6 * median(seconds[CPU], rounds);
    double cuda = daemon->has_gpu ? 1e6 * median(seconds[CUDA], rounds) : NAN;
    char note[96];
    int length = snprintf(note, sizeof note, "chose %s; cpu %.1f", chosen.device, cpu);
    if (daemon->has_gpu)
        snprintf(note + length, sizeof note - (size_t)length, ", cuda %.1f", cuda);
    row_print(1e6 * median(seconds[AUTO], rounds), fmin(cpu, cuda), "us", note, "auto-%s-%s",
              axf_op_name(op), size_text(bytes));
}

void part_auto(struct run *run)
{
    // A GPU that is not kept open would also have to repay its opening.
    struct daemon daemon;
    daemon_open(&daemon, run->daemon.has_gpu ? "cuda" : "cpu");
    axf_client *client = daemon.client;
    // The better device changes among the small sizes, and the large ones are slow to set up.
    for (int64_t bytes = 4 * KIB; bytes <= 4 * GIB / run->shrink;
         bytes *= bytes < CACHED_BYTES ? 2 : 4) {
        axf_tensor *input = vector_create(client, bytes, NULL);
        sample_fill(axf_tensor_data(input), bytes);
        // The daemon maps the pages and pins the region during these.
        for (int way = CPU; way < (daemon.has_gpu ? WAYS : CUDA); way++)
            reduce_time(client, input, AXF_SUM, devices[way], sample_expect(AXF_SUM, bytes));
        row_measure(&daemon, input, AXF_SUM, bytes);
        row_measure(&daemon, input, AXF_LOGSUMEXP, bytes);
        axf_tensor_release(input);
    }
    daemon_close(&daemon);
}

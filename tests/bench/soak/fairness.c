// The latency of one client's small sums while another client loops over large ones, and what that
// costs the large ones. The small client pauses between requests, so that they arrive at every
// moment of a chunk and not only just after its end.
#include "tests/bench/soak/soak.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PAUSE_MICROSECONDS = 200,
    ROW_MILLISECONDS = 500,
    HUNG_COUNT = 10,
    MAX_SAMPLES = 1 << 16,
    SMALL_BYTES = SMALL_COUNT * sizeof(float),
};

enum kind {
    KIND_RESIDENT,
    KIND_SHARED,
    KIND_FILE,
    KIND_INLINE, // for small sums only
    KIND_COUNT
};

static const char *const kind_names[KIND_COUNT] = {"resident", "shared", "file", "inline"};
static const char *const device_names[] = {"cpu", "cuda"};

// One client's sums, of every kind on every device.
struct side {
    axf_client *client;
    int64_t bytes;
    double sum;
    axf_tensor *inputs[KIND_COUNT]; // but the resident ones
    axf_tensor *residents[2];
    // What is being measured.
    int device;
    enum kind kind;
};

struct sampler {
    struct side *side;
    atomic_bool stopping;
    int count;
    double seconds[MAX_SAMPLES];
};

static void side_open(struct side *side, const struct daemon *daemon, int64_t bytes)
{
    axf_client *client = daemon_connect(daemon);
    *side = (struct side){.client = client, .bytes = bytes, .sum = sample_expect(AXF_SUM, bytes)};
    axf_tensor *shared = side->inputs[KIND_SHARED] = vector_create(client, bytes, NULL);
    sample_fill(axf_tensor_data(shared), bytes);
    side->inputs[KIND_INLINE] = vector_from_memory(client, bytes, axf_tensor_data(shared));
    int file = sample_file(bytes);
    side->inputs[KIND_FILE] = vector_from_file(client, bytes, file);
    close(file);
    for (int device = 0; device <= daemon->has_gpu; device++) {
        side->residents[device] = vector_create(client, bytes, device_names[device]);
        must(client, axf_copy(side->residents[device], shared, NULL));
    }
}

static void side_close(struct side *side)
{
    for (int i = 0; i < KIND_COUNT; i++)
        axf_tensor_release(side->inputs[i]);
    axf_tensor_release(side->residents[0]);
    axf_tensor_release(side->residents[1]);
    axf_disconnect(side->client);
}

static double side_sum(const struct side *side)
{
    axf_tensor *input =
        side->kind == KIND_RESIDENT ? side->residents[side->device] : side->inputs[side->kind];
    return reduce_time(side->client, input, AXF_SUM, device_names[side->device], side->sum).seconds;
}

// Repeats the sum for some time, and returns its rate in GB/s.
static double side_loop(const struct side *side, double seconds)
{
    double spent = 0, bytes = 0;
    while (spent < seconds) {
        spent += side_sum(side);
        bytes += (double)side->bytes;
    }
    return bytes / spent / 1e9;
}

static void *sampler_run(void *argument)
{
    struct sampler *sampler = argument;
    do {
        usleep(PAUSE_MICROSECONDS);
        sampler->seconds[sampler->count++] = side_sum(sampler->side);
    } while (!sampler->stopping && sampler->count < MAX_SAMPLES);
    return NULL;
}

// Prints a row, and returns its 99th percentile. `large` is NULL for a daemon that is otherwise
// idle.
static double row_measure(struct side *small, const struct side *large, double rate_alone,
                          double seconds)
{
    static struct sampler sampler;
    sampler.side = small;
    sampler.stopping = false;
    sampler.count = 0;
    side_sum(small); // loads its kernel
    pthread_t thread;
    if (pthread_create(&thread, NULL, sampler_run, &sampler) != 0)
        errx(2, "cannot start a thread");
    double rate = 0;
    if (large)
        rate = side_loop(large, seconds);
    else
        usleep((useconds_t)(seconds / 2 * 1e6));
    sampler.stopping = true;
    pthread_join(thread, NULL);

    double middle = median(sampler.seconds, sampler.count);
    double tail = sampler.seconds[(sampler.count * 99 + 99) / 100 - 1];
    printf("%-4s %-8s  %-4s %-8s %7d %8.0f %8.0f %8.0f", large ? device_names[large->device] : "-",
           large ? kind_names[large->kind] : "", device_names[small->device],
           kind_names[small->kind], sampler.count, middle * 1e6, tail * 1e6,
           sampler.seconds[sampler.count - 1] * 1e6);
    if (large)
        printf(" %8.1f %8.1f %5.0f%%", rate_alone, rate, 100 * (1 - rate / rate_alone));
    putchar('\n');
    fflush(stdout);
    return tail;
}

static double rows_measure(const struct soak *soak, struct side *small, const struct side *large)
{
    double seconds = ROW_MILLISECONDS / 1e3 / (double)soak->shrink;
    double rate_alone = 0, worst = 0;
    if (large) {
        side_sum(large); // touches its pages
        rate_alone = side_loop(large, seconds);
    }
    for (small->device = 0; small->device <= soak->daemon.has_gpu; small->device++)
        for (small->kind = 0; small->kind < KIND_COUNT; small->kind++)
            worst = fmax(worst, row_measure(small, large, rate_alone, seconds));
    return worst;
}

// As many as take all of their user's readers.
static void hung_rows_measure(const struct soak *soak, struct side *small)
{
    axf_client *clients[HUNG_COUNT];
    axf_tensor *tensors[HUNG_COUNT];
    axf_result *results[HUNG_COUNT];
    axf_request *requests[HUNG_COUNT];
    mount_hang(&soak->mount, true);
    for (int i = 0; i < HUNG_COUNT; i++) {
        clients[i] = daemon_connect(&soak->daemon);
        axf_reduce_options options = {.size = sizeof options,
                                      .device = device_names[i % 2 && soak->daemon.has_gpu]};
        must(clients[i], mount_attach(&tensors[i], &soak->mount, clients[i], MOUNT_BYTES));
        must(clients[i],
             axf_reduce(&results[i], tensors[i], &(axf_op){AXF_SUM}, 1, &options, &requests[i]));
    }
    printf("while %d sums of a file hang:\n", HUNG_COUNT);
    printf("the worst 99th percentile beside them: %.0f us\n",
           rows_measure(soak, small, NULL) * 1e6);
    mount_hang(&soak->mount, false);
    for (int i = 0; i < HUNG_COUNT; i++) {
        must(clients[i], axf_wait(requests[i], -1));
        value_check("a sum that hung", *(const float *)axf_result_data(results[i], 0),
                    sample_expect(AXF_SUM, MOUNT_BYTES));
        axf_request_release(requests[i]);
        axf_result_release(results[i]);
        axf_tensor_release(tensors[i]);
        axf_disconnect(clients[i]);
    }
}

void fairness_run(const struct soak *soak)
{
    struct side small, large;
    side_open(&small, &soak->daemon, SMALL_BYTES);
    side_open(&large, &soak->daemon, GIB / soak->shrink * 4);
    printf("%-13s  %-13s %7s %8s %8s %8s %8s %8s %6s\n", size_text(large.bytes), "4KiB", "samples",
           "p50 us", "p99 us", "max us", "GB/s", "beside", "cost");
    rows_measure(soak, &small, NULL);
    double worst = 0;
    for (large.device = 0; large.device <= soak->daemon.has_gpu; large.device++)
        for (large.kind = 0; large.kind < KIND_INLINE; large.kind++)
            worst = fmax(worst, rows_measure(soak, &small, &large));
    printf("the worst 99th percentile beside a large job: %.0f us\n", worst * 1e6);
    side_close(&large);
    if (soak->mount.server > 0)
        hung_rows_measure(soak, &small);
    side_close(&small);
}

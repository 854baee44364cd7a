// One client of the crowd. It keeps the same values in every kind of memory, and plays scenes that
// are drawn at random. Its values are its own, so another client's data shows as a wrong result.
#include "tests/bench/soak/soak.h"
#include "tests/bench/soak/window.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_DEVICES = 9,
    MAX_IN_FLIGHT = 6,
    ALL_BYTES = VALUE_COUNT * VALUE_BYTES,
    // Times that a long job goes over the values, which makes several chunks.
    LONG_REPEATS = 128,
    CANCELLED_REPEATS = 4096,
    PATIENCE_MS = 100, // with the mount
    TOP_COUNT = 3,
};

struct place {
    char name[16];
    axf_tensor *values;
    axf_tensor *spare; // that scenes write to
};

struct member {
    axf_client *client;
    const struct mount *mount;
    struct tally *tally;
    struct random random;
    uint64_t seed;
    const char *scene;
    axf_dtype dtype;
    uint8_t truth[VALUE_COUNT];
    union {
        int32_t integers[VALUE_COUNT];
        float floats[VALUE_COUNT];
    } typed, downloaded;
    int file;
    axf_tensor *in_memory, *in_shared, *in_file;
    int device_count;
    struct place devices[MAX_DEVICES];
};

// A reduction that was sent and not waited for.
struct flight {
    struct window window;
    axf_result *result;
    axf_request *request;
};

static int64_t draw(struct member *member, int64_t limit)
{
    return random_between(&member->random, 0, limit - 1);
}

// For the outcome of a call that made at least one request.
static void answered(struct member *member, axf_status status)
{
    if (status != AXF_OK)
        errx(2, "%s, seed %" PRIu64 ": %s", member->scene, member->seed,
             axf_message(member->client));
    member->tally->requests++;
}

static void request_finish(struct member *member, axf_request *request)
{
    answered(member, axf_wait(request, -1));
    axf_request_release(request);
}

static void check(struct member *member, bool right)
{
    member->tally->checks++;
    if (!right && member->tally->wrong++ < 20)
        warnx("%s, seed %" PRIu64 ": WRONG RESULT", member->scene, member->seed);
}

static axf_tensor *view_take(struct member *member, axf_tensor *base, const struct window *window)
{
    axf_tensor *tensor;
    axf_view view = window_view(window, member->dtype);
    must(member->client, axf_tensor_from_view(&tensor, base, &view));
    return tensor;
}

static axf_tensor *tensor_create(struct member *member, const char *device, int64_t count)
{
    axf_tensor *tensor;
    axf_tensor_options options = {.size = sizeof options, .device = device};
    answered(member,
             axf_tensor_create(&tensor, member->client, member->dtype, 1, &count, &options, NULL));
    return tensor;
}

static axf_tensor *file_attach(struct member *member)
{
    axf_tensor *tensor;
    axf_view view = window_view(&(struct window){.rows = 1, .columns = VALUE_COUNT}, member->dtype);
    answered(member, axf_tensor_from_file(&tensor, member->client, member->file, &view, NULL));
    return tensor;
}

static struct place *device_draw(struct member *member)
{
    return &member->devices[draw(member, member->device_count)];
}

// The values, somewhere that `device` can read.
static axf_tensor *source_draw(struct member *member, const struct place *device)
{
    axf_tensor *sources[] = {member->in_memory, member->in_shared, member->in_file, device->values};
    return sources[draw(member, 4)];
}

// `layout` is where the window's elements lie in `base`.
static struct flight flight_start(struct member *member, axf_tensor *base,
                                  const struct window *layout, const struct window *window,
                                  const struct place *device)
{
    struct flight flight = {.window = *window};
    axf_tensor *input = view_take(member, base, layout);
    axf_reduce_options options = window_options(window, draw(member, 4) ? device->name : "auto");
    must(member->client,
         axf_reduce(&flight.result, input, window_ops, WINDOW_OP_COUNT, &options, &flight.request));
    axf_tensor_release(input);
    return flight;
}

static struct flight flight_draw(struct member *member)
{
    struct window window = window_draw(&member->random);
    struct place *device = device_draw(member);
    return flight_start(member, source_draw(member, device), &window, &window, device);
}

static void flight_finish(struct member *member, const struct flight *flight)
{
    request_finish(member, flight->request);
    check(member, window_agrees(&flight->window, member->truth, flight->result));
    axf_result_release(flight->result);
}

// Packs a window from anywhere, another device included, into the start of `base`.
static axf_request *copy_start(struct member *member, axf_tensor *base, const struct window *window)
{
    struct window packed = window_packed(window);
    axf_tensor *to = view_take(member, base, &packed);
    axf_tensor *from = view_take(member, source_draw(member, device_draw(member)), window);
    axf_request *request;
    must(member->client, axf_copy(to, from, &request));
    axf_tensor_release(from);
    axf_tensor_release(to);
    return request;
}

static void scene_reduce(struct member *member)
{
    struct flight flights[MAX_IN_FLIGHT];
    int64_t count = 1 + draw(member, MAX_IN_FLIGHT);
    for (int i = 0; i < count; i++)
        flights[i] = flight_draw(member);
    for (int i = 0; i < count; i++)
        flight_finish(member, &flights[i]);
}

// Nothing waits between the steps, so they must take effect in order.
static void scene_copy(struct member *member)
{
    struct window window = window_draw(&member->random), packed = window_packed(&window);
    struct place *device = device_draw(member);
    axf_tensor *copy = view_take(member, device->spare, &packed);
    axf_request *fill;
    must(member->client, axf_fill(copy, &(int32_t){-1}, &fill));
    axf_request *copying = copy_start(member, device->spare, &window);
    struct flight flight = flight_start(member, device->spare, &packed, &window, device);
    int64_t count = window_count(&window);
    answered(member, axf_download(&member->downloaded, (size_t)count * VALUE_BYTES, copy, NULL));
    request_finish(member, fill);
    request_finish(member, copying);
    flight_finish(member, &flight);
    axf_tensor_release(copy);

    bool right = true;
    for (int64_t i = 0; i < count; i++)
        right &= member->downloaded.integers[i] == member->typed.integers[window_place(&window, i)];
    check(member, right);
}

// Half of the names are left behind, as those of a killed client are.
static void scene_name(struct member *member)
{
    char name[32];
    snprintf(name, sizeof name, "soak-%" PRIu64, member->seed);
    struct window window = window_draw(&member->random), packed = window_packed(&window);
    struct place *device = device_draw(member);
    axf_tensor *tensor = tensor_create(member, device->name, window_count(&window));
    request_finish(member, copy_start(member, tensor, &window));
    answered(member, axf_name_set(tensor, name, NULL, NULL));
    axf_tensor_release(tensor);

    answered(member, axf_tensor_from_name(&tensor, member->client, name, NULL));
    if (draw(member, 2))
        answered(member, axf_name_remove(member->client, name, NULL));
    struct flight flight = flight_start(member, tensor, &packed, &window, device);
    axf_tensor_release(tensor);
    flight_finish(member, &flight);
}

// The lower rows go in before the upper ones.
static void scene_state(struct member *member)
{
    struct window window = window_draw(&member->random);
    struct place *device = device_draw(member);
    axf_reduce_options options = window_options(&window, device->name);
    axf_state *state;
    answered(member, axf_state_create(&state, member->client, member->dtype, 2,
                                      (int64_t[]){window.rows, window.columns}, window_ops,
                                      WINDOW_OP_COUNT, &options, NULL));
    for (int64_t end = window.rows, row; end > 0; end = row) {
        row = draw(member, end);
        struct window part = window;
        part.first += row * window.pitch;
        part.rows = end - row;
        axf_tensor *batch = view_take(member, source_draw(member, device), &part);
        axf_batch_options where = {.size = sizeof where, .origin = (int64_t[]){row, 0}};
        answered(member, axf_state_add(state, batch, &where, NULL));
        axf_tensor_release(batch);
    }
    axf_result *result;
    answered(member, axf_state_finish(&result, state, NULL, NULL));
    axf_state_release(state);
    check(member, window_agrees(&window, member->truth, result));
    axf_result_release(result);
}

// New shared memory or a new handle for the file, released while the daemon still works on it.
static void scene_attach(struct member *member)
{
    struct window window = window_draw(&member->random), layout = window;
    axf_tensor *tensor;
    if (draw(member, 2)) {
        tensor = file_attach(member);
    } else {
        tensor = tensor_create(member, NULL, window_count(&window));
        request_finish(member, copy_start(member, tensor, &window));
        layout = window_packed(&window);
    }
    struct flight flight = flight_start(member, tensor, &layout, &window, device_draw(member));
    axf_tensor_release(tensor);
    flight_finish(member, &flight);
}

// A sum of many chunks with a small job behind it. A cancellation may come too late.
static void long_job_play(struct member *member, int64_t repeats, bool cancels)
{
    struct window window = {.rows = repeats, .columns = VALUE_COUNT, .axis = -1};
    struct place *device = device_draw(member);
    struct flight slow = flight_start(member, draw(member, 2) ? device->values : member->in_shared,
                                      &window, &window, device);
    struct flight quick = flight_draw(member);
    if (cancels)
        must(member->client, axf_cancel(slow.request));
    axf_status status = axf_wait(slow.request, -1);
    if (cancels && status == AXF_ERROR_CANCELLED) {
        member->tally->cancelled++;
    } else {
        answered(member, status);
        double expected = 0;
        for (int i = 0; i < VALUE_COUNT; i++)
            expected += (double)repeats * member->truth[i];
        double sum = number_read(axf_result_data(slow.result, 0),
                                 axf_op_result_dtype(AXF_SUM, member->dtype), 0);
        check(member, fabs(sum - expected) <= (member->dtype == AXF_F32 ? 1e-6 * expected : 0));
    }
    axf_request_release(slow.request);
    axf_result_release(slow.result);
    flight_finish(member, &quick);
}

static void scene_long(struct member *member)
{
    long_job_play(member, LONG_REPEATS, false);
}

static void scene_cancel(struct member *member)
{
    long_job_play(member, random_magnitude(&member->random, 1, CANCELLED_REPEATS), true);
}

static void scene_remote(struct member *member)
{
    const int64_t bytes =
        VALUE_BYTES * random_magnitude(&member->random, 1, MOUNT_BYTES / VALUE_BYTES);
    axf_tensor *tensor;
    axf_status status = member->mount->server > 0
                            ? mount_attach(&tensor, member->mount, member->client, bytes)
                            : AXF_ERROR_LIMIT;
    if (status == AXF_ERROR_LIMIT)
        return;
    answered(member, status);
    axf_reduce_options options = {.size = sizeof options, .device = device_draw(member)->name};
    axf_result *result;
    axf_request *request;
    must(member->client, axf_reduce(&result, tensor, &(axf_op){AXF_SUM}, 1, &options, &request));
    axf_tensor_release(tensor);
    if (axf_wait(request, PATIENCE_MS) == AXF_ERROR_TIMEOUT)
        must(member->client, axf_cancel(request));
    if ((status = axf_wait(request, -1)) == AXF_ERROR_CANCELLED) {
        member->tally->cancelled++;
        member->tally->hung++;
    } else {
        answered(member, status);
        check(member,
              *(const float *)axf_result_data(result, 0) == (float)sample_expect(AXF_SUM, bytes));
    }
    axf_request_release(request);
    axf_result_release(result);
}

// The values are their own weights, and integers their own labels too.
static void scene_groups(struct member *member)
{
    struct window window = window_draw(&member->random);
    struct place *cpu = &member->devices[0];
    axf_tensor *input = view_take(member, source_draw(member, cpu), &window);
    axf_reduce_options options = {
        .size = sizeof options, .flags = AXF_REDUCE_WEIGHTED, .other = input};
    if (member->dtype == AXF_I32) {
        options.labels = input;
        options.group_count = VALUE_LIMIT;
    }
    axf_result *result;
    answered(member, axf_reduce(&result, input, &(axf_op){AXF_SUM}, 1, &options, NULL));
    double sums[VALUE_LIMIT] = {0};
    for (int64_t i = 0; i < window_count(&window); i++) {
        const int value = member->truth[window_place(&window, i)];
        sums[options.labels ? value : 0] += value * value;
    }
    bool right = true;
    for (int group = 0; group < (options.labels ? VALUE_LIMIT : 1); group++)
        right &= ((const double *)axf_result_data(result, 0))[group] == sums[group];
    check(member, right);
    axf_result_release(result);
    axf_tensor_release(input);
}

static void scene_top(struct member *member)
{
    struct window window = window_draw(&member->random);
    const int64_t count = window_count(&window), k = count < TOP_COUNT ? count : TOP_COUNT;
    axf_tensor *input = view_take(member, source_draw(member, &member->devices[0]), &window);
    axf_reduce_options options = {.size = sizeof options, .parameters = &(double){(double)k}};
    axf_result *result;
    answered(member, axf_reduce(&result, input, &(axf_op){AXF_ARGTOPK}, 1, &options, NULL));
    const int64_t *indices = axf_result_data(result, 0);
    bool right = true;
    for (int64_t value = VALUE_LIMIT - 1, found = 0; found < k; value--)
        for (int64_t i = 0; i < count && found < k; i++)
            if (member->truth[window_place(&window, i)] == value)
                right &= indices[found++] == i;
    check(member, right);
    axf_result_release(result);
    axf_tensor_release(input);
}

static const struct scene {
    const char *name;
    void (*play)(struct member *member);
    int share; // of SHARES
} scenes[] = {
    {"reduce", scene_reduce, 1355}, {"copy", scene_copy, 300},    {"name", scene_name, 40},
    {"state", scene_state, 40},     {"attach", scene_attach, 54}, {"cancel", scene_cancel, 5},
    {"long", scene_long, 1},        {"remote", scene_remote, 5},  {"groups", scene_groups, 100},
    {"top", scene_top, 100},
};

enum {
    SHARES = 2000
};

static void values_draw(struct member *member)
{
    member->dtype = draw(member, 2) ? AXF_F32 : AXF_I32;
    for (int i = 0; i < VALUE_COUNT; i++) {
        member->truth[i] = (uint8_t)(random_bits(&member->random) % VALUE_LIMIT);
        if (member->dtype == AXF_F32)
            member->typed.floats[i] = member->truth[i];
        else
            member->typed.integers[i] = member->truth[i];
    }
}

static void values_spread(struct member *member)
{
    member->in_shared = tensor_create(member, NULL, VALUE_COUNT);
    memcpy(axf_tensor_data(member->in_shared), &member->typed, ALL_BYTES);
    must(member->client, axf_tensor_from_memory(&member->in_memory, member->client, &member->typed,
                                                ALL_BYTES, axf_tensor_view(member->in_shared)));
    member->file = memfd_create("soak", MFD_CLOEXEC);
    if (member->file < 0 || write(member->file, &member->typed, ALL_BYTES) != ALL_BYTES)
        err(2, "cannot write a file");
    member->in_file = file_attach(member);

    axf_info *info;
    answered(member, axf_info_get(&info, member->client, NULL));
    for (size_t i = 0; i < info->device_count && i < MAX_DEVICES; i++) {
        struct place *device = &member->devices[member->device_count++];
        snprintf(device->name, sizeof device->name, "%s", info->devices[i]->name);
        device->values = tensor_create(member, device->name, VALUE_COUNT);
        device->spare = tensor_create(member, device->name, VALUE_COUNT);
        answered(member, axf_upload(device->values, &member->typed, ALL_BYTES, NULL));
    }
    axf_info_release(info);
}

// It releases nothing at its end: that is left to the daemon.
void member_run(const struct soak *soak, struct tally *tally, int64_t goal, uint64_t seed)
{
    static struct member member;
    member.client = daemon_connect(&soak->daemon);
    member.mount = &soak->mount;
    member.tally = tally;
    member.random = (struct random){seed};
    member.seed = seed;
    member.scene = "start";
    values_draw(&member);
    values_spread(&member);
    while (tally->requests < goal) {
        const struct scene *scene = scenes;
        for (int64_t lot = draw(&member, SHARES); lot >= scene->share; scene++)
            lot -= scene->share;
        member.scene = scene->name;
        scene->play(&member);
    }
}

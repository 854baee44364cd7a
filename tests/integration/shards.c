// Reduces a query's input in pieces. A block of it is cut at random, and each piece either is a
// batch or gets a state of its own, which is saved and merged.
#include "tests/integration/support/routes.h"

enum {
    OPERANDS = 4,
    MAX_PIECES = 3,
    MAX_DEPTH = 2,
};

enum joining {
    JOINING_ROWS,    // cuts along axis 0, each following the one before
    JOINING_ORIGINS, // cuts along any axis, in any order, with their origins in the whole
    JOINING_FLAT,    // rows again, as runs of elements in a state of one axis
};

struct sharding {
    struct attempt *attempt;
    const struct query *query;
    struct random *random;
    enum joining joining;
    bool mixes_devices;
    axf_tensor *bases[OPERANDS];
    struct view views[OPERANDS]; // broadcast
};

struct block {
    int64_t origin[VIEW_MAX_RANK], shape[VIEW_MAX_RANK];
};

static axf_tensor *block_open(const struct sharding *sharding, int operand,
                              const struct block *block)
{
    if (!sharding->bases[operand])
        return NULL;
    axf_view view = request_view(&sharding->views[operand]);
    for (int axis = 0; axis < view.rank; axis++) {
        view.offset += block->origin[axis] * view.strides[axis];
        view.shape[axis] = block->shape[axis];
    }
    axf_tensor *tensor;
    MUST(axf_tensor_from_view(&tensor, sharding->bases[operand], &view));
    return tensor;
}

static void block_add(const struct sharding *sharding, axf_state *state, const struct block *block)
{
    axf_tensor *batch = block_open(sharding, 0, block);
    axf_batch_options options = {
        .size = sizeof options,
        .origin = sharding->joining == JOINING_ORIGINS ? block->origin : NULL,
        .flags = sharding->joining == JOINING_FLAT ? AXF_BATCH_FLAT : 0,
        .mask = block_open(sharding, 1, block),
        .other = block_open(sharding, 2, block),
        .labels = block_open(sharding, 3, block),
    };
    attempt_note(sharding->attempt, "add", axf_state_add(state, batch, &options, NULL));
    axf_tensor_release(options.labels);
    axf_tensor_release(options.other);
    axf_tensor_release(options.mask);
    axf_tensor_release(batch);
}

// Returns how many pieces there are. None is empty.
static int block_cut(struct block *pieces, const struct sharding *sharding,
                     const struct block *block)
{
    struct random *random = sharding->random;
    bool ordered = sharding->joining != JOINING_ORIGINS;
    int axis = ordered ? 0 : (int)random_between(random, 0, sharding->views[0].rank - 1);
    int count = 0;
    for (int64_t done = 0; done < block->shape[axis]; count++) {
        int64_t left = block->shape[axis] - done;
        struct block piece = *block;
        piece.origin[axis] += done;
        piece.shape[axis] = count == MAX_PIECES - 1 ? left : random_between(random, 1, left);
        done += piece.shape[axis];
        int place = ordered ? count : (int)random_between(random, 0, count);
        pieces[count] = place < count ? pieces[place] : piece;
        pieces[place] = piece;
    }
    return count;
}

static axf_state *state_create(const struct sharding *sharding, const struct block *block,
                               const char *device)
{
    struct request_form form;
    request_form_init_query(&form, sharding->query, device);
    if (sharding->joining == JOINING_FLAT) {
        form.view.rank = 1;
        form.view.shape[0] = AXF_UNKNOWN_EXTENT;
        form.options.axes = NULL;
        form.options.axis_count = 0;
    } else if (sharding->query->input.axes & AXIS(0) && random_chance(sharding->random, 0.5)) {
        form.view.shape[0] = AXF_UNKNOWN_EXTENT;
    } else if (sharding->joining == JOINING_ROWS) {
        form.view.shape[0] = block->shape[0];
    }
    axf_state *state;
    attempt_note(sharding->attempt, "create",
                 axf_state_create(&state, service.client, form.view.dtype, (int)form.view.rank,
                                  form.view.shape, form.ops, form.op_count, &form.options, NULL));
    return state;
}

// With no state yet, it loads the saved one.
static void state_absorb(const struct sharding *sharding, axf_state **state, axf_state *part,
                         const char *device)
{
    struct attempt *attempt = sharding->attempt;
    axf_saved_state *saved = NULL;
    axf_merge_options options = {.size = sizeof options,
                                 .origin =
                                     sharding->joining == JOINING_ORIGINS ? &(int64_t){0} : NULL};
    if (*attempt->error || !attempt_note(attempt, "save", axf_state_save(&saved, part, NULL)))
        return;
    if (*state)
        attempt_note(attempt, "merge",
                     axf_state_merge(*state, saved->data, saved->size, &options, NULL));
    else
        attempt_note(attempt, "load",
                     axf_state_load(state, service.client, saved->data, saved->size, device, NULL));
    axf_saved_state_release(saved);
}

// NOLINTNEXTLINE(misc-no-recursion): to MAX_DEPTH
static axf_state *block_reduce(const struct sharding *sharding, const struct block *block,
                               int depth)
{
    struct random *random = sharding->random;
    bool elsewhere = depth > 0 && sharding->mixes_devices && random_chance(random, 0.5);
    const char *device = elsewhere ? "cpu" : service.device;
    // A loaded state can grow only along an axis that is reduced.
    bool loads =
        depth < MAX_DEPTH && sharding->query->input.axes & AXIS(0) && random_chance(random, 0.3);
    axf_state *state = loads ? NULL : state_create(sharding, block, device);

    struct block pieces[MAX_PIECES];
    int count = block_cut(pieces, sharding, block);
    for (int i = 0; i < count && !*sharding->attempt->error; i++) {
        if (state && (depth == MAX_DEPTH || random_chance(random, depth ? 0.6 : 0.25))) {
            block_add(sharding, state, &pieces[i]);
            continue;
        }
        axf_state *part = block_reduce(sharding, &pieces[i], depth + 1);
        state_absorb(sharding, &state, part, device);
        axf_state_release(part);
    }
    return state;
}

static void sharding_run(struct sharding *sharding)
{
    static const char *const joinings[] = {"rows in order", "blocks with origins", "flat runs"};
    const struct query *query = sharding->query;
    const struct trial *trials[OPERANDS] = {&query->input, &query->mask, &query->other,
                                            &query->labels};
    struct attempt *attempt = sharding->attempt;
    enum route route = (enum route)random_between(sharding->random, 0, ROUTE_RESIDENT);
    sharding->mixes_devices = route != ROUTE_RESIDENT;
    snprintf(attempt->name, sizeof attempt->name, "%s, %s", joinings[sharding->joining],
             route_name(route));
    for (int k = 0; k < OPERANDS; k++) {
        sharding->bases[k] = route_open(route, trials[k]);
        sharding->views[k] = query_broadcast(query, trials[k]).view;
    }

    struct block whole = {0};
    memcpy(whole.shape, query->input.view.shape, sizeof whole.shape);
    axf_state *state = block_reduce(sharding, &whole, 0);
    axf_result *result = NULL;
    if (!*attempt->error &&
        attempt_note(attempt, "finish", axf_state_finish(&result, state, NULL, NULL)))
        attempt_take(attempt, result, query);
    axf_result_release(result);
    axf_state_release(state);
    for (int k = 0; k < OPERANDS; k++)
        axf_tensor_release(sharding->bases[k]);
}

int shards_run(struct attempt *attempts, const struct query *query, struct random *random)
{
    int ways = query->input.axes == AXIS(query->input.view.rank) - 1 ? 3 : 2, count = 0;
    for (; count < ways && (count == 0 || !*attempts[count - 1].error); count++)
        sharding_run(&(struct sharding){.attempt = &attempts[count],
                                        .query = query,
                                        .random = random,
                                        .joining = (enum joining)count});
    return count;
}

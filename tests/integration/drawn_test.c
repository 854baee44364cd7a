// Reductions through the library, from every kind of buffer, against the reference.
#include "tests/integration/support/routes.h"

static void route_run(struct outcome *outcome, const struct runner *runner,
                      const struct trial *trial)
{
    enum route route = *(const enum route *)runner->context;
    struct request_form form;
    request_form_init(&form, trial, service.device);
    axf_tensor *input = route_open(route, trial), *outputs[OP_END] = {0};
    for (size_t i = 0; i < form.op_count && route == ROUTE_RESIDENT; i++) {
        outputs[i] = route_output(axf_op_result_dtype(form.ops[i], form.view.dtype),
                                  form.result_rank, form.result_shape);
        form.options.outputs = outputs;
    }

    axf_result *result;
    if (axf_reduce(&result, input, form.ops, form.op_count, &form.options, NULL) == AXF_OK)
        results_take(outcome, result, &form, trial);
    else
        failure_take(outcome);
    axf_result_release(result);
    for (size_t i = 0; i < form.op_count; i++)
        axf_tensor_release(outputs[i]);
    axf_tensor_release(input);
}

static void routes_open(struct harness *harness)
{
    static enum route routes[] = {ROUTE_SHARED, ROUTE_FILE, ROUTE_MEMORY, ROUTE_RESIDENT};
    harness_start(harness);
    harness_add(harness, &(struct runner){"shared", route_run, &routes[0], false});
    harness_add(harness, &(struct runner){"shared/again", route_run, &routes[0], true});
    harness_add(harness, &(struct runner){"file", route_run, &routes[1], false});
    harness_add(harness, &(struct runner){"memory", route_run, &routes[2], false});
    harness_add(harness, &(struct runner){"resident", route_run, &routes[3], false});
}

SERVICE_TEST(drawn_reductions)
{
    struct harness harness;
    routes_open(&harness);
    for (enum dtype dtype = DTYPE_NONE + 1; dtype < DTYPE_END; dtype++)
        harness_check_drawn(&harness, dtype, 40, 1 << 20);
    harness_finish(&harness);
}

// Inputs of several chunks, and results far larger than a packet.
SERVICE_TEST(large_reductions)
{
    static const struct {
        int64_t shape[2];
        uint32_t axes;
        uint64_t ops;
        bool swapped;
        int64_t offset;
    } rows[] = {
        {{2500, 5003}, AXES_ALL, OP_BIT(OP_SUM) | OP_BIT(OP_ARGMAX), false, 0},
        {{2500, 5003}, AXIS(0), OP_BIT(OP_MEAN) | OP_BIT(OP_STD), false, 8},
        {{2500, 5003}, AXIS(1), OP_BIT(OP_ARGMIN), true, 3},
        {{3, 4000001}, AXIS(0), OP_BIT(OP_MAX) | OP_BIT(OP_ARGMAX), false, 0},
    };
    struct harness harness;
    routes_open(&harness);
    struct trial block = trial_create(DTYPE_F64, SHAPE(2501, 5003), AXIS(1));
    trial_fill(&block, PATTERN_NORMAL, harness.seed);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        // Swapped and shifted, the same bytes are integers.
        struct trial trial =
            trial_shape(rows[i].swapped ? DTYPE_I64 : DTYPE_F64, 2, rows[i].shape, rows[i].axes);
        trial.data = block.data;
        trial.bytes = block.bytes;
        trial.view.swapped = rows[i].swapped;
        trial.view.offset = rows[i].offset;
        trial.options.ops = rows[i].ops;
        if (harness_next(&harness))
            harness_check(&harness, &trial);
    }
    trial_destroy(&block);
    harness_finish(&harness);
}

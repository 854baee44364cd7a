#include "tests/integration/support/routes.h"

#include "tests/support/memory.h"

void results_take(struct outcome *outcome, const axf_result *result,
                  const struct request_form *form, const struct trial *trial)
{
    char *next = outcome->memory = memory_take(trial_outputs(trial) * form->op_count, 8);
    for (size_t i = 0; i < form->op_count; i++) {
        enum op op = (enum op)form->ops[i];
        size_t bytes = (size_t)trial_result_bytes(trial, op);
        axf_tensor *tensor = axf_result_tensor(result, i);
        const axf_view *view = axf_tensor_view(tensor);
        if (view->dtype != (axf_dtype)op_result_dtype(op, trial->view.dtype) ||
            view->rank != form->result_rank ||
            memcmp(view->shape, form->result_shape, sizeof(int64_t) * view->rank) != 0)
            snprintf(outcome->error, sizeof outcome->error, "%s has the wrong form", op_name(op));
        else if (form->options.outputs)
            MUST(axf_download(next, bytes, tensor, NULL));
        else if (bytes)
            memcpy(next, axf_result_data(result, i), bytes);
        outcome->results[op] = next;
        next += bytes;
    }
    if (strncmp(axf_result_device(result), service.device, strlen(service.device)) != 0)
        snprintf(outcome->error, sizeof outcome->error, "ran on %s", axf_result_device(result));
}

void failure_take(struct outcome *outcome)
{
    outcome->overflowed = strstr(axf_message(service.client), "overflows its 64 bits");
    if (!outcome->overflowed)
        snprintf(outcome->error, sizeof outcome->error, "%s", axf_message(service.client));
}

bool attempt_note(struct attempt *attempt, const char *call, axf_status status)
{
    if (status != AXF_OK && !*attempt->error)
        snprintf(attempt->error, sizeof attempt->error, "%s: %s", call,
                 axf_message(service.client));
    return !*attempt->error;
}

static axf_view result_view(const struct query *query, int number)
{
    const struct view *input = &query->input.view;
    axf_view view = {.dtype = (axf_dtype)query_result_dtype(query, number)};
    for (int axis = 0; axis < input->rank; axis++)
        if (!(query->input.axes & AXIS(axis)))
            view.shape[view.rank++] = input->shape[axis];
    if (query->group_count)
        view.shape[view.rank++] = query->group_count;
    if (query_result_depth(query, number))
        view.shape[view.rank++] = query_result_depth(query, number);
    return view;
}

void attempt_take(struct attempt *attempt, const axf_result *result, const struct query *query)
{
    if (strncmp(axf_result_device(result), service.device, strlen(service.device)) != 0)
        snprintf(attempt->error, sizeof attempt->error, "ran on %s", axf_result_device(result));
    for (int i = 0; i < query->op_count && !*attempt->error; i++) {
        axf_tensor *tensor = axf_result_tensor(result, (size_t)i);
        const axf_view *view = axf_tensor_view(tensor), expected = result_view(query, i);
        size_t bytes = (size_t)query_result_bytes(query, i);
        attempt->results[i] = memory_take((int64_t)bytes, 1);
        if (view->dtype != expected.dtype || view->rank != expected.rank ||
            memcmp(view->shape, expected.shape, sizeof(int64_t) * (size_t)view->rank) != 0)
            snprintf(attempt->error, sizeof attempt->error, "%s has the wrong form",
                     op_name(query->ops[i]));
        else if (!axf_tensor_data(tensor))
            attempt_note(attempt, "download",
                         axf_download(attempt->results[i], bytes, tensor, NULL));
        else if (bytes)
            memcpy(attempt->results[i], axf_tensor_data(tensor), bytes);
    }
}

static void outputs_make(axf_tensor **outputs, const struct query *query)
{
    for (int i = 0; i < query->op_count; i++) {
        axf_view view = result_view(query, i);
        outputs[i] = route_output(view.dtype, (int)view.rank, view.shape);
    }
}

// `operands` are in the order of their roles.
static void operands_reduce(struct attempt *attempt, const struct query *query,
                            axf_tensor *const *operands, bool resident_outputs)
{
    struct request_form form;
    axf_tensor *outputs[QUERY_MAX_OPS] = {0};
    request_form_init_query(&form, query, service.device);
    form.options.mask = operands[1];
    form.options.other = operands[2];
    form.options.labels = operands[3];
    if (resident_outputs) {
        outputs_make(outputs, query);
        form.options.outputs = outputs;
    }
    axf_result *result;
    if (attempt_note(
            attempt, "reduce",
            axf_reduce(&result, operands[0], form.ops, form.op_count, &form.options, NULL)))
        attempt_take(attempt, result, query);
    axf_result_release(result);
    for (int i = 0; i < query->op_count; i++)
        axf_tensor_release(outputs[i]);
}

static void repeat_check(struct attempt *again, const struct attempt *first,
                         const struct query *query)
{
    for (int i = 0; i < query->op_count && !*again->error && !*first->error; i++)
        if (memcmp(again->results[i], first->results[i], (size_t)query_result_bytes(query, i)) != 0)
            snprintf(again->error, sizeof again->error, "the bits of %s did not repeat",
                     op_name(query->ops[i]));
}

int routes_run(struct attempt *attempts, const struct query *query, struct random *random)
{
    enum {
        OPERANDS = 4,
        ATTEMPTS = 4
    };
    const struct trial *trials[OPERANDS] = {&query->input, &query->mask, &query->other,
                                            &query->labels};
    axf_tensor *resident[OPERANDS];
    for (int k = 0; k < OPERANDS; k++)
        resident[k] = route_open(ROUTE_RESIDENT, trials[k]);
    bool resident_outputs = query->op_count <= 4 && random_chance(random, 0.5);

    int count = 0;
    // After a failure the daemon may be gone, and the case must still be printed.
    for (; count < ATTEMPTS && (count == 0 || !*attempts[count - 1].error); count++) {
        struct attempt *attempt = &attempts[count];
        axf_tensor *operands[OPERANDS], *opened[OPERANDS] = {0};
        int used = 0;
        for (int k = 0; k < OPERANDS; k++) {
            enum route route =
                count < 2 ? ROUTE_RESIDENT : (enum route)random_between(random, 0, ROUTE_STREAM);
            opened[k] = route == ROUTE_RESIDENT ? NULL : route_open(route, trials[k]);
            operands[k] = opened[k] ? opened[k] : resident[k];
            used += snprintf(attempt->name + used, sizeof attempt->name - (size_t)used, "%s%s",
                             k ? "/" : "", operands[k] ? route_name(route) : "-");
        }
        operands_reduce(attempt, query, operands, count < 2 && resident_outputs);
        if (count == 1)
            repeat_check(attempt, attempts, query);
        for (int k = 0; k < OPERANDS; k++)
            axf_tensor_release(opened[k]);
    }
    for (int k = 0; k < OPERANDS; k++)
        axf_tensor_release(resident[k]);
    return count;
}

// Each device writes its results into one table, with a row for each operation and a word in it for
// each tensor. The host then fetches a GPU's table in one copy, which is its only wait.
#include "client/embedded/foreach.h"

#include "client/embedded/backlog.h"
#include "client/embedded/driver.h"
#include "client/embedded/reduce.h"
#include "client/embedded/run.h"

#include <stdlib.h>

struct table {
    struct buffer *host; // NULL until the device has a tensor
    struct buffer *gpu;
    char device[DEVICE_NAME_BYTES];
};

// One launch's results lie end to end in each row, from the word `slot` on.
struct entry {
    const struct table *table;
    enum dtype dtype;
    int place; // within that launch
    size_t slot;
};

struct foreach {
    axf_client *client;
    struct spec spec;
    axf_result *result;
    int result_sizes[SPEC_MAX_OPS];
    struct table tables[1 + MAX_GPUS]; // the CPU's comes first
    struct backlog backlog;
    struct entry *held[BACKLOG_MAX_COUNT]; // the backlog's
    size_t capacity, count, slot_count;
    struct entry entries[];
};

struct foreach *foreach_begin(axf_client *client, const axf_op *ops, size_t op_count,
                              const axf_reduce_options *options, size_t capacity)
{
    axf_reduce_options whole = *options;
    whole.axes = NULL;
    whole.axis_count = 0;
    struct spec spec;
    if (!call_begin(client, NULL) ||
        !spec_import(&spec, &(axf_view){.dtype = AXF_F64}, ops, op_count, &whole, &client->error))
        return NULL;
    struct foreach *foreach = calloc(1, sizeof *foreach + capacity * sizeof(struct entry));
    axf_result *result = calloc(1, sizeof *result + op_count * sizeof(axf_tensor));
    if (!foreach || !result) {
        free(foreach);
        free(result);
        host_memory_refuse(&client->error);
        return NULL;
    }
    result->ready = true;
    result->count = op_count;
    foreach->client = client;
    foreach->spec = spec;
    foreach->result = result;
    foreach->capacity = capacity;
    return foreach;
}

static int64_t row_bytes(const struct foreach *foreach)
{
    return (int64_t)foreach->capacity * WORD_BYTES;
}

// All of one of a table's buffers.
static axf_tensor table_tensor(struct buffer *buffer)
{
    return (axf_tensor){buffer,
                        {.dtype = AXF_U8, .rank = 1, .shape = {buffer->size}, .strides = {1}}};
}

// With a NULL `gpu` it is on the CPU.
static bool run_begin_table(struct run *run, struct table **found, struct foreach *foreach,
                            const struct own_gpu *gpu)
{
    if (!run_begin(run, foreach->client, gpu))
        return false;
    struct table *table = *found = &foreach->tables[gpu ? 1 + gpu->ordinal : 0];
    const int64_t bytes = row_bytes(foreach) * (int64_t)foreach->spec.op_count;
    if (!table->host)
        table->host = buffer_create_local(foreach->client, (size_t)bytes);
    if (gpu && !table->gpu)
        table->gpu = embedded_allocate(foreach->client, gpu, bytes);
    if (table->host && (!gpu || table->gpu)) {
        memcpy(table->device, run->device->name, sizeof run->device->name);
        return true;
    }
    run->error = foreach->client->error;
    return run_end(run, false);
}

static struct storage *table_bind(int64_t *offset, struct run *run, const struct table *table)
{
    const axf_tensor tensor = table_tensor(table->gpu ? table->gpu : table->host);
    struct view view;
    struct storage *storage = run_bind(&view, run, &tensor);
    *offset = storage ? view.offset : 0;
    return storage;
}

// Launches those of the backlog that have this dtype.
static bool dtype_launch(struct run *run, struct foreach *foreach, const struct table *table,
                         struct ref words, enum dtype dtype)
{
    const struct backlog *backlog = &foreach->backlog;
    struct segment segments[BACKLOG_MAX_COUNT];
    int count = 0;
    for (int i = 0; i < backlog->count; i++) {
        if (foreach->held[i]->dtype == dtype) {
            *foreach->held[i] = (struct entry){table, dtype, count, foreach->slot_count};
            segments[count++] = backlog->segments[i];
        }
    }
    struct ref results[SPEC_MAX_OPS];
    for (size_t i = 0; i < foreach->spec.op_count; i++)
        results[i] = ref_add(words, (int64_t)i * row_bytes(foreach) +
                                        (int64_t)foreach->slot_count * WORD_BYTES);
    foreach->slot_count += (size_t)count;
    foreach->spec.input.dtype = dtype;
    return segments_reduce(run->device, &foreach->spec, segments, count, results, &run->error);
}

bool foreach_launch(struct foreach *foreach)
{
    struct backlog *backlog = &foreach->backlog;
    if (backlog->count == 0)
        return true;
    struct run run;
    struct table *table;
    if (!call_begin(foreach->client, NULL) ||
        !run_begin_table(&run, &table, foreach, &backlog->place))
        return false;
    int64_t offset;
    const struct storage *words = table_bind(&offset, &run, table);
    bool launched = words != NULL;
    for (int i = 0; i < backlog->count && launched; i++)
        if (!foreach->held[i]->table)
            launched = dtype_launch(&run, foreach, table, (struct ref){words->data, offset},
                                    foreach->held[i]->dtype);
    launched = run_end(&run, launched);
    backlog_clear(backlog);
    return launched;
}

static bool entry_plan(struct run *run, const struct foreach *foreach, const struct entry *entry)
{
    struct pipeline *pipeline = &run->pipeline;
    int64_t offset;
    struct storage *words = table_bind(&offset, run, entry->table);
    if (!words)
        return false;
    struct spec spec = foreach->spec;
    spec.input = pipeline->operands[ROLE_INPUT].view;
    spec.axes = view_all_axes(&spec.input);
    spec.op_count = 0;
    for (size_t i = 0; i < foreach->spec.op_count; i++) {
        const enum op op = foreach->spec.ops[i];
        if (op_needs_elements(op) && view_elements(&spec.input) == 0)
            continue;
        spec_add_op(&spec, op, foreach->spec.parameters[i], &run->error);
        int output = pipeline_add_output(pipeline, words,
                                         offset + (int64_t)i * row_bytes(foreach) +
                                             (int64_t)entry->slot * WORD_BYTES,
                                         WORD_BYTES);
        pipeline_add_result(pipeline, op, output, 0, dtype_size(spec_result_dtype(&spec, op)));
    }
    pipeline_plan_reduce(pipeline, &spec);
    return true;
}

enum holding foreach_hold(struct foreach *foreach, const struct own_gpu *memory,
                          const axf_view *view)
{
    struct backlog *backlog = &foreach->backlog;
    if (!backlog_can_hold(memory, view, &foreach->spec))
        return HOLDING_DECLINED;
    if (backlog_is_full(backlog, memory, view) && !foreach_launch(foreach))
        return HOLDING_FAILED;
    struct entry *entry = foreach->held[backlog->count] = &foreach->entries[foreach->count++];
    entry->dtype = (enum dtype)view->dtype;
    backlog_add(backlog, memory, view);
    return HOLDING_DONE;
}

bool foreach_add(struct foreach *foreach, const axf_tensor *input, const axf_tensor *other)
{
    struct entry *entry = &foreach->entries[foreach->count++];
    entry->dtype = (enum dtype)input->view.dtype;
    axf_tensor operands[ROLE_COUNT] = {[ROLE_INPUT] = *input};
    if (other)
        operands[ROLE_OTHER] = *other;
    const struct buffer *gpu = gpu_find(operands, ROLE_COUNT);
    struct run run;
    struct table *table;
    if (!call_begin(foreach->client, NULL) ||
        !run_begin_table(&run, &table, foreach, gpu ? &gpu->gpu : NULL))
        return false;
    entry->table = table;
    entry->slot = foreach->slot_count++;
    return run_end(&run, run_read(&run, operands, ROLE_COUNT) && entry_plan(&run, foreach, entry) &&
                             run_execute(&run));
}

bool foreach_wait(struct foreach *foreach)
{
    if (!call_begin(foreach->client, NULL) || !foreach_launch(foreach))
        return false;
    for (const struct table *table = foreach->tables; table <= foreach->tables + MAX_GPUS;
         table++) {
        if (!table->gpu)
            continue;
        const axf_tensor to = table_tensor(table->host), from = table_tensor(table->gpu);
        if (!embedded_copy(&to, &from))
            return false;
    }
    return true;
}

// The result's tensors borrow the table.
const axf_result *foreach_result(struct foreach *foreach, size_t index)
{
    const struct entry *entry = &foreach->entries[index];
    axf_result *result = foreach->result;
    const bool alike = result->tensors->buffer && foreach->spec.input.dtype == entry->dtype;
    foreach->spec.input.dtype = entry->dtype;
    for (size_t i = 0; i < result->count; i++) {
        axf_tensor *tensor = &result->tensors[i];
        if (!alike) {
            const enum dtype dtype = spec_result_dtype(&foreach->spec, foreach->spec.ops[i]);
            tensor->view.dtype = (axf_dtype)dtype;
            foreach->result_sizes[i] = dtype_size(dtype);
        }
        tensor->buffer = entry->table->host;
        tensor->view.offset = (int64_t)i * row_bytes(foreach) + (int64_t)entry->slot * WORD_BYTES +
                              (int64_t)entry->place * foreach->result_sizes[i];
    }
    memcpy(result->device, entry->table->device, sizeof result->device);
    return result;
}

void foreach_end(struct foreach *foreach)
{
    if (!foreach)
        return;
    for (struct table *table = foreach->tables; table <= foreach->tables + MAX_GPUS; table++) {
        buffer_unreference(table->host);
        buffer_unreference(table->gpu);
    }
    free(foreach->result);
    free(foreach);
}

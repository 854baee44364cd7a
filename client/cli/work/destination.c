#include "client/cli/work/destination.h"

#include "client/cli/work/overwrite.h"
#include "client/cli/work/report.h"
#include "client/formats/output.h"
#include "client/jobs/resident.h"
#include "client/terminal/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_name(const char *operand)
{
    return operand && operand[0] == '@';
}

static bool count_check(const char *to, size_t count)
{
    struct failure failure;
    if (!is_name(to))
        return output_check(to, count, &failure) || complain("%s: %s", to, failure.text);
    return count == 1 || complain("%s: a name holds exactly one result, not %zu; pick one (--match "
                                  "picks among a file's tensors)",
                                  to, count);
}

bool destination_open(struct destination *destination, struct work *work, const char *to,
                      size_t input_count, size_t op_count)
{
    *destination = (struct destination){.work = work, .to = to, .input_count = input_count};
    const struct options *options = work->options;
    if (!is_name(to) && (options->given & OPTIONS_NAMING))
        return complain("--ttl and --share are for a tensor that is written to @NAME");
    if (!to)
        return true;
    if (strcmp(to, "-") == 0 && (options->given & OPTION_BIT(JSON)))
        return complain("--json and the tensor cannot both go to standard output");
    if (is_name(to) && strchr(to, '/'))
        return complain("%s: only your own names can be written; leave out USER/", to);
    work->output = is_name(to) ? NULL : to;
    return count_check(to, input_count * op_count) && (is_name(to) || overwrite_check(work, to));
}

// Comes before any work on a source, whose every tensor is to give `count` results.
static bool destination_admit(struct destination *destination, const struct source *source,
                              size_t count)
{
    const char *to = destination->to;
    bool admitted = count_check(to, source->count * count);
    if (admitted && !is_name(to)) {
        if (!destination->save)
            destination->save = save_open(destination->work, to);
        admitted = destination->save && save_narrow(destination->save);
    }
    destination->work->job.abandoned |= !admitted;
    return admitted;
}

bool destination_close(struct destination *destination, bool complete)
{
    if (destination->save)
        complete = save_close(destination->save, complete);
    destination->save = NULL;
    return complete;
}

// Looking the name up finds a bad one before the work is done, not after.
static bool name_probe(struct work *work, const char *to)
{
    axf_tensor *old = NULL;
    axf_status status = axf_tensor_from_name(&old, work->job.client, to + 1, NULL);
    axf_tensor_release(old);
    return status == AXF_ERROR_NOT_FOUND || job_check(&work->job, status);
}

static bool name_store(struct destination *destination, const struct source *source,
                       axf_tensor *from, const struct output_spec *spec)
{
    struct work *work = destination->work;
    const char *to = destination->to;
    const struct options *options = work->options;
    axf_view view;
    if (!output_spec_view(&view, spec, 0, axf_tensor_view(from), &work->job))
        return false;
    axf_name_options naming = {.size = sizeof naming,
                               .ttl_ms = options->ttl_ms,
                               .flags = options->given & OPTION_BIT(SHARE) ? AXF_NAME_SHARE : 0};

    // A failure of the name or of its memory is the destination's, and one of the work the
    // source's.
    axf_tensor *tensor = NULL;
    const char *subject = work->job.subject, *member = work->job.tensor;
    job_blame(&work->job, to, NULL);
    bool done = name_probe(work, to) &&
                job_check(&work->job,
                          resident_create(&tensor, work->job.client, &view,
                                          options->device ? options->device : source->home, NULL));
    job_blame(&work->job, subject, member);
    struct operands operands = output_spec_operands(spec, from);
    done = done && source_check(source, output_spec_run(NULL, spec, &tensor, &operands, NULL));
    job_blame(&work->job, to, NULL);
    done = done && job_check(&work->job, axf_name_set(tensor, to + 1, &naming, NULL));
    job_blame(&work->job, subject, member);
    if (done)
        snprintf(destination->device, sizeof destination->device, "%s", axf_tensor_device(tensor));
    axf_tensor_release(tensor);
    return done;
}

static bool result_declare(struct destination *destination, const struct source *source,
                           const char *name, const axf_view *view, const char *const *labels)
{
    bool bare = destination->input_count == 1 && !source->many;
    char *key;
    if (asprintf(&key, "%s%s%s", bare ? "" : source->key, bare ? "" : "/", name) < 0)
        return complain("out of memory");
    bool declared = save_declare(destination->save, key, view, labels);
    free(key);
    return declared;
}

// 0 if there are none to store.
static int64_t edges_count(const struct destination *destination, const struct reduce_args *args)
{
    return (args_traits(args) & OP_BINNED) && save_is_roomy(destination->save)
               ? args->options.bin_count + 1
               : 0;
}

static bool edges_store(struct destination *destination, const struct reduce_args *args,
                        axf_dtype input)
{
    int64_t count = edges_count(destination, args);
    if (count == 0)
        return true;
    double *values = calloc((size_t)count, sizeof *values);
    if (!values)
        return complain("out of memory");
    const struct edges edges = args_edges(args, input);
    for (int64_t i = 0; i < count; i++)
        values[i] = edges_at(&edges, i);
    bool stored = save_held(destination->save, values, (size_t)count * sizeof *values);
    free(values);
    return stored;
}

// `outcome` is NULL if the work is still to be done.
static bool results_declare(struct destination *destination, const struct source *source,
                            const struct output_spec *spec, const struct outcome *outcome)
{
    const struct reduce_args *args = spec->args;
    int64_t rank = source->view.rank;
    const char *const *labels = rank > 0 && spec->kept >> (rank - 1) & 1 ? source->labels : NULL;
    if (args->options.group_count)
        labels = args->groups;
    for (size_t i = 0; i < spec->count; i++) {
        axf_view view;
        if (outcome)
            view = outcome->views[i];
        else if (!output_spec_view(&view, spec, i, &source->view, source->job))
            return false;
        const bool own_axis = op_traits((enum op)args->ops[i]) & (OP_BINNED | OP_TOP);
        if (!result_declare(destination, source, args->names[i], &view, own_axis ? NULL : labels))
            return false;
    }
    axf_view edges = {.dtype = AXF_F64, .rank = 1, .shape = {edges_count(destination, args)}};
    if (edges.shape[0] > 0 && !result_declare(destination, source, "histogram_edges", &edges, NULL))
        return false;
    if (destination->input_count == 1 && source->count == 1)
        save_seal(destination->save);
    return true;
}

bool destination_reduce(struct destination *destination, struct source *source,
                        const struct reduce_args *args)
{
    struct output_spec spec;
    if (!output_spec_reduce(&spec, &source->view, args, source->job) ||
        !destination_admit(destination, source, args->count) || !source_measure(source))
        return false;
    if (is_name(destination->to))
        return source_attach(source) && name_store(destination, source, source->tensor, &spec);
    if (!results_declare(destination, source, &spec, NULL))
        return false;
    // The edges take their turn even after a failure, so that later tensors keep their numbers.
    bool made = save_made(destination->save, source, &spec);
    return !source->job->abandoned && edges_store(destination, args, source->view.dtype) && made;
}

static bool result_name(struct destination *destination, const struct source *source,
                        const axf_view *view, const void *data)
{
    struct output_spec copy = output_spec_copy(view);
    axf_view packed = *view;
    packed.offset = 0;
    axf_tensor *tensor = NULL;
    bool done = job_check(source->job, axf_tensor_from_memory(&tensor, source->job->client, data,
                                                              packed_bytes(view), &packed)) &&
                name_store(destination, source, tensor, &copy);
    axf_tensor_release(tensor);
    return done;
}

bool destination_store(struct destination *destination, const struct source *source,
                       const struct reduce_args *args, const struct outcome *outcome)
{
    if (!destination_admit(destination, source, args->count))
        return false;
    if (is_name(destination->to))
        return result_name(destination, source, &outcome->views[0], outcome->data[0]);
    // Only labels need the axes, and a source that has any has the rank that was asked about.
    struct output_spec spec = {.args = args, .count = args->count};
    bool done = (!source->labels || output_spec_reduce(&spec, &source->view, args, source->job)) &&
                results_declare(destination, source, &spec, outcome);
    for (size_t i = 0; done && i < args->count; i++)
        done = save_held(destination->save, outcome->data[i], packed_bytes(&outcome->views[i]));
    return done && edges_store(destination, args, outcome->input.dtype);
}

static bool tensor_select(struct source *source, size_t index)
{
    return source_select(source, index) && source_measure(source);
}

// Labels belong to the last axis, so a lone column keeps its name as a matrix of one column.
static bool copy_declare(struct save *save, const struct source *source)
{
    const char *column = save_is_table(save) ? source_column(source) : NULL;
    axf_view view = source->view;
    if (column)
        view.shape[view.rank++] = 1;
    return save_declare(save, source->key, &view, column ? &column : source->labels);
}

// All are declared first, so that a refusal comes at once and each element is written once.
static bool tensors_save(struct save *save, struct source *source)
{
    for (size_t i = 0; i < source->count; i++)
        if (!tensor_select(source, i) || !copy_declare(save, source))
            return false;
    save_annotate(save, source);
    save_seal(save);
    for (size_t i = 0; i < source->count; i++) {
        if (!tensor_select(source, i))
            return false;
        struct output_spec spec = output_spec_copy(&source->view);
        if (!save_made(save, source, &spec))
            return false;
    }
    return true;
}

static bool tensors_copy(struct destination *destination, struct source *source)
{
    if (!is_name(destination->to))
        return tensors_save(destination->save, source);
    if (!tensor_select(source, 0) || !source_attach(source))
        return false;
    struct output_spec spec = output_spec_copy(&source->view);
    return name_store(destination, source, source->tensor, &spec);
}

static void copy_print_json(const char *to, const struct source *source, const char *device)
{
    report_print_head(source->path, source->name, &source->view, NULL);
    json_print_text(",\"destination\":", to);
    printf(",\"bytes\":%" PRIu64, packed_bytes(&source->view));
    json_print_text(",\"device\":", *device ? device : NULL);
    puts("}");
}

bool destination_copy(struct work *work, const char *to, const char *from)
{
    struct destination destination;
    if (!destination_open(&destination, work, to, 1, 1))
        return false;
    if (!is_name(to) && work->options->device)
        return complain("--device says where @NAME is kept, and %s is a file", to);
    struct locator locator = locator_of(from, &work->options->input);
    struct source source;
    bool done = source_open(&source, &work->job, &locator, (struct reading){0}) &&
                destination_admit(&destination, &source, 1) &&
                tensors_copy(&destination, &source) && source_report(&source, 0);
    done = destination_close(&destination, done);
    for (size_t i = 0; done && (work->options->given & OPTION_BIT(JSON)) && i < source.count; i++) {
        done = tensor_select(&source, i);
        if (done)
            copy_print_json(to, &source, destination.device);
    }
    job_begin(&work->job, NULL);
    source_close(&source);
    return done;
}

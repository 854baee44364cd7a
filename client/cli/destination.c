#include "client/cli/destination.h"

#include "client/cli/progress.h"
#include "client/cli/report.h"
#include "client/cli/save.h"
#include "client/cli/text.h"
#include "client/formats/output.h"

#include <inttypes.h>
#include <string.h>

enum {
    DEVICE_BYTES = 32
};

static bool is_name(const char *operand)
{
    return operand && operand[0] == '@';
}

char *name_operand(const char *name)
{
    char *operand;
    if (asprintf(&operand, "@%s", name + is_name(name)) >= 0)
        return operand;
    complain("out of memory");
    return NULL;
}

bool destination_check(struct work *work, const char *to, size_t count)
{
    const struct options *options = work->options;
    if (!is_name(to) && (options->given & OPTIONS_NAMING))
        return complain("--ttl and --share are for a tensor that is written to @NAME");
    if (!to)
        return true;
    if (strcmp(to, "-") == 0 && (options->given & OPTION_BIT(JSON)))
        return complain("--json and the tensor cannot both go to standard output");
    struct failure failure;
    if (!is_name(to))
        return output_check(to, count, &failure) || complain("%s: %s", to, failure.text);
    if (strchr(to, '/'))
        return complain("%s: only your own names can be written; leave out USER/", to);
    return count == 1 ||
           complain(
               "%s: a name holds exactly one result, not %zu; give one operation and one input", to,
               count);
}

// Looking the name up finds a bad one before the work is done, not after.
static bool name_check(struct work *work, const char *to)
{
    axf_tensor *old = NULL;
    axf_status status = axf_tensor_from_name(&old, work->client, to + 1, NULL);
    axf_tensor_release(old);
    return status == AXF_ERROR_NOT_FOUND || work_check(work, status);
}

// The one asked for; else the source's own; else the first GPU, and failing that the CPU.
static bool device_choose(char device[DEVICE_BYTES], struct work *work, const struct source *source)
{
    const char *chosen = work->options->device;
    if (!chosen && source->resident)
        chosen = axf_tensor_device(source->resident);
    axf_info *info = NULL;
    if (!chosen && !work_check(work, axf_info_get(&info, work->client, NULL)))
        return false;
    for (size_t i = 0; !chosen && info && i < info->device_count; i++)
        if (strcmp(info->devices[i]->name, "cpu") != 0)
            chosen = info->devices[i]->name;
    snprintf(device, DEVICE_BYTES, "%s", chosen ? chosen : "cpu");
    axf_info_release(info);
    return true;
}

// Leaves the device that holds it in `device`.
static bool name_store(char device[DEVICE_BYTES], struct work *work, const char *to,
                       const struct source *source, axf_tensor *from, const struct recipe *recipe)
{
    const struct options *options = work->options;
    const axf_view *view = &recipe->result;
    axf_tensor_options create = {.size = sizeof create, .device = device};
    axf_name_options naming = {.size = sizeof naming,
                               .ttl_ms = options->ttl_ms,
                               .flags = options->given & OPTION_BIT(SHARE) ? AXF_NAME_SHARE : 0};

    // A failure of the name or of its memory is the destination's, and one of the work the
    // source's.
    axf_tensor *tensor = NULL;
    work->subject = to;
    bool done = name_check(work, to) && device_choose(device, work, source) &&
                work_check(work, axf_tensor_create(&tensor, work->client, view->dtype,
                                                   (int)view->rank, view->shape, &create, NULL));
    work->subject = source->operand;
    done = done && work_check(work, recipe_run(NULL, recipe, tensor, from, NULL));
    work->subject = to;
    done = done && work_check(work, axf_name_set(tensor, to + 1, &naming, NULL));
    work->subject = source->operand;
    if (done)
        snprintf(device, DEVICE_BYTES, "%s", axf_tensor_device(tensor));
    axf_tensor_release(tensor);
    return done;
}

// `device` is left alone for a file.
static bool source_store(char device[DEVICE_BYTES], struct work *work, const char *to,
                         struct source *source, const struct recipe *recipe)
{
    if (!is_name(to))
        return save_made(work, to, source, recipe);
    return source_attach(source, work) &&
           name_store(device, work, to, source, source->tensor, recipe);
}

bool destination_store(struct work *work, const char *to, struct source *source,
                       const struct recipe *recipe)
{
    char device[DEVICE_BYTES];
    return source_store(device, work, to, source, recipe);
}

bool destination_store_result(struct work *work, const char *to, const struct source *source,
                              const axf_result *result, axf_op op)
{
    axf_tensor *tensor = axf_result_tensor(result, 0);
    if (!is_name(to))
        return save_held(to, axf_op_name(op), tensor);
    char device[DEVICE_BYTES];
    struct recipe recipe;
    return recipe_copy(&recipe, axf_tensor_view(tensor), work) &&
           name_store(device, work, to, source, tensor, &recipe);
}

static void copy_print_json(const char *to, const char *from, const axf_view *view,
                            const char *device)
{
    progress_erase();
    fputs("{\"source\":", stdout);
    text_print_json(stdout, from);
    fputs(",\"destination\":", stdout);
    text_print_json(stdout, to);
    putchar(',');
    report_print_layout(view);
    printf(",\"bytes\":%" PRIu64 ",\"device\":", packed_bytes(view));
    if (*device)
        text_print_json(stdout, device);
    else
        fputs("null", stdout);
    puts("}");
}

bool destination_copy(struct work *work, const char *to, const char *from)
{
    if (!destination_check(work, to, 1))
        return false;
    if (!is_name(to) && work->options->device)
        return complain("--device says where @NAME is kept, and %s is a file", to);
    struct source source;
    struct recipe recipe;
    char device[DEVICE_BYTES] = "";
    bool done = source_open(&source, work, from) &&
                (source.count == 1 || work_fail(work, "it does not hold exactly one tensor")) &&
                source_select(&source, work, 0) && recipe_copy(&recipe, &source.view, work) &&
                source_store(device, work, to, &source, &recipe);
    if (done && (work->options->given & OPTION_BIT(JSON)))
        copy_print_json(to, from, &recipe.result, device);
    source_close(&source);
    return done;
}

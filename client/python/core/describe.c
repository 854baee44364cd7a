// Describing and checking: of one tensor, of each in a file, and of each in a list. A training loop
// gives hundreds at every step, so a list's are launched while the later ones are still being read,
// and their objects are made while the GPU works.
#include "client/python/core/description.h"
#include "client/python/core/sheet.h"
#include "client/python/core/values.h"

#include "client/common/shape.h"
#include "client/jobs/check.h"
#include "client/jobs/describe_all.h"
#include "client/jobs/reduce_args.h"
#include "client/jobs/walk.h"
#include "client/lib/embedded.h"

// (nan, inf, beyond, first, zeros), or None if it is clean.
static PyObject *findings_create(const axf_view *view, const axf_result *result,
                                 struct check_rules rules)
{
    struct check_findings found;
    check_findings_read(&found, view, result, rules);
    if (found.clean)
        Py_RETURN_NONE;
    return Py_BuildValue("LLLNO", (long long)found.nans, (long long)found.infinities,
                         (long long)found.beyond, shape_tuple(found.first, view->rank),
                         found.zeros ? Py_True : Py_False);
}

// (describer, x, mask, device)
static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct describer describer;
    PyObject *x, *where;
    axf_reduce_options options = {.size = sizeof options};
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "O&OOz#", describer_read, &describer, &x, &where,
                          &options.device, &length))
        return NULL;
    struct py_call call;
    struct operand *input, *mask;
    axf_tensor *tensor;
    axf_result *result = NULL;
    call_init(&call);
    bool done =
        input_read_first(&input, &call, x, "") && operand_read(&mask, &call, where, "") &&
        call_connect(&call, &options.device) && mask_attach(&options.mask, &call, mask, false) &&
        operand_attach(&tensor, &call, input,
                       (struct reading){.use = table_use_of(&options), .rounded = true}, false) &&
        UNLOCKED(&call, operands_check(&call, describe_start(&result, tensor, &options, NULL)));
    PyObject *description = done ? description_create(&describer, &tensor->view, result, 0) : NULL;
    axf_result_release(result);
    describer_clear(&describer);
    return call_finish(&call, description);
}

// ---- Each tensor of a file ----------------------------------------------------------------------

struct survey {
    struct py_call call;
    struct describer describer;
    bool checking;
    struct check_rules rules;
    struct py_sheet sheet;
    const char *device;
    PyObject *found; // a list
};

// Takes what was found, which is NULL for a failure, and gives the GIL back.
static bool survey_keep(struct survey *survey, const char *name, PyObject *found)
{
    bool kept = found && list_append(survey->found,
                                     Py_BuildValue("NN", PyUnicode_DecodeFSDefault(name), found));
    gil_release(&survey->call);
    return kept;
}

static bool described_keep(void *context, const struct described *described)
{
    struct survey *survey = context;
    const struct visit *visit = described->visit;
    gil_regain(&survey->call, true);
    return survey_keep(
        survey, described->column ? described->column : visit->key,
        description_create(&survey->describer, &described->view, visit->result, described->place));
}

static axf_status visit_check(void *context, struct visit *visit)
{
    const struct survey *survey = context;
    return check_start(&visit->result, visit->tensor,
                       check_rules_for(survey->rules, visit->name, visit->counter), survey->device,
                       &visit->request);
}

static bool findings_keep(void *context, const struct visit *visit)
{
    struct survey *survey = context;
    const struct check_rules rules = check_rules_for(survey->rules, visit->name, visit->counter);
    gil_regain(&survey->call, true);
    return survey_keep(survey, visit->key,
                       findings_create(&visit->tensor->view, visit->result, rules));
}

static bool input_survey(struct survey *survey, const struct locator *locator)
{
    const struct walker checker = {.start = visit_check,
                                   .finish = findings_keep,
                                   .context = survey,
                                   .strict = true,
                                   .reading = {.every = true, .rounded = true},
                                   .refused = REMARK_DOUBT | REMARK_FLAW};
    const struct describing describing = {.device = survey->device,
                                          .use = TABLE_BY_COLUMN,
                                          .strict = true,
                                          .picturing = survey->sheet.picturing,
                                          .report = described_keep,
                                          .context = survey};
    struct job *job = &survey->call.job;
    return survey->checking ? walk_run(job, locator, 1, &checker)
                            : describe_all_run(job, locator, 1, &describing);
}

// Gives a list of (name, what was found).
static PyObject *survey_walk(struct survey *survey, PyObject *object)
{
    struct py_call *call = &survey->call;
    struct operand *input;
    struct locator locator;
    call_init(call);
    if (!(survey->found = PyList_New(0)) || !input_read_first(&input, call, object, "") ||
        !py_sheet_begin(&survey->sheet, call, &describe_sheet, input, NULL) ||
        !call_connect(call, &survey->device) || !operand_locate(&locator, call, input) ||
        !UNLOCKED(call, input_survey(survey, &locator)))
        Py_CLEAR(survey->found);
    describer_clear(&survey->describer);
    return call_finish(call, py_sheet_end(&survey->sheet, call, survey->found));
}

// ---- Each tensor of a list ----------------------------------------------------------------------

// It leaves the loan a keeper, or NULL.
static bool entry_add(struct py_call *call, struct foreach *foreach, struct loan *loan,
                      PyObject *object)
{
    axf_client *client = call->job.client;
    if (!loan_take(loan, object))
        return false;
    // To queue a GPU's work takes less time than to get the GIL back may.
    const struct own_gpu memory = {loan->data, loan->ordinal, loan->stream};
    const enum holding holding =
        loan->on_gpu ? embedded->foreach_hold(foreach, &memory, &loan->view) : HOLDING_DECLINED;
    if (holding != HOLDING_DECLINED)
        return holding == HOLDING_DONE || job_check(&call->job, call_end(client, false));
    axf_tensor *tensor;
    if (!job_check(&call->job, loan_wrap(&tensor, client, loan, false)))
        return false;
    bool added = LIBRARY(call, call_end(client, embedded->foreach_add(foreach, tensor, NULL)));
    axf_tensor_release(tensor);
    return added && !job_is_over(&call->job);
}

static bool entries_answer(struct survey *survey, struct foreach *foreach, const struct loan *loans,
                           Py_ssize_t count)
{
    struct py_call *call = &survey->call;
    axf_client *client = call->job.client;
    if (!job_check(&call->job, call_end(client, embedded->foreach_launch(foreach))))
        return false;
    for (Py_ssize_t i = 0; i < count && !survey->checking; i++)
        if (!list_append(survey->found, description_begin(&survey->describer, &loans[i].view)))
            return false;
    if (!LIBRARY(call, call_end(client, embedded->foreach_wait(foreach))))
        return false;
    for (Py_ssize_t i = 0; i < count; i++) {
        const axf_result *result = embedded->foreach_result(foreach, (size_t)i);
        if (survey->checking
                ? !list_append(survey->found,
                               findings_create(&loans[i].view, result, survey->rules))
                : !description_end(PyList_GetItem(survey->found, i), &survey->describer, result, 0))
            return false;
    }
    return true;
}

// The objects are all in this process's memory. It gives a list of what was found for each.
static PyObject *survey_each(struct survey *survey, PyObject *objects)
{
    struct py_call *call = &survey->call;
    const Py_ssize_t count = PyList_Size(objects);
    const double limits[CHECK_OPS] = {
        [CHECK_BEYOND] = survey->rules.limit, [CHECK_FIRST] = survey->rules.limit};
    const axf_reduce_options options = {.flags = survey->checking ? 0 : AXF_REDUCE_OMIT_NAN,
                                        .parameters = survey->checking ? limits : NULL};
    struct loan *loans = PyMem_New(struct loan, (size_t)count + 1);
    Py_ssize_t taken = 0;
    struct foreach *foreach = NULL;
    call_init(call);
    survey->found = loans ? PyList_New(0) : PyErr_NoMemory();
    bool done = survey->found && call_take(call, connection_choose(REACH_PROCESS, false));
    if (done)
        foreach = embedded->foreach_begin(
            call->job.client, survey->checking ? check_ops : describe_ops,
            survey->checking ? CHECK_ANY + survey->rules.zeros : DESCRIBE_OPS, &options,
            (size_t)count);
    done = done && job_check(&call->job, call_end(call->job.client, foreach != NULL));
    for (; done && taken < count; taken++)
        done = entry_add(call, foreach, &loans[taken], PyList_GetItem(objects, taken));
    if (!done || !entries_answer(survey, foreach, loans, count))
        Py_CLEAR(survey->found);
    embedded->foreach_end(foreach);
    describer_clear(&survey->describer);
    PyObject *found = call_finish(call, survey->found);
    while (taken > 0)
        Py_XDECREF(loans[--taken].keeper);
    PyMem_Free(loans);
    return found;
}

static PyObject *survey_run(struct survey *survey, PyObject *input)
{
    return PyList_CheckExact(input) ? survey_each(survey, input) : survey_walk(survey, input);
}

// (describer, an operand or a list, device, the sheet's keywords). A list takes no keywords.
static PyObject *describe_all(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct survey survey = {0};
    PyObject *input;
    Py_ssize_t length;
    return PyArg_ParseTuple(arguments, "O&Oz#|O&", describer_read, &survey.describer, &input,
                            &survey.device, &length, py_sheet_read, &survey.sheet)
               ? survey_run(&survey, input)
               : NULL;
}

// (limit, whether zeros fail, an operand or a list, device)
static PyObject *check(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct survey survey = {.checking = true};
    PyObject *input;
    Py_ssize_t length;
    int zeros;
    if (!PyArg_ParseTuple(arguments, "dpOz#", &survey.rules.limit, &zeros, &input, &survey.device,
                          &length))
        return NULL;
    survey.rules.zeros = zeros;
    return survey_run(&survey, input);
}

PyMethodDef describe_methods[] = {{"describe", describe, METH_VARARGS, NULL},
                                  {"describe_all", describe_all, METH_VARARGS, NULL},
                                  {"check", check, METH_VARARGS, NULL},
                                  {0}};

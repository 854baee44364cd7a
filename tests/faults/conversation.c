// The input is a matrix of two rows whose elements all equal VALUE, and each sum is over its rows.
// That makes results too large for a message, so they take memory of their own on the way.
#include "tests/faults/faulty.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ROWS = 2,
    COLUMNS = 32 << 10,
    SMALL_COLUMNS = 5,
    VALUE = 3,
};

static const int64_t shape[] = {ROWS, COLUMNS};
static const axf_op sum[] = {AXF_SUM};
static int32_t values[ROWS * COLUMNS], downloaded[ROWS * COLUMNS];

// Releasing an empty member does nothing.
struct conversation {
    axf_client *client;
    axf_status status;
    axf_reduce_options options;
    axf_view view;
    int file;
    axf_tensor *small, *in_memory, *shared, *resident, *in_file, *streamed, *named, *row;
    axf_state *state;
    axf_request *request;
    axf_result *result;
    axf_name_list *list;
    axf_info *info;
};

static bool went(struct conversation *talk, axf_status status)
{
    talk->status = status;
    return status == AXF_OK;
}

static bool result_check(struct conversation *talk, int64_t count)
{
    cr_assert_eq(axf_tensor_count(axf_result_tensor(talk->result, 0)), count);
    const int64_t *sums = axf_result_data(talk->result, 0);
    int64_t wrong = 0;
    for (int64_t i = 0; i < count; i++)
        wrong += sums[i] != (int64_t)ROWS * VALUE;
    cr_assert_eq(wrong, 0);
    axf_result_release(talk->result);
    talk->result = NULL;
    return true;
}

static bool reduced(struct conversation *talk, axf_tensor *input)
{
    return went(talk, axf_reduce(&talk->result, input, sum, 1, &talk->options, NULL)) &&
           result_check(talk, axf_tensor_view(input)->shape[1]);
}

static bool memory_talk(struct conversation *talk)
{
    axf_client *client = talk->client;
    axf_view small = talk->view;
    small.shape[1] = SMALL_COLUMNS;
    small.strides[0] = SMALL_COLUMNS * sizeof *values;
    return went(talk,
                axf_tensor_from_memory(&talk->small, client, values, sizeof values, &small)) &&
           reduced(talk, talk->small) &&
           went(talk, axf_tensor_from_memory(&talk->in_memory, client, values, sizeof values,
                                             &talk->view)) &&
           reduced(talk, talk->in_memory) &&
           went(talk, axf_tensor_create(&talk->shared, client, AXF_I32, 2, shape, NULL, NULL)) &&
           went(talk, axf_fill(talk->shared, values, NULL)) &&
           went(talk,
                axf_reduce(&talk->result, talk->shared, sum, 1, &talk->options, &talk->request)) &&
           went(talk, axf_wait(talk->request, -1)) && result_check(talk, COLUMNS);
}

static bool resident_talk(struct conversation *talk)
{
    axf_tensor_options options = {.size = sizeof options, .device = talk->options.device};
    memset(downloaded, 0, sizeof downloaded);
    if (!went(talk, axf_tensor_create(&talk->resident, talk->client, AXF_I32, 2, shape, &options,
                                      NULL)) ||
        !went(talk, axf_upload(talk->resident, values, sizeof values, NULL)) ||
        !reduced(talk, talk->resident) ||
        !went(talk, axf_copy(talk->shared, talk->resident, NULL)) ||
        !went(talk, axf_download(downloaded, sizeof downloaded, talk->resident, NULL)))
        return false;
    cr_assert_eq(memcmp(downloaded, values, sizeof values), 0);
    return true;
}

static bool file_talk(struct conversation *talk)
{
    return went(talk, axf_tensor_from_file(&talk->in_file, talk->client, talk->file, &talk->view,
                                           NULL)) &&
           reduced(talk, talk->in_file) &&
           went(talk, axf_tensor_from_stream(&talk->streamed, talk->client, talk->file, &talk->view,
                                             NULL)) &&
           reduced(talk, talk->streamed);
}

static bool name_talk(struct conversation *talk)
{
    return went(talk, axf_name_set(talk->resident, CONVERSATION_NAME, NULL, NULL)) &&
           went(talk, axf_name_list_get(&talk->list, talk->client, NULL)) &&
           went(talk, axf_tensor_from_name(&talk->named, talk->client, CONVERSATION_NAME, NULL)) &&
           went(talk, axf_name_remove(talk->client, CONVERSATION_NAME, NULL)) &&
           reduced(talk, talk->named);
}

static bool state_talk(struct conversation *talk)
{
    axf_view row = talk->view;
    row.shape[0] = 1;
    return went(talk, axf_tensor_from_view(&talk->row, talk->shared, &row)) &&
           went(talk, axf_state_create(&talk->state, talk->client, AXF_I32, 2, shape, sum, 1,
                                       &talk->options, NULL)) &&
           went(talk, axf_state_add(talk->state, talk->row, NULL, NULL)) &&
           went(talk, axf_state_add(talk->state, talk->row, NULL, NULL)) &&
           went(talk, axf_state_finish(&talk->result, talk->state, NULL, NULL)) &&
           result_check(talk, COLUMNS);
}

static void conversation_close(struct conversation *talk)
{
    axf_info_release(talk->info);
    axf_name_list_release(talk->list);
    axf_request_release(talk->request);
    axf_result_release(talk->result);
    axf_state_release(talk->state);
    axf_tensor *tensors[] = {talk->small,   talk->in_memory, talk->shared, talk->resident,
                             talk->in_file, talk->streamed,  talk->named,  talk->row};
    for (size_t i = 0; i < sizeof tensors / sizeof(axf_tensor *); i++)
        axf_tensor_release(tensors[i]);
    axf_disconnect(talk->client);
    close(talk->file);
}

struct ending conversation_run(const char *device)
{
    for (int i = 0; i < ROWS * COLUMNS; i++)
        values[i] = VALUE;
    struct conversation talk = {.options = {.size = sizeof talk.options,
                                            .axes = (int[]){0},
                                            .axis_count = 1,
                                            .device = device},
                                .file = memfd_create("conversation", MFD_CLOEXEC)};
    cr_assert_eq(pwrite(talk.file, values, sizeof values, 0), (ssize_t)sizeof values);
    cr_assert_eq(axf_view_init(&talk.view, AXF_I32, 2, shape), AXF_OK);

    bool whole = went(&talk, axf_connect(&talk.client, NULL)) && memory_talk(&talk) &&
                 resident_talk(&talk) && file_talk(&talk) && name_talk(&talk) &&
                 state_talk(&talk) && went(&talk, axf_info_get(&talk.info, talk.client, NULL));
    struct ending ending = {.status = talk.status};
    if (!whole) {
        snprintf(ending.message, sizeof ending.message, "%s", axf_message(talk.client));
        axf_result_release(talk.result);
        talk.result = NULL;
        talk.options.device = "cpu";
        ending.still_served = talk.small && reduced(&talk, talk.small);
    }
    conversation_close(&talk);
    return ending;
}

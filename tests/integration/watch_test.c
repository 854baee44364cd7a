// Watching the daemon through the library: its events and its report.
#include "tests/faults/faulty.h"

#include <signal.h>
#include <unistd.h>

static axf_event_cursor cursor_now(void)
{
    axf_event_list *list;
    MUST(axf_event_list_get(&list, service.client, NULL, NULL));
    cr_assert(list->count == 0 && list->missed == 0);
    axf_event_cursor cursor = list->cursor;
    axf_event_list_release(list);
    return cursor;
}

static axf_event_list *events_after(axf_event_cursor cursor)
{
    axf_event_list *list;
    MUST(axf_event_list_get(&list, service.client, &cursor, NULL));
    cr_assert_gt(list->count, 0);
    for (size_t i = 0; i < list->count; i++)
        cr_assert_eq(list->events[i]->sequence, cursor.sequence + list->missed + 1 + i);
    return list;
}

static const axf_event *event_find(const axf_event_list *list, const char *kind, const char *action)
{
    size_t i = 0;
    while (i < list->count && (strcmp(list->events[i]->kind, kind) != 0 ||
                               strcmp(list->events[i]->action, action) != 0))
        i++;
    cr_assert_lt(i, list->count, "there is no %s.%s", kind, action);
    return list->events[i];
}

static void sums_run(axf_tensor *tensor, int count)
{
    for (int i = 0; i < count; i++)
        tensor_sum(tensor);
}

SERVICE_TEST(events_tell_of_jobs_buffers_and_refusals)
{
    axf_event_cursor start = cursor_now();
    axf_tensor *tensor = tensor_filled(1000, 2);
    cr_assert_eq(tensor_sum(tensor), 2000);
    REFUSED(axf_name_remove(service.client, "secret", NULL), AXF_ERROR_NOT_FOUND, "secret");
    axf_tensor_release(tensor);

    axf_event_list *list = events_after(start);
    const axf_event *job = event_find(list, "job", "reduce");
    cr_expect(job->bytes == 4000 && job->duration_ns > 0 && job->status == AXF_OK);
    cr_expect(job->uid == geteuid() && job->pid == getpid());
    cr_expect_eq(strncmp(job->device, service.device, strlen(service.device)), 0);
    cr_expect_eq(event_find(list, "buffer", "create")->bytes, 4000);
    cr_expect_eq(event_find(list, "buffer", "free")->bytes, 4000);
    const axf_event *refusal = event_find(list, "refusal", "name");
    cr_expect(refusal->status == AXF_ERROR_NOT_FOUND && !strstr(refusal->message, "secret"));
    axf_event_list_release(list);
}

CPU_TEST(a_watch_waits_and_can_be_cancelled)
{
    axf_client *watcher;
    cr_assert_eq(axf_connect(&watcher, NULL), AXF_OK);
    axf_tensor *tensor = tensor_filled(4, 1);
    for (int cancel = 0; cancel < 2; cancel++) {
        axf_event_cursor cursor = cursor_now();
        axf_event_list *list;
        axf_request *request;
        cr_assert_eq(axf_event_list_get(&list, watcher, &cursor, &request), AXF_OK);
        cr_expect_eq(axf_wait(request, 30), AXF_ERROR_TIMEOUT);
        if (cancel)
            axf_cancel(request);
        else
            tensor_sum(tensor);
        cr_expect_eq(axf_wait(request, -1), cancel ? AXF_ERROR_CANCELLED : AXF_OK);
        cr_expect_eq(list->count, cancel ? 0 : 1);
        axf_request_release(request);
        axf_event_list_release(list);
    }
    axf_event_cursor future = cursor_now();
    future.sequence += 100;
    axf_event_list *list;
    REFUSED(axf_event_list_get(&list, service.client, &future, NULL), AXF_ERROR_INVALID,
            "has not happened");
    axf_tensor_release(tensor);
    axf_disconnect(watcher);
}

CPU_TEST(a_slow_watcher_is_told_what_it_missed)
{
    axf_tensor *tensor = tensor_filled(4, 1);
    axf_event_cursor cursor = cursor_now();
    uint64_t end = cursor.sequence + 9000, seen = 0, missed = 0;
    sums_run(tensor, 9000);
    while (cursor.sequence < end) {
        axf_event_list *list = events_after(cursor);
        seen += list->count;
        missed += list->missed;
        cursor = list->cursor;
        axf_event_list_release(list);
    }
    cr_expect(seen == 8192 && missed == 9000 - 8192);
    axf_tensor_release(tensor);
}

CPU_TEST(a_refusal_event_names_its_limit)
{
    service_configure("[limits]\ndevice_memory = 1K\n");
    axf_event_cursor start = cursor_now();
    axf_tensor *tensor;
    axf_tensor_options options = {.size = sizeof options, .device = "cpu"};
    REFUSED(
        axf_tensor_create(&tensor, service.client, AXF_U8, 1, (int64_t[]){2048}, &options, NULL),
        AXF_ERROR_LIMIT, "device_memory");
    axf_event_list *list = events_after(start);
    const axf_event *refusal = event_find(list, "refusal", "allocate");
    cr_expect(refusal->status == AXF_ERROR_LIMIT && strstr(refusal->message, "device_memory"));
    axf_event_list_release(list);
}

static axf_info *info_get(void)
{
    axf_info *info;
    MUST(axf_info_get(&info, service.client, NULL));
    return info;
}

CPU_TEST(users_see_only_their_own_activity)
{
    user_become(USER_SECOND);
    axf_event_cursor before = cursor_now();
    user_become(USER_FIRST);
    axf_tensor *first = tensor_filled(100, 1);
    sums_run(first, 5);
    struct pending endless = endless_start();
    progress_await(endless, 0);

    user_become(USER_SECOND);
    cr_expect_eq(cursor_now().sequence, before.sequence);
    axf_info *info = info_get();
    cr_expect(!(info->flags & AXF_INFO_ALL_USERS) && info->client_count == 1);
    cr_assert(info->user_count == 1 && info->users[0]->uid == USER_SECOND);
    cr_expect_eq(info->request_count, info->users[0]->request_count);
    cr_expect(info->job_count == 0 && info->devices[0]->job_count == 0);
    cr_expect(info->devices[0]->ended_count == 0 && info->devices[0]->ended_bytes == 0);
    axf_info_release(info);
    axf_tensor_release(tensor_filled(3, 1));
    axf_event_list *list = events_after((axf_event_cursor){0});
    cr_expect(list->missed == 0 && event_find(list, "daemon", "start")->sequence == 1);
    cr_expect_eq(event_find(list, "job", "copy")->bytes, 12);
    for (size_t i = 1; i < list->count; i++)
        cr_expect_eq(list->events[i]->uid, USER_SECOND);
    axf_event_list_release(list);

    user_become(0);
    info = info_get();
    cr_assert((info->flags & AXF_INFO_ALL_USERS) && info->user_count == 3 && info->job_count == 1);
    cr_expect(info->users[1]->uid == USER_FIRST && info->users[1]->ended_count == 6);
    cr_expect_str_eq(info->users[1]->quotas[0]->name, "device_memory");
    cr_expect_geq(info->users[1]->quotas[0]->used, 400);
    const axf_job_info *job = info->jobs[0];
    cr_expect(job->uid == USER_FIRST && job->pid == getpid() && (job->flags & AXF_JOB_RUNNING));
    cr_expect(job->progress.done > 0 && job->progress.done < job->progress.total);
    axf_info_release(info);
    list = events_after((axf_event_cursor){0});
    cr_expect_eq(event_find(list, "job", "reduce")->uid, USER_FIRST);
    axf_event_list_release(list);

    user_become(USER_FIRST);
    endless_cancel(endless);
    axf_tensor_release(first);
}

// One client's flood must not hide another's long job.
CPU_TEST(a_long_queue_keeps_its_oldest_and_counts_the_rest)
{
    axf_client *older = service.client, *newer, *observer;
    struct pending oldest = endless_start();
    progress_await(oldest, 0);
    cr_assert(axf_connect(&newer, NULL) == AXF_OK && axf_connect(&observer, NULL) == AXF_OK);
    service.client = newer;
    axf_tensor *tensor = tensor_filled(4, 1);
    struct pending endless = endless_start(), sums[120];
    for (int i = 0; i < 120; i++)
        sums[i] = sum_start(tensor);
    progress_await(endless, 0);
    axf_info *info;
    cr_assert_eq(axf_info_get(&info, observer, NULL), AXF_OK);
    cr_assert(info->job_count == 100 && info->jobs_omitted == 22);
    cr_expect_eq(info->devices[0]->job_count, 122);
    for (size_t i = 0; i < info->job_count; i++)
        cr_expect_eq(info->jobs[i]->progress.total > 16, i < 2, "job %zu", i);
    axf_info_release(info);
    endless_cancel(endless);
    for (int i = 0; i < 120; i++)
        cr_expect_eq(sum_finish(sums[i]), 4);
    axf_tensor_release(tensor);
    service.client = older;
    endless_cancel(oldest);
    axf_disconnect(newer);
    axf_disconnect(observer);
}

CPU_TEST(a_cursor_of_an_earlier_daemon_gets_the_new_ones_events_from_the_start)
{
    axf_tensor_release(tensor_filled(4, 1));
    axf_event_cursor cursor = cursor_now();
    cr_assert(kill(service.daemon, SIGKILL) == 0 && daemon_wait() == 128 + SIGKILL);
    service.daemon = daemon_start("cpu");
    MUST(axf_reconnect(service.client));

    axf_event_list *list;
    MUST(axf_event_list_get(&list, service.client, &cursor, NULL));
    cr_expect_neq(list->cursor.instance, cursor.instance);
    cr_expect_eq(event_find(list, "daemon", "start")->sequence, 1);
    axf_event_list_release(list);
}

Test(watching, a_lost_device_is_an_event_and_the_client_recovers, .init = sandbox_open,
     .fini = sandbox_close, .timeout = 120)
{
    faulty_open("cuda");
    axf_tensor *tensor = tensor_filled(1000, 1);
    axf_client *watcher;
    axf_event_list *list;
    axf_request *request;
    axf_progress progress;
    cr_assert_eq(axf_connect(&watcher, NULL), AXF_OK);
    axf_event_cursor cursor = cursor_now();
    cr_assert_eq(axf_event_list_get(&list, watcher, &cursor, &request), AXF_OK);
    cr_assert_eq(axf_progress_get(&progress, request), AXF_OK); // so the daemon has the watch

    daemon_faults->gpu_poison_countdown = 1;
    REFUSED(axf_fill(tensor, &(int32_t){2}, NULL), AXF_ERROR_DEVICE_LOST, "device lost");
    cr_assert_eq(axf_wait(request, -1), AXF_OK);
    const axf_event *fault = event_find(list, "fault", "device_lost");
    cr_expect(fault->status == AXF_ERROR_DEVICE_LOST && strstr(fault->message, "cuda:0"));
    cr_expect_neq(daemon_wait(), 0);
    REFUSED(axf_fill(tensor, &(int32_t){2}, NULL), AXF_ERROR_DISCONNECTED, "after a fault");

    service.daemon = daemon_start("cpu");
    service.device = "cpu";
    MUST(axf_reconnect(service.client));
    REFUSED(axf_fill(tensor, &(int32_t){2}, NULL), AXF_ERROR_STALE, "make it again");
    axf_tensor_release(tensor);
    axf_request_release(request);
    axf_event_list_release(list);
    axf_disconnect(watcher);
    service_close();
}

// axfold status, watch and metrics, and axfold-events.
#include "tests/integration/cli_support.h"

#include <json-c/json.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

// nanomsg itself leaks the endpoint of an nn_bind that fails. Any other leak still fails a test.
static void watch_open(void)
{
    cli_open();
    leaks_allow("leak:nn_bipc_create\n");
}

TestSuite(cli_watch, .init = watch_open, .fini = sandbox_close, .timeout = 120);

#define EVENTS_REFUSAL(cause, ...) \
    cli_expect_refusal(cause, ARGUMENTS("axfold-events", __VA_ARGS__))

static bool file_holds(const char *path, const char *text)
{
    char *contents = file_read(NULL, path);
    bool found = strstr(contents, text) != NULL;
    free(contents);
    return found;
}

static void text_await(const char *path, const char *text)
{
    for (int i = 0; i < 6000 && !file_holds(path, text); i++)
        poll(NULL, 0, 10);
    cr_assert(file_holds(path, text), "no '%s' in: %s", text, file_read(NULL, path));
}

static pid_t follower_start(const char *output, const char *const *arguments)
{
    file_write(output, "", 0);
    char errors[32];
    snprintf(errors, sizeof errors, "%s.errors", output);
    file_write(errors, "", 0);
    return program_start(arguments, output, errors);
}

// It must still be running.
static void follower_stop(pid_t follower)
{
    cr_assert_eq(kill(follower, SIGTERM), 0);
    cr_expect_eq(program_wait(follower), 128 + SIGTERM);
}

static void json_expect_lines(const char *path)
{
    char *text = file_read(NULL, path);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && rest;) {
        json_object *object = json_tokener_parse(line);
        cr_expect(json_object_is_type(object, json_type_object), "not JSON: %s", line);
        json_object_put(object);
    }
    free(text);
}

Test(cli_watch, watch_prints_text_and_json_until_the_daemon_ends)
{
    pid_t text = follower_start("text", ARGUMENTS("axfold", "watch"));
    pid_t json = follower_start("json", ARGUMENTS("axfold", "watch", "--json"));
    text_await("text", "feed.up");
    text_await("json", "\"action\":\"up\"");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy");
    text_await("text", "  cpu  24 B in ");
    text_await("json", "\"device\":\"cpu\",\"bytes\":24,\"duration_ns\":");
    daemon_finish(true);
    cr_expect(program_wait(text) == 2 && program_wait(json) == 2);
    cr_expect(file_holds("text", "job.reduce") && !file_holds("json", "x.npy"));
    json_expect_lines("json");
}

Test(cli_watch, status_and_metrics_count_what_was_done)
{
    EXPECT_OUTPUT("", "put", "x", "x.npy");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "@x");
    EXPECT_REFUSAL("absent", "rm", "@absent");
    SHELL_OUTPUT("",
                 "axfold status > text && axfold status --json > json && axfold metrics > prom");
    cr_expect(file_holds("text", "device_memory on cpu"));
    json_expect_lines("json");
    cr_expect(file_holds("json", "\"refusals\":1,\"jobs_ended\":2,\"job_bytes\":48,"));
    static const char *const samples[] = {
        "\naxfold_jobs_total{device=\"cpu\"} 2\n",
        "\naxfold_job_bytes_total{device=\"cpu\"} 48\n",
        "\naxfold_device_memory_used_bytes{device=\"cpu\"} 24\n",
        "\naxfold_refusals_total{status=\"not_found\"} 1\n",
        "\naxfold_job_duration_seconds_bucket{device=\"cpu\",le=\"+Inf\"} 2\n",
        ",quota=\"names\"} 1\n"};
    for (size_t i = 0; i < sizeof samples / sizeof samples[0]; i++)
        cr_expect(file_holds("prom", samples[i]), "no %s", samples[i]);
}

// `names` are separated by spaces.
static void names_expect(const char *path, const char *before, const char *after, const char *names)
{
    for (const char *name = names; *name; name += strspn(name, " ")) {
        char text[128];
        int length = (int)strcspn(name, " ");
        snprintf(text, sizeof text, "%s%.*s%s", before, length, name, after);
        cr_expect(file_holds(path, text), "%s lacks %s", path, text);
        name += length;
    }
}

// Dashboards and scripts depend on each of these.
Test(cli_watch, the_names_in_status_metrics_and_events_stay)
{
    pid_t watcher = follower_start("events", ARGUMENTS("axfold", "watch", "--json"));
    text_await("events", "\"action\":\"up\"");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy");
    text_await("events", "\"action\":\"disconnect\"");
    follower_stop(watcher);
    names_expect("events", "\"", "\":",
                 "time_us instance sequence kind action user uid pid device bytes duration_ns "
                 "status message");
    SHELL_OUTPUT("", "axfold status --json > json && axfold metrics > prom");
    names_expect("json", "\"", "\":",
                 "version socket pid instance uptime_ms all_users clients requests devices name "
                 "description memory_total memory_used buffers jobs jobs_ended jobs_failed "
                 "job_bytes users user uid refusals quotas device used limit users_omitted queue "
                 "queue_omitted");
    names_expect("prom", "# TYPE axfold_", " ",
                 "build_info uptime_seconds all_users clients requests_total refusals_total "
                 "device_info device_memory_bytes device_memory_used_bytes device_buffers "
                 "device_jobs jobs_total job_failures_total job_bytes_total job_duration_seconds "
                 "user_requests_total user_refusals_total user_jobs_total user_job_bytes_total "
                 "quota_used_bytes quota_limit_bytes quota_used quota_limit");
}

// On nanomsg's wire, each side first names its kind of socket. Then each message follows a head of
// a 1 and its length in 8 big-endian bytes.
enum {
    KIND_PUB = 32,
    KIND_SUB = 33,
    HEAD_BYTES = 9,
};

static void greeting_send(int socket, char kind)
{
    const char greeting[8] = {0, 'S', 'P', 0, 0, kind};
    cr_assert_eq(write(socket, greeting, sizeof greeting), sizeof greeting);
}

// Subscribes as any program might, until a message begins with `start`.
static void message_await(const char *path, const char *start)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int feed = socket(AF_UNIX, SOCK_STREAM, 0);
    cr_assert(feed >= 0 && connect(feed, (struct sockaddr *)&address, sizeof address) == 0);
    greeting_send(feed, KIND_SUB);
    uint8_t head[HEAD_BYTES];
    cr_assert(recv(feed, head, 8, MSG_WAITALL) == 8 && head[5] == KIND_PUB);
    for (char message[1 << 16] = ""; strncmp(message, start, strlen(start)) != 0;) {
        cr_assert_eq(recv(feed, head, sizeof head, MSG_WAITALL), sizeof head);
        size_t length = (size_t)head[7] << 8 | head[8];
        cr_assert_eq(recv(feed, message, length, MSG_WAITALL), (ssize_t)length);
        message[length] = '\0';
    }
    close(feed);
}

Test(cli_watch, a_feed_outlives_a_restart_and_any_subscriber_reads_it)
{
    pid_t all =
        follower_start("all", ARGUMENTS("axfold-events", "subscribe", "ipc://feed", "--json"));
    pid_t jobs = follower_start(
        "jobs", ARGUMENTS("axfold-events", "subscribe", "ipc://feed", "--topic", "job."));
    pid_t publisher = follower_start("none", ARGUMENTS("axfold-events", "publish", "ipc://feed"));
    text_await("all", "\"action\":\"up\"");
    text_await("jobs", "feed.up");
    struct stat facts;
    cr_expect(stat("feed", &facts) == 0 && !(facts.st_mode & S_IRWXO));
    EVENTS_REFUSAL("in use", "publish", "ipc://feed");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy");
    text_await("jobs", "job.reduce");
    text_await("all", "\"action\":\"disconnect\"");
    cr_expect(!file_holds("jobs", "client."));

    daemon_finish(true);
    text_await("all", "\"action\":\"down\"");
    daemon_start("cpu");
    text_await("all", "\"action\":\"restart\"");
    text_await("all", "\"sequence\":1,\"kind\":\"daemon\",\"action\":\"start\"");
    cr_expect(!file_holds("all", "\"gap\""));
    json_expect_lines("all");
    follower_stop(all);
    follower_stop(jobs);

    message_await("feed", "heartbeat.up {\"time_us\":");
    follower_stop(publisher);
}

Test(cli_watch, a_feed_on_tcp_comes_with_a_warning)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert(probe >= 0 && bind(probe, (struct sockaddr *)&address, size) == 0 &&
              getsockname(probe, (struct sockaddr *)&address, &size) == 0);
    close(probe);
    char url[64];
    snprintf(url, sizeof url, "tcp://127.0.0.1:%d", ntohs(address.sin_port));
    pid_t publisher = follower_start("none", ARGUMENTS("axfold-events", "publish", url));
    text_await("none.errors", "no authentication");
    pid_t subscriber = follower_start("out", ARGUMENTS("axfold-events", "subscribe", url));
    text_await("out", "feed.up");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy");
    text_await("out", "job.reduce");
    follower_stop(subscriber);
    follower_stop(publisher);
}

// A publisher of the test's own, which drops nothing. It returns once a subscriber has come.
static int mock_open(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    cr_assert(listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
              listen(listener, 1) == 0);
    int mock = accept(listener, NULL, NULL);
    close(listener);
    greeting_send(mock, KIND_PUB);
    return mock;
}

static void mock_send(int mock, const char *message)
{
    size_t length = strlen(message);
    uint8_t head[HEAD_BYTES] = {1, [7] = (uint8_t)(length >> 8), (uint8_t)length};
    cr_assert(write(mock, head, sizeof head) == sizeof head &&
              write(mock, message, length) == (ssize_t)length);
}

#define MESSAGE(machine, instance, sequence, kind, rest)                                         \
    kind ".x {\"machine\":\"" machine "\",\"instance\":\"" instance "\",\"sequence\":" #sequence \
         ",\"kind\":\"" kind "\",\"action\":\"x\"" rest "}"

Test(cli_watch, a_subscriber_reports_gaps_and_shows_text_as_text)
{
    pid_t subscriber =
        follower_start("out", ARGUMENTS("axfold-events", "subscribe", "ipc://a", "ipc://b"));
    int a = mock_open("a"), b = mock_open("b");
    mock_send(a, MESSAGE("ada", "a1", 10, "heartbeat", ""));
    mock_send(b, MESSAGE("bo", "b1", 500, "heartbeat", ""));
    text_await("out", "bo  feed.up");
    static const char *const messages[] = {
        MESSAGE("ada", "a1", 11, "job", ""),
        "\033[2J not an event",
        "job.x [1]",
        MESSAGE("ada", "a1", 15, "job", ",\"message\":\"\\u001b]0;t\\u0007\\nforged\""),
        MESSAGE("ada", "a1", 22, "heartbeat", ""),
        MESSAGE("ada", "a2", 2, "job", ",\"user\":7,\"message\":\"last\"")};
    for (size_t i = 0; i < sizeof messages / sizeof messages[0]; i++)
        mock_send(a, messages[i]);
    text_await("out", "last");
    follower_stop(subscriber);
    SHELL_OUTPUT("ada 3\nada 7\nada 1\n", "awk '$3 == \"feed.gap\" { print $2, $4 }' out");
    cr_expect(file_holds("out", "ada  feed.restart"));
    cr_expect(file_holds("out", "\\x1b]0;t\\x07\\x0aforged") && !file_holds("out", "\033"));
    cr_expect(file_holds("out.errors", "ipc://a: ignoring what is not an axfold event"));
    close(a);
    close(b);
}

Test(cli_watch, addresses_that_would_do_harm_are_refused)
{
    file_write("notes", "kept", 4);
    EVENTS_REFUSAL("notes exists and is not a socket", "publish", "ipc://notes");
    cr_expect(file_holds("notes", "kept"));
    char url[128];
    snprintf(url, sizeof url, "ipc://%0108d", 0);
    EVENTS_REFUSAL("at most 107 bytes", "publish", url);
    EVENTS_REFUSAL("at most 107 bytes", "subscribe", url);
    EVENTS_REFUSAL("is no address", "publish", "feed");
    EVENTS_REFUSAL("an address and a port", "publish", "tcp://127.0.0.1");
    EVENTS_REFUSAL("No such file", "publish", "ipc://absent/feed");
    EVENTS_REFUSAL("takes one URL", "publish");
    EVENTS_REFUSAL("in use", "publish", "ipc://test.sock");
    EXPECT_OUTPUT("21\n", "reduce", "sum", "x.npy");
}

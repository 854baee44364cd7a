#include "client/terminal/event_line.h"

#include "client/terminal/colour.h"
#include "client/terminal/text.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

enum {
    TOPIC_CELLS = 17
};

struct event_line event_line_make(const char *machine, uint64_t instance, const axf_event *event)
{
    const char *status = axf_status_name(event->status);
    return (struct event_line){machine, instance, *event, status ? status : "unknown", 0};
}

struct event_line event_line_notice(const char *machine, uint64_t instance, const char *action,
                                    const char *message)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    axf_event event = {.time_us = now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000,
                       .kind = "feed",
                       .action = action,
                       .uid = -1,
                       .message = message};
    return event_line_make(machine, instance, &event);
}

static bool event_is(const axf_event *event, const char *kind)
{
    return strcmp(event->kind, kind) == 0;
}

static bool event_has_bytes(const axf_event *event)
{
    return event->bytes > 0 || event_is(event, "job") || event_is(event, "buffer");
}

static void member_write(FILE *stream, const char *name, const char *text)
{
    if (!text || !text[0])
        return;
    fprintf(stream, ",\"%s\":", name);
    text_print_json(stream, text);
}

void event_line_write_json(FILE *stream, const struct event_line *line)
{
    const axf_event *event = &line->event;
    fprintf(stream, "{\"time_us\":%" PRId64, event->time_us);
    member_write(stream, "machine", line->machine);
    // As text, since many readers of JSON would round it.
    if (line->instance)
        fprintf(stream, ",\"instance\":\"%016" PRIx64 "\"", line->instance);
    if (event->sequence)
        fprintf(stream, ",\"sequence\":%" PRIu64, event->sequence);
    member_write(stream, "kind", event->kind);
    member_write(stream, "action", event->action);
    member_write(stream, "user", event->user);
    if (event->uid >= 0)
        fprintf(stream, ",\"uid\":%" PRId64, event->uid);
    if (event->pid > 0)
        fprintf(stream, ",\"pid\":%" PRId64, event->pid);
    member_write(stream, "device", event->device);
    if (event_has_bytes(event))
        fprintf(stream, ",\"bytes\":%" PRIu64, event->bytes);
    if (event->duration_ns)
        fprintf(stream, ",\"duration_ns\":%" PRIu64, event->duration_ns);
    if (line->missed)
        fprintf(stream, ",\"missed\":%" PRIu64, line->missed);
    member_write(stream, "status", line->status);
    member_write(stream, "message", event->message);
    putc('}', stream);
}

static void time_print(int64_t time_us)
{
    time_t seconds = time_us > 0 ? time_us / 1000000 : 0;
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    printf("%s%02d:%02d:%02d.%03d%s", colour_code(stdout, COLOUR_FAINT), parts.tm_hour,
           parts.tm_min, parts.tm_sec, time_us > 0 ? (int)(time_us / 1000 % 1000) : 0,
           colour_code(stdout, COLOUR_PLAIN));
}

static void duration_print(uint64_t duration_ns)
{
    if (duration_ns < 1000000)
        printf(" in %.1f us", (double)duration_ns / 1e3);
    else if (duration_ns < 1000000000)
        printf(" in %.1f ms", (double)duration_ns / 1e6);
    else
        printf(" in %.2f s", (double)duration_ns / 1e9);
}

static void word_print(const char *text)
{
    if (!text || !text[0])
        return;
    fputs("  ", stdout);
    text_print(stdout, text);
}

static void line_print_text(const struct event_line *line)
{
    const axf_event *event = &line->event;
    bool failed = strcmp(line->status, "ok") != 0;
    time_print(event->time_us);
    word_print(line->machine);
    fputs(colour_code(stdout, failed || line->missed ? COLOUR_BAD : COLOUR_PLAIN), stdout);
    word_print(event->kind);
    putchar('.');
    text_print(stdout, event->action);
    int width = text_width(event->kind) + 1 + text_width(event->action);
    printf("%s%*s", colour_code(stdout, COLOUR_PLAIN),
           width < TOPIC_CELLS ? TOPIC_CELLS - width : 0, "");
    word_print(event->user);
    if (event->pid > 0)
        printf("[%" PRId64 "]", event->pid);
    word_print(event->device);
    char size[TEXT_SIZE_BYTES];
    if (event_has_bytes(event))
        word_print(text_size(size, event->bytes));
    if (event->duration_ns)
        duration_print(event->duration_ns);
    if (failed)
        word_print(line->status);
    word_print(event->message);
}

void event_line_print(const struct event_line *line, bool json)
{
    if (json)
        event_line_write_json(stdout, line);
    else
        line_print_text(line);
    putchar('\n');
}

void event_gap_print(const char *machine, uint64_t instance, uint64_t missed, bool json)
{
    if (missed == 0)
        return;
    char message[64];
    snprintf(message, sizeof message, "%" PRIu64 " %s missed", missed,
             missed == 1 ? "event was" : "events were");
    struct event_line line = event_line_notice(machine, instance, "gap", message);
    line.missed = missed;
    event_line_print(&line, json);
}

#include "daemon/server/supervisor.h"

#include "daemon/monitor/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>

enum {
    PINGS_PER_PERIOD = 4, // so that a late one does not end the daemon
};

// A line break in `text` would begin an assignment of its own.
static void status_send(const char *state, const char *lead, const char *text)
{
    sd_notifyf(0, "%sSTATUS=%s%.*s", state, lead, (int)strcspn(text, "\n"), text);
}

static void serving_send(const char *state, const struct service *service)
{
    char names[DEVICES_MAX * (sizeof service->devices.all[0]->name + 2)] = "";
    for (int i = 0; i < service->devices.count; i++) {
        size_t length = strlen(names);
        snprintf(names + length, sizeof names - length, "%s%s", i ? ", " : "",
                 service->devices.all[i]->name);
    }
    status_send(state, "Serving on ",
                service->gpus.state == GPUS_LISTED ? names
                                                   : "cpu, and on any GPU that a job needs");
}

static void watchdog_due(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->data;
    bool stuck = !service_is_moving(supervisor->service, supervisor->patience_ns);
    if (stuck && !supervisor->stuck) {
        log_error("a worker is stuck: the watchdog is no longer fed");
        status_send("", "A worker is stuck", "");
    } else if (!stuck && supervisor->stuck) {
        log_line("the worker has moved again");
        serving_send("", supervisor->service);
    }
    supervisor->stuck = stuck;
    if (!stuck)
        sd_notify(0, "WATCHDOG=1");
}

void supervisor_starting(void)
{
    status_send("", "Opening the devices", "");
}

void supervisor_start(struct supervisor *supervisor, uv_loop_t *loop, const struct service *service)
{
    supervisor->service = service;
    serving_send("READY=1\n", service);

    uint64_t period_us;
    if (sd_watchdog_enabled(0, &period_us) <= 0)
        return;
    supervisor->patience_ns = period_us * 1000 / 2;
    uv_timer_init(loop, &supervisor->watchdog);
    supervisor->watchdog.data = supervisor;
    uv_timer_start(&supervisor->watchdog, watchdog_due, 0, period_us / 1000 / PINGS_PER_PERIOD + 1);
}

void supervisor_reloading(void)
{
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64, uv_hrtime() / 1000);
}

void supervisor_reloaded(const struct supervisor *supervisor, const struct error *failure)
{
    if (failure)
        status_send("READY=1\n", "Serving with the old settings: ", failure->message);
    else
        serving_send("READY=1\n", supervisor->service);
}

void supervisor_stopping(const char *cause)
{
    status_send("STOPPING=1\n", "Stopping: ", cause);
}

void supervisor_failed(const struct error *failure)
{
    status_send("", "Could not start: ", failure->message);
}

// What the daemon tells a service manager over $NOTIFY_SOCKET, as in sd_notify(3). Without one,
// all of this does nothing. It is the loop thread's.
#pragma once

#include "daemon/schedule/service.h"

#include <uv.h>

struct supervisor {
    const struct service *service;
    uv_timer_t watchdog;
    uint64_t patience_ns;
    bool stuck;
};

void supervisor_starting(void);

// Reports readiness, and feeds the watchdog if the manager keeps one. A ping shows that the loop
// turns and that every executor with work is getting on with it.
void supervisor_start(struct supervisor *supervisor, uv_loop_t *loop,
                      const struct service *service);

void supervisor_reloading(void);
// `failure` is NULL after a good reload.
void supervisor_reloaded(const struct supervisor *supervisor, const struct error *failure);

void supervisor_stopping(const char *cause);
void supervisor_failed(const struct error *failure);

// What all clients share: the devices with their executors, and all that is kept for the users.
// It is the loop thread's.
#pragma once

#include "daemon/memory/names.h"
#include "daemon/schedule/executor.h"

struct service {
    uv_loop_t loop;
    struct devices devices;
    struct executor *executors[DEVICES_MAX][QUEUE_COUNT];
    int64_t main_jobs; // waiting or running on any main queue
    int64_t gpu_jobs;  // on any discrete device
    struct store store;
    struct names names;
    struct quotas quotas;
    struct events events;
    LIST_HEAD(, session) sessions;
    uint64_t started_ns;
    uint64_t handle_serial;

    // The server's.
    bool export_forbidden;
    void (*stop)(struct service *service, const char *cause);
    void (*wake)(struct session *session); // for whatever has become due
    void (*answer)(struct job *job);       // and destroy it
};

// `service` is zeroed but for its loop and the server's part. Whether or not this succeeds, end
// with service_stop and, once the loop's workers have ended, service_close.
bool service_open(struct service *service, const struct device_choice *choice,
                  executor_callback *job_ended, struct error *error);
// Drops the names and ends the executors, which hold no jobs by then.
void service_stop(struct service *service);
void service_close(struct service *service);

struct executor *service_executor(const struct service *service, const struct device *queue);
// False if an executor has had work, and got nowhere with it, for that long.
bool service_is_moving(const struct service *service, uint64_t patience_ns);

// What all clients share: the devices with their executors, and all that is kept for the users.
// It is the loop thread's.
#pragma once

#include "daemon/memory/names.h"
#include "daemon/schedule/gpus.h"

struct service {
    uv_loop_t loop;
    struct devices devices;
    struct gpus gpus;
    struct executor *executors[DEVICES_MAX][QUEUE_COUNT]; // of the open devices
    int64_t main_jobs;                                    // waiting or running on any main queue
    int64_t gpu_jobs;                                     // on any discrete device
    struct store store;
    struct names names;
    struct quotas quotas;
    struct events events;
    LIST_HEAD(, session) sessions;
    uint64_t started_ns;
    uint64_t handle_serial;

    // The server's.
    bool export_forbidden;
    executor_callback *job_ended;
    void (*stop)(struct service *service, const char *cause);
    void (*wake)(struct session *session); // for whatever has become due
    void (*answer)(struct job *job);       // and destroy it
};

// `service` is zeroed but for its loop and the server's part. Whether or not this succeeds, end
// by clearing the names and, once the loop's workers have ended, with service_close.
bool service_open(struct service *service, const struct device_choice *choice, struct error *error);
void service_close(struct service *service);

// These two are for whichever thread opens or closes the device.
bool service_create_executors(struct service *service, struct device *device, struct error *error);
void service_destroy_executors(struct service *service, const struct device *device);
struct executor *service_executor(const struct service *service, const struct device *queue);
// False if an executor has had work, and got nowhere with it, for that long.
bool service_is_moving(const struct service *service, uint64_t patience_ns);

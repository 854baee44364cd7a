#include "client/embedded/guest.h"

#include "client/embedded/driver.h"

#include <pthread.h>
#include <stdlib.h>

extern const struct backend cuda_backend;

// No child gets as far as the lock, since it cannot enter a context.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct guest *idle[MAX_GPUS];

static bool queue_open(struct device **queue, int ordinal, struct error *error)
{
    if (!cuda_backend.create(queue, NULL, ordinal, QUEUE_GUEST, error))
        return false;
    if ((*queue)->class->open(*queue, error))
        return true;
    (*queue)->class->close(*queue);
    (*queue)->class->destroy(*queue);
    return false;
}

static struct guest *guest_create(int ordinal, struct error *error)
{
    int count;
    struct guest *guest = calloc(1, sizeof *guest);
    if (!guest)
        host_memory_refuse(error);
    else if (cuda_backend.count(&count, error) && queue_open(&guest->device, ordinal, error))
        return guest;
    free(guest);
    return NULL;
}

struct guest *guest_take(int ordinal, void *stream, struct error *error)
{
    if (!context_enter(ordinal, error))
        return NULL;
    pthread_mutex_lock(&lock);
    struct guest *guest = idle[ordinal];
    if (guest)
        idle[ordinal] = guest->next;
    pthread_mutex_unlock(&lock);
    if (!guest && !(guest = guest_create(ordinal, error))) {
        context_leave();
        return NULL;
    }
    guest->ordinal = ordinal;
    guest->device->class->adopt(guest->device, stream);
    return guest;
}

void guest_give_back(struct guest *guest)
{
    pthread_mutex_lock(&lock);
    guest->next = idle[guest->ordinal];
    idle[guest->ordinal] = guest;
    pthread_mutex_unlock(&lock);
    context_leave();
}

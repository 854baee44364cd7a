#include "kernels/engine/readers.h"

#include "kernels/plan/arithmetic.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <time.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 1 << 20,
    DATA_ALIGNMENT = 64, // always the same, so that results repeat
    READER_STACK_BYTES = 256 << 10,
    LINGER_NS = 20 * 1000 * 1000, // a job's next chunk comes within this
};

// It lasts while it has files or readers.
struct owner {
    LIST_ENTRY(owner) link;
    uint32_t id;
    int file_count;
    int reader_count;
    int idle_count; // of those
    pthread_cond_t work;
    TAILQ_HEAD(, fetch) fetches; // that have pieces left to begin
    STAILQ_HEAD(, remote_file) closing;
    int closing_count; // with those that a reader has begun
};

struct remote_file {
    STAILQ_ENTRY(remote_file) link;
    struct owner *owner;
    int descriptor;
    int references;
};

struct fetch {
    TAILQ_ENTRY(fetch) link;
    void (*wake)(void *context); // NULL once it has been released
    void *context;
    char *data;
    int64_t capacity;

    struct remote_file *file; // a reference, while it is pending
    struct plan plan;
    struct packing packing;
    int64_t begun; // bytes; it is in its owner's list unless that is all
    int reader_count;
    int error;
    atomic_bool pending;
};

// Guards all of the above, and is never held over a read or a close.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, owner) owners;

static void *reader_run(void *context);

// Returns whether the owner has any.
static bool readers_summon(struct owner *owner, int wanted)
{
    pthread_cond_broadcast(&owner->work);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, READER_STACK_BYTES);
    for (pthread_t thread; owner->idle_count < wanted && owner->reader_count < OWNER_MAX_READERS &&
                           pthread_create(&thread, &attributes, reader_run, owner) == 0;) {
        owner->reader_count++;
        owner->idle_count++;
    }
    pthread_attr_destroy(&attributes);
    return owner->reader_count > 0;
}

// Enough for all that waits, since any that is busy may be lost.
static bool readers_suffice(struct owner *owner)
{
    int64_t wanted = !STAILQ_EMPTY(&owner->closing);
    for (const struct fetch *fetch = TAILQ_FIRST(&owner->fetches);
         fetch && wanted < OWNER_MAX_READERS; fetch = TAILQ_NEXT(fetch, link))
        wanted += lesser(divide_up(fetch->packing.bytes - fetch->begun, PIECE_BYTES),
                         FETCH_MAX_READERS - fetch->reader_count);
    return readers_summon(owner, (int)wanted);
}

static void owner_tidy(struct owner *owner)
{
    if (owner->file_count > 0 || owner->reader_count > 0)
        return;
    LIST_REMOVE(owner, link);
    pthread_cond_destroy(&owner->work);
    free(owner);
}

static struct owner *owner_find(uint32_t id)
{
    struct owner *owner = LIST_FIRST(&owners);
    while (owner && owner->id != id)
        owner = LIST_NEXT(owner, link);
    if (owner || !(owner = calloc(1, sizeof *owner)))
        return owner;
    owner->id = id;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&owner->work, &attributes);
    pthread_condattr_destroy(&attributes);
    TAILQ_INIT(&owner->fetches);
    STAILQ_INIT(&owner->closing);
    LIST_INSERT_HEAD(&owners, owner, link);
    return owner;
}

// ---- Files --------------------------------------------------------------------------------------

bool remote_file_open(struct remote_file **file, int descriptor, uint32_t id, struct error *error)
{
    struct remote_file *made = malloc(sizeof *made);
    pthread_mutex_lock(&lock);
    struct owner *owner = made ? owner_find(id) : NULL;
    const bool has_room =
        owner && (owner->closing_count < OWNER_MAX_CLOSING || owner->idle_count > 0);
    if (has_room) {
        *made = (struct remote_file){.owner = owner, .descriptor = descriptor, .references = 1};
        owner->file_count++;
        *file = made;
    }
    pthread_mutex_unlock(&lock);
    if (has_room)
        return true;
    free(made);
    return owner
               ? error_set(error, STATUS_LIMIT,
                           "too many of this user's files hang, so the daemon takes no more from a "
                           "network or FUSE file system")
               : error_set(error, STATUS_NO_MEMORY, "out of host memory");
}

static void file_drop(struct remote_file *file)
{
    if (--file->references > 0)
        return;
    STAILQ_INSERT_TAIL(&file->owner->closing, file, link);
    file->owner->closing_count++;
    readers_suffice(file->owner);
}

void remote_file_close(struct remote_file *file)
{
    pthread_mutex_lock(&lock);
    file_drop(file);
    pthread_mutex_unlock(&lock);
}

static void file_close_next(struct owner *owner)
{
    struct remote_file *file = STAILQ_FIRST(&owner->closing);
    STAILQ_REMOVE_HEAD(&owner->closing, link);
    readers_suffice(owner);
    pthread_mutex_unlock(&lock);
    close(file->descriptor);
    free(file);
    pthread_mutex_lock(&lock);
    owner->closing_count--;
    owner->file_count--;
}

// ---- Fetches ------------------------------------------------------------------------------------

struct fetch *fetch_create(void (*wake)(void *context), void *context)
{
    struct fetch *fetch = calloc(1, sizeof *fetch);
    if (fetch) {
        fetch->wake = wake;
        fetch->context = context;
    }
    return fetch;
}

static void fetch_free(struct fetch *fetch)
{
    free(fetch->data);
    free(fetch);
}

// No piece begins after this.
static void fetch_withdraw(struct fetch *fetch)
{
    if (fetch->begun < fetch->packing.bytes)
        TAILQ_REMOVE(&fetch->file->owner->fetches, fetch, link);
    fetch->begun = fetch->packing.bytes;
}

static void fetch_end(struct fetch *fetch)
{
    file_drop(fetch->file);
    fetch->pending = false;
}

void fetch_start(struct fetch *fetch, struct remote_file *file, const struct plan *plan,
                 const struct packing *packing)
{
    if (packing->bytes > fetch->capacity) {
        free(fetch->data);
        fetch->data = aligned_alloc(DATA_ALIGNMENT, round_up(packing->bytes, DATA_ALIGNMENT));
        fetch->capacity = fetch->data ? packing->bytes : 0;
    }
    fetch->error = fetch->data ? 0 : ENOMEM;
    if (fetch->error)
        return;
    pthread_mutex_lock(&lock);
    fetch->file = file;
    fetch->plan = *plan;
    fetch->packing = *packing;
    fetch->begun = 0;
    fetch->pending = true;
    file->references++;
    TAILQ_INSERT_TAIL(&file->owner->fetches, fetch, link);
    if (!readers_suffice(file->owner)) {
        fetch->error = EAGAIN;
        fetch_withdraw(fetch);
        fetch_end(fetch);
    }
    pthread_mutex_unlock(&lock);
}

bool fetch_is_pending(const struct fetch *fetch)
{
    return fetch->pending;
}

void *fetch_data(const struct fetch *fetch)
{
    return fetch->data;
}

int fetch_error(const struct fetch *fetch)
{
    return fetch->error;
}

void fetch_release(struct fetch *fetch)
{
    if (!fetch)
        return;
    pthread_mutex_lock(&lock);
    fetch->wake = NULL;
    const bool in_use = fetch->reader_count > 0; // and then its last reader frees it
    if (fetch->pending)
        fetch_withdraw(fetch);
    if (fetch->pending && !in_use)
        fetch_end(fetch);
    pthread_mutex_unlock(&lock);
    if (!in_use)
        fetch_free(fetch);
}

static void piece_read(struct fetch *fetch)
{
    const int64_t begin = fetch->begun, end = lesser(begin + PIECE_BYTES, fetch->packing.bytes);
    if (end == fetch->packing.bytes)
        fetch_withdraw(fetch);
    fetch->begun = end;
    fetch->reader_count++;
    const struct source source = {.descriptor = fetch->file->descriptor};
    pthread_mutex_unlock(&lock);
    const int error =
        packing_read(fetch->data + begin, &fetch->packing, &fetch->plan, &source, begin, end);
    pthread_mutex_lock(&lock);
    if (error) {
        fetch->error = error;
        fetch_withdraw(fetch);
    }
    if (--fetch->reader_count > 0 || fetch->begun < fetch->packing.bytes)
        return;
    fetch_end(fetch);
    if (fetch->wake)
        fetch->wake(fetch->context);
    else
        fetch_free(fetch);
}

// ---- Readers ------------------------------------------------------------------------------------

// Returns false if there was nothing to do.
static bool reader_work(struct owner *owner)
{
    struct fetch *fetch = TAILQ_FIRST(&owner->fetches);
    while (fetch && fetch->reader_count == FETCH_MAX_READERS)
        fetch = TAILQ_NEXT(fetch, link);
    if (!fetch && STAILQ_EMPTY(&owner->closing))
        return false;
    owner->idle_count--;
    if (STAILQ_EMPTY(&owner->closing))
        piece_read(fetch);
    else
        file_close_next(owner);
    owner->idle_count++;
    return true;
}

static bool reader_linger(struct owner *owner)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += LINGER_NS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return pthread_cond_timedwait(&owner->work, &lock, &until) == 0;
}

static void *reader_run(void *context)
{
    struct owner *owner = context;
    pthread_mutex_lock(&lock);
    while (reader_work(owner) || reader_linger(owner) || reader_work(owner)) {
    }
    owner->idle_count--;
    owner->reader_count--;
    owner_tidy(owner);
    pthread_mutex_unlock(&lock);
    return NULL;
}

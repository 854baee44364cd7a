// Shared regions that carry what is too large for a packet, kept because a new one costs a round
// trip, page faults and perhaps pinning. A region is idle when only the pool holds it.
#include "client/lib/connection/buffer.h"

#include "client/lib/connection/request.h"

enum {
    SMALLEST_REGION = 256 * 1024,
    // A result holds its region for as long as the caller likes, so it may not take a far larger
    // one.
    LARGEST_WASTE = 4,
    // With two of a size for each input, one is filled while the daemon reads the other.
    REGIONS_IN_TURN = 2
};

// Rounds up by at most an eighth, so that sizes that creep upward share regions.
static int64_t region_size(int64_t needed)
{
    if (needed <= SMALLEST_REGION)
        return SMALLEST_REGION;
    int64_t step = INT64_C(1) << (63 - __builtin_clzll((uint64_t)needed) - 3);
    return needed > INT64_MAX - step ? needed : (needed + step - 1) / step * step;
}

// Returns an idle region that fits, or else counts the busy ones that do.
static struct buffer *region_find(int *busy, axf_client *client, int64_t size, bool brief)
{
    *busy = 0;
    for (int slot = 0; slot < STAGING_SLOTS; slot++) {
        struct buffer *region = client->staging[slot];
        if (!region || region->size < size)
            continue;
        bool wasteful = region->size / LARGEST_WASTE > size;
        if (region->references == 1 && (brief || !wasteful))
            return region;
        *busy += !wasteful;
    }
    return NULL;
}

// Puts the region first. The idle ones that it outgrows go, and the oldest if there is no room.
static void region_keep(axf_client *client, struct buffer *region)
{
    region->is_staging = true;
    struct buffer *moving = buffer_reference(region);
    for (int slot = 0; slot < STAGING_SLOTS; slot++) {
        struct buffer **kept = &client->staging[slot];
        if (*kept && (*kept)->references == 1 && (*kept)->size < region->size) {
            buffer_unreference(*kept);
            *kept = NULL;
        }
        if (moving) {
            struct buffer *displaced = *kept;
            *kept = moving;
            moving = displaced;
        }
    }
    buffer_unreference(moving);
}

static struct buffer *region_acquire(axf_client *client, int64_t size, bool brief)
{
    size = region_size(size);
    for (;;) {
        int busy;
        struct buffer *region = region_find(&busy, client, size, brief);
        if (region)
            return buffer_reference(region);
        if (busy < REGIONS_IN_TURN * (1 + client->call.extra_inputs) || !client->oldest)
            break;
        if (!connection_receive(client))
            return NULL;
    }
    struct buffer *region = buffer_create_shared(client, size, NULL);
    if (region)
        region_keep(client, region);
    return region;
}

struct buffer *staging_acquire(axf_client *client, int64_t size)
{
    return region_acquire(client, size, false);
}

struct buffer *staging_borrow(axf_client *client, int64_t size)
{
    return region_acquire(client, size, true);
}

void staging_withdraw(struct buffer *buffer)
{
    if (!buffer->is_staging)
        return;
    buffer->is_staging = false;
    axf_client *client = buffer->client;
    for (int slot = 0; slot < STAGING_SLOTS; slot++) {
        if (client->staging[slot] == buffer) {
            client->staging[slot] = NULL;
            buffer_unreference(buffer);
            return;
        }
    }
}

void staging_clear(axf_client *client)
{
    for (int slot = 0; slot < STAGING_SLOTS; slot++) {
        buffer_unreference(client->staging[slot]);
        client->staging[slot] = NULL;
    }
}

// When many clients start a daemon at once, the daemons settle it by a lock: one serves and the
// others exit. So a client only keeps connecting. If its own daemon has gone and still nothing
// answers, the lock's holder was on its way out, and it starts another.
#include "client/lib/connection/find.h"

#include "client/lib/connection/confinement.h"
#include "client/lib/connection/connection.h"
#include "client/lib/connection/dial.h"
#include "client/lib/connection/progress.h"
#include "client/lib/connection/spawn.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    RETRY_MS = 2,
    START_LIMIT_MS = 30 * 1000, // for a daemon that lives but does not listen
    START_ATTEMPTS = 7,
    FIRST_RESTART_MS = 25, // doubles at each attempt: three seconds in all
    SYSTEM_ATTEMPTS = 3    // a daemon that is leaving hangs up
};

// ---- Starting

// Keeps connecting until `grace_ms` after the daemon behind `alive` has exited.
static bool daemon_await(axf_client *client, int alive, int grace_ms)
{
    struct pollfd watch = {.fd = alive, .events = POLLIN};
    for (int64_t end = deadline_after(START_LIMIT_MS); deadline_remaining_ms(end) > 0;) {
        if (poll(&watch, 1, RETRY_MS) > 0) {
            watch.fd = -1;
            end = deadline_after(grace_ms);
        }
        if (dial(client))
            return true;
        if (!dial_found_nobody(client) || !progress_report(client))
            return false;
        if (deadline_remaining_ms(client->call.deadline) == 0)
            break;
    }
    if (watch.fd >= 0 || deadline_remaining_ms(client->call.deadline) == 0)
        error_format(&client->error, STATUS_TIMEOUT,
                     "timed out waiting for a daemon to start at %s", client->address.sun_path);
    return false;
}

static bool daemon_start(axf_client *client)
{
    for (int attempt = 0; attempt < START_ATTEMPTS; attempt++) {
        int alive =
            spawn_daemon(client->program, client->address.sun_path, client->tag, &client->error);
        if (alive < 0)
            return false;
        bool connected = daemon_await(client, alive, FIRST_RESTART_MS << attempt);
        close(alive);
        if (connected || !dial_found_nobody(client))
            return connected;
    }
    spawn_explain(&client->error, client->address.sun_path);
    return false;
}

// ---- The user's own daemons
//
// The first to be started has the user's socket. While that one is another confinement's, a client
// has one with its own tag.

// All zeros where there is no lock. An empty one is an older daemon's, which may hold names.
static struct lock_note note_read(const struct sockaddr_un *address)
{
    struct lock_note note = {0};
    const int lock =
        open(address_lock(address).text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (lock >= 0 && read(lock, &note, sizeof note) != sizeof note)
        note = (struct lock_note){.holds_names = true};
    if (lock >= 0)
        close(lock);
    return note;
}

static bool daemon_is_anothers(const axf_client *client)
{
    const struct lock_note note = note_read(&client->address);
    return *note.tag && memcmp(note.tag, client->tag, TAG_BYTES) != 0;
}

// The directory is checked each time, since it may have been removed, or made anew by another user.
static bool own_address_choose(axf_client *client, bool create)
{
    struct sockaddr_un first;
    if (!address_init_user(&first, &client->error) ||
        !address_check_user(&first, create, &client->error)) {
        if (client->error.status == STATUS_NOT_FOUND && !create)
            error_format(&client->error, STATUS_NO_DAEMON,
                         "no daemon answers; start one with axfoldd");
        return false;
    }
    if (!*client->tag)
        confinement_tag(client->tag);
    client->address = first;
    address_set_tag(&client->address, client->tag);
    if ((client->is_apart = access(client->address.sun_path, F_OK) == 0 && dial_probe(client)))
        return true;
    client->address = first;
    if ((client->is_apart = daemon_is_anothers(client) && dial_probe(client)))
        address_set_tag(&client->address, client->tag);
    return true;
}

static bool own_daemon_reach(axf_client *client)
{
    for (;;) {
        if (!own_address_choose(client, client->may_start))
            return false;
        if (!dial(client) &&
            !(client->may_start && dial_found_nobody(client) && daemon_start(client)))
            return false;
        if (client->is_apart || !daemon_is_anothers(client))
            return true;
        error_format(&client->error, STATUS_NO_DAEMON, "another job's daemon came first");
        connection_end(client, &client->error);
    }
}

// Were it left for the system's, those names would go, or come to mean other tensors. If so, the
// address is its.
static bool own_names_are_at_stake(axf_client *client)
{
    if (faccessat(AT_FDCWD, address_system(), W_OK, AT_EACCESS) != 0 ||
        !own_address_choose(client, false) || !note_read(&client->address).holds_names)
        return false;
    const struct sockaddr_un own = client->address;
    const bool rivalled =
        address_init(&client->address, address_system(), &client->error) && dial_probe(client);
    client->address = own;
    return rivalled;
}

// ---- Choosing

static bool daemon_find(axf_client *client)
{
    struct error *error = &client->error;
    client->choice = CHOICE_NAMED;
    if (client->named_socket)
        return address_init(&client->address, client->named_socket, error) && dial(client);
    client->choice = CHOICE_OWN_NAMES;
    if (own_names_are_at_stake(client)) {
        const bool reached = dial(client);
        if (reached || !dial_found_nobody(client))
            return reached;
    }

    client->choice = CHOICE_SYSTEM;
    client->is_apart = false;
    for (int attempt = 0; attempt < SYSTEM_ATTEMPTS; attempt++) {
        if (address_init(&client->address, address_system(), error) && dial(client))
            return true;
        if (error->status != STATUS_DISCONNECTED)
            break;
    }
    // A service that fails is not replaced, or its users would escape its quotas unawares.
    if (!client->unanswered)
        return false;
    client->choice = error->status == STATUS_PERMISSION ? CHOICE_OWN_BARRED : CHOICE_OWN;
    if (own_daemon_reach(client))
        return true;
    if (client->choice == CHOICE_OWN_BARRED && !client->may_start &&
        error->status == STATUS_NO_DAEMON)
        error_format(error, STATUS_NO_DAEMON,
                     "no daemon of your own answers, and you have no permission to use %s",
                     address_system());
    return false;
}

bool daemon_reach(axf_client *client)
{
    const bool connected = !client->has_address || client->choice == CHOICE_OWN_NAMES
                               ? daemon_find(client)
                           : client->choice >= CHOICE_OWN ? own_daemon_reach(client)
                                                          : dial(client);
    if (!connected)
        return false;
    client->has_address = true;
    client->error = (struct error){0}; // of the attempts that came first
    return true;
}

struct route route_of(const axf_client *client)
{
    return (struct route){client->address, dial_peer(client), client->choice, client->is_apart};
}

bool route_follow(axf_client *client, const struct route *route)
{
    client->address = route->address;
    client->choice = route->choice;
    client->is_apart = route->is_apart;
    client->deferred = false;
    if (dial(client) && dial_peer(client) != route->daemon) {
        error_format(&client->error, STATUS_NO_DAEMON, "another daemon has taken the socket");
        connection_end(client, &client->error);
    }
    return client->has_address = client->socket >= 0;
}

const char *axf_daemon_reason(const axf_client *client)
{
#define APART ", apart from one that has other limits or GPUs"
    static const char *const reasons[][2] = {
        [CHOICE_NAMED] = {"the one that was named"},
        [CHOICE_SYSTEM] = {"the system's"},
        [CHOICE_OWN] = {"your own, since the system has none", "your own" APART},
        [CHOICE_OWN_BARRED] = {"your own, since you are not in the group of the system's socket",
                               "your own" APART
                               "; you are not in the group of the system's socket"},
        [CHOICE_OWN_NAMES] = {"your own, since it holds named tensors",
                              "your own" APART ", since it holds named tensors"}};
#undef APART
    return client && client->has_address ? reasons[client->choice][client->is_apart] : NULL;
}

const char *axf_daemon_warning(const axf_client *client)
{
    if (!client || !client->has_address)
        return NULL;
    if (client->choice == CHOICE_OWN_NAMES)
        return "your own daemon is used in place of the system's, until its named tensors are "
               "removed or it is stopped";
    return client->daemon_is_older ? "the daemon is older than this client; `axfold stop` ends it, "
                                     "and the next one is new"
                                   : NULL;
}

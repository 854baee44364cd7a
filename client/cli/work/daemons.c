#include "client/cli/work/daemons.h"

#include "client/common/failure.h"
#include "client/common/name_list.h"
#include "client/terminal/text.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Without a lock it is a socket unit's, which a connection would wake.
static bool daemon_listens(const char *path)
{
    struct sockaddr_un address;
    if (!address_init(&address, path, &(struct error){0}) ||
        access(address_lock(&address).text, F_OK) != 0)
        return false;
    const int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    const bool listens =
        probe >= 0 &&
        (connect(probe, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN);
    if (probe >= 0)
        close(probe);
    return listens;
}

void other_daemons_mention(const axf_client *client)
{
    struct sockaddr_un pattern;
    glob_t sockets;
    if (!client || client->named_socket || !address_init_user(&pattern, &(struct error){0}) ||
        !address_check_user(&pattern, false, &(struct error){0}))
        return;
    address_set_tag(&pattern, "??????");
    if (glob(pattern.sun_path, 0, NULL, &sockets) != 0)
        return;
    struct name_list others = {0};
    for (char **path = sockets.gl_pathv; *path; path++)
        if (strcmp(*path, client->address.sun_path) != 0 && daemon_listens(*path))
            name_list_add(&others, *path);
    if (others.count > 0) {
        struct failure text;
        failure_set(&text, "other daemons of yours are running, which --socket can name: %s",
                    name_list_text(&others));
        mention(text.text);
    }
    globfree(&sockets);
}

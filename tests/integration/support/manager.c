#include "tests/integration/support/manager.h"

#include "tests/support/sandbox.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

enum {
    PATIENCE_SECONDS = 60
};

static int manager = -1;

void manager_open(const char *watchdog_us)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/notify.sock", sandbox_folder());
    manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    cr_assert(manager >= 0 && bind(manager, (struct sockaddr *)&address, sizeof address) == 0);
    setenv("NOTIFY_SOCKET", address.sun_path, 1);
    if (watchdog_us)
        setenv("WATCHDOG_USEC", watchdog_us, 1);
}

const char *manager_receive(int milliseconds)
{
    static char message[1024];
    if (poll(&(struct pollfd){.fd = manager, .events = POLLIN}, 1, milliseconds) <= 0)
        return NULL;
    ssize_t length = recv(manager, message, sizeof message - 1, 0);
    cr_assert_geq(length, 0);
    message[length > 0 ? length : 0] = '\0';
    return message;
}

const char *manager_await(const char *text)
{
    for (time_t start = time(NULL);;) {
        const char *message = manager_receive(1000);
        if (message && strstr(message, text))
            return message;
        cr_assert_lt(time(NULL) - start, PATIENCE_SECONDS, "the daemon never sent %s", text);
    }
}

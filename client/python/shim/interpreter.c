// Python runs its signal handlers only between bytecodes, so a call that blocks must run them
// itself. A ctypes callback cannot do that: it would print the exception and drop it.
#include "client/lib/connection/client.h"
#include "client/python/shim/shim.h"

#include <poll.h>
#include <unistd.h>

struct interpreter interpreter;

void axp_interpreter_set(const struct interpreter *functions)
{
    interpreter = *functions;
    wording = python_wording;
}

int axp_signals_check(void *context, const axf_progress *progress)
{
    (void)progress;
    // Only the main thread has handlers, and any other would be ended if it asked for the
    // interpreter's lock during exit.
    if (gettid() != getpid())
        return 0;
    void **exception = (void **)context;
    if (exception[0])
        return 1;
    int state = interpreter.lock();
    if (interpreter.check_signals() != 0)
        interpreter.fetch_exception(&exception[0], &exception[1], &exception[2]);
    interpreter.unlock(state);
    return exception[0] != NULL;
}

axf_client *axp_client_create(void)
{
    return client_create();
}

bool axp_client_is_alive(const axf_client *client)
{
    struct pollfd end = {.fd = axf_descriptor(client), .events = POLLRDHUP};
    return end.fd >= 0 && poll(&end, 1, 0) <= 0;
}

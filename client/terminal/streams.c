#include "client/terminal/streams.h"

#include "client/terminal/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int output_error; // the errno of the first flush that failed

void streams_prepare(void)
{
    // A closed stream's number would go to the next file or socket, and the results into that. What
    // takes its place is opened the wrong way round, so that using it still fails.
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            (void)!open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);

    // A message goes out in one write, whole among those of other processes.
    static char buffer[BUFSIZ];
    setvbuf(stderr, buffer, _IOLBF, sizeof buffer);
    // A limit on file size becomes a failed write, which is reported and cleaned up.
    signal(SIGXFSZ, SIG_IGN);
}

void streams_flush(void)
{
    if (fflush(stdout) != 0 && output_error == 0)
        output_error = errno;
}

static bool reader_has_left(void)
{
    struct pollfd watch = {.fd = STDOUT_FILENO};
    return poll(&watch, 1, 0) > 0 && (watch.revents & (POLLERR | POLLHUP));
}

bool streams_finish(void)
{
    streams_flush();
    if (!ferror(stdout))
        return true;
    // stdio keeps no cause, so there is none if the write that failed left nothing to flush.
    if (output_error ? output_error == EPIPE : reader_has_left())
        return false;
    return complain("standard output: %s",
                    output_error ? strerror(output_error) : "a write failed");
}

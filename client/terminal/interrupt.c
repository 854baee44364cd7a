// What the handler reads is only changed while its signals are blocked.
#include "client/terminal/interrupt.h"

#include "client/terminal/progress.h"
#include "client/terminal/streams.h"
#include "client/terminal/text.h"

#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGALRM};

static struct {
    sigset_t signals;
    const char *file;
    int64_t timeout_ms;
    char message[PATH_MAX + 128]; // for the timeout
} interrupt;

static void signal_handle(int number)
{
    if (interrupt.file && interrupt.file[0])
        unlink(interrupt.file);
    progress_erase();
    if (number == SIGALRM && interrupt.timeout_ms > 0) {
        (void)!write(STDERR_FILENO, interrupt.message, strlen(interrupt.message));
        _exit(EXIT_TROUBLE);
    }
    // Only death by the signal tells a shell to end the script or the loop that this is part of.
    signal(number, SIG_DFL);
    raise(number);
}

void interrupt_prepare(int64_t timeout_ms)
{
    struct sigaction action = {.sa_handler = signal_handle};
    sigemptyset(&interrupt.signals);
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        sigaddset(&interrupt.signals, numbers[i]);
    action.sa_mask = interrupt.signals;
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++) {
        // What nohup or a shell's & has set aside stays so.
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    if (timeout_ms == 0)
        return;
    interrupt.timeout_ms = timeout_ms;
    sigaction(SIGALRM, &action, NULL);
    interrupt_set_subject(NULL);
    struct itimerval timer = {.it_value = {timeout_ms / 1000, timeout_ms % 1000 * 1000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

void interrupt_set_subject(const char *subject)
{
    if (interrupt.timeout_ms == 0)
        return;
    streams_flush();
    char escaped[PATH_MAX];
    text_escape(escaped, sizeof escaped, subject ? subject : "");
    interrupt_hold();
    snprintf(interrupt.message, sizeof interrupt.message,
             "axfold: %s%stimed out after %g s, and the work was cancelled\n", escaped,
             subject ? ": " : "", (double)interrupt.timeout_ms / 1000);
    interrupt_resume(interrupt.file);
}

void interrupt_hold(void)
{
    sigprocmask(SIG_BLOCK, &interrupt.signals, NULL);
}

void interrupt_resume(const char *file)
{
    interrupt.file = file;
    sigprocmask(SIG_UNBLOCK, &interrupt.signals, NULL);
}

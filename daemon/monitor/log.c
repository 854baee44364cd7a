#include "daemon/monitor/log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

enum {
    LINE_BYTES = 512,
    RATION_LINES = 5,
    RATION_SECONDS = 30,
};

static bool to_journal;
static pthread_mutex_t ration_lock = PTHREAD_MUTEX_INITIALIZER;

// The variable alone shows nothing: it is inherited by programs whose errors go elsewhere.
void log_open(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat facts;
    if (!stream || fstat(STDERR_FILENO, &facts) != 0)
        return;
    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)facts.st_dev,
             (uintmax_t)facts.st_ino);
    to_journal = strcmp(stream, identity) == 0;
}

static void line_write(int priority, const char *ending, const char *format, va_list arguments)
{
    char line[LINE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    for (char *next = line; *next; next++) // quoted text must not begin a line of its own
        if ((unsigned char)*next < ' ')
            *next = '?';
    if (to_journal)
        fprintf(stderr, "<%d>%s%s\n", priority, line, ending);
    else
        fprintf(stderr, "axfoldd: %s%s\n", line, ending);
}

void log_write(int priority, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    line_write(priority, "", format, arguments);
    va_end(arguments);
}

// Whether a line may be written, and if so what it says of the lines that were not.
static bool ration_take(char *ending, size_t size, struct log_ration *ration)
{
    uint64_t now = uv_hrtime();
    if (now >= ration->period_end_ns) {
        ration->period_end_ns = now + RATION_SECONDS * UINT64_C(1000000000);
        ration->written = 0;
    }
    if (ration->written == RATION_LINES) {
        ration->dropped++;
        return false;
    }
    if (++ration->written == RATION_LINES)
        snprintf(ending, size, " (no more of these for up to %d seconds)", RATION_SECONDS);
    else if (ration->dropped > 0)
        snprintf(ending, size, " (%" PRIu64 " more were not logged)", ration->dropped);
    ration->dropped = 0;
    return true;
}

void log_write_rationed(struct log_ration *ration, const char *format, ...)
{
    char ending[64] = "";
    pthread_mutex_lock(&ration_lock);
    bool allowed = ration_take(ending, sizeof ending, ration);
    pthread_mutex_unlock(&ration_lock);
    if (!allowed)
        return;
    va_list arguments;
    va_start(arguments, format);
    line_write(LOG_WARNING, ending, format, arguments);
    va_end(arguments);
}

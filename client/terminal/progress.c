#include "client/terminal/progress.h"

#include "client/terminal/text.h"
#include "proto/spin.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DELAY_MS = 1000,
    INTERVAL_MS = 80, // under the library's, so that none of its reports is skipped
    BAR_CELLS = 20,
    SUBJECT_BYTES = 28,
    USUAL_COLUMNS = 80
};

static struct {
    bool asked, wanted;
    int64_t due_ms;   // of the next drawing
    int64_t begun_ms; // of this subject
    const char *subject;
    axf_progress earlier; // of the calls before this one; a total of 0 if the work is one call
    volatile sig_atomic_t shown;
} bar;

static int64_t clock_ms(void)
{
    return monotonic_ns() / 1000000;
}

bool progress_is_wanted(void)
{
    if (!bar.asked) {
        const char *terminal = getenv("TERM");
        bar.asked = true;
        bar.wanted = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
        bar.begun_ms = clock_ms();
        bar.due_ms = bar.begun_ms + DELAY_MS;
    }
    return bar.wanted;
}

void progress_begin(const char *subject)
{
    if (!progress_is_wanted())
        return;
    bar.subject = subject;
    bar.begun_ms = clock_ms();
    bar.earlier = (axf_progress){0};
}

static void line_format(char *line, size_t size, uint64_t done, uint64_t total, int64_t elapsed_ms)
{
    char subject[SUBJECT_BYTES], amount[TEXT_SIZE_BYTES], all[TEXT_SIZE_BYTES],
        rate[TEXT_SIZE_BYTES];
    text_escape(subject, sizeof subject, bar.subject ? bar.subject : "axfold");
    text_size(amount, done);
    text_size(rate, elapsed_ms > 0 ? (uint64_t)((double)done * 1000 / (double)elapsed_ms) : 0);
    if (total == 0) {
        snprintf(line, size, "%s  working for %d s", subject, (int)(elapsed_ms / 1000));
        return;
    }
    double share = done < total ? (double)done / (double)total : 1;
    char cells[BAR_CELLS + 1] = "";
    memset(cells, '#', (size_t)(share * BAR_CELLS));
    snprintf(line, size, "%s [%-*s] %3d%%  %s of %s  %s/s", subject, BAR_CELLS, cells,
             (int)(share * 100), amount, text_size(all, total), rate);
}

static void bar_draw(uint64_t done, uint64_t total)
{
    int64_t now_ms = clock_ms();
    if (!progress_is_wanted() || now_ms < bar.due_ms)
        return;
    bar.due_ms = now_ms + INTERVAL_MS;
    // A job in the background must not write over what is being typed.
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground > 0 && foreground != getpgrp())
        return;

    // A line that wrapped could not be erased.
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = window.ws_col ? window.ws_col : USUAL_COLUMNS;
    char line[128];
    line_format(line, sizeof line, done, total, now_ms - bar.begun_ms);
    bar.shown = true;
    dprintf(STDERR_FILENO, "\r%.*s\033[K", columns - 1, line);
}

void progress_advance(uint64_t done, uint64_t total)
{
    bar.earlier = (axf_progress){done, total};
    bar_draw(done, total);
}

int progress_show(void *context, const axf_progress *progress)
{
    (void)context;
    bar_draw(bar.earlier.done + progress->done,
             bar.earlier.total ? bar.earlier.total : progress->total);
    return 0;
}

void progress_erase(void)
{
    static const char erase[] = "\r\033[K";
    if (bar.shown)
        (void)!write(STDERR_FILENO, erase, sizeof erase - 1);
    bar.shown = false;
}

// The window empties at the end of each operand. That costs nothing, since attaching the next file
// waits for earlier requests anyway, and results show before a pipe that follows can block.
#include "client/cli/work/walk.h"

#include "client/cli/terminal/progress.h"
#include "client/cli/terminal/text.h"
#include "client/jobs/reduce_args.h"

#include <stdio.h>
#include <string.h>

enum {
    // Under the number that the library queues. Past this many tiny tensors nothing is gained.
    WINDOW_VISITS = 128,
    // A result may be as large as its tensor, so beyond this many elements only two are in flight:
    // one that the daemon works on, and the next.
    WINDOW_ELEMENTS = 1 << 20
};

struct walk {
    struct work *work;
    const struct walker *walker;
    struct reading reading;
    size_t tensors;                     // that the selection has taken
    struct visit window[WINDOW_VISITS]; // a ring
    size_t oldest, count;
    uint64_t elements;     // in the window
    axf_progress progress; // through the operand
    bool whole;            // nothing has failed
    bool astray;           // standard input stands at no input's start
};

static bool walk_is_over(const struct walk *walk)
{
    return walk->work->abandoned || ferror(stdout) || (walk->walker->strict && !walk->whole);
}

struct visit visit_make(const struct source *source)
{
    return (struct visit){.source = source,
                          .path = source->path,
                          .name = source->name,
                          .key = source->key,
                          .counter = source->counter,
                          .tabular = source->tabular,
                          .labels = source->labels,
                          .tensor = source->tensor};
}

static void visit_release(struct visit *visit)
{
    axf_request_release(visit->request);
    axf_result_release(visit->result);
    axf_tensor_release(visit->tensor);
}

static void progress_pass(struct walk *walk, const axf_tensor *tensor)
{
    walk->progress.done += packed_bytes(axf_tensor_view(tensor));
    if (walk->progress.total > 0)
        progress_advance(walk->progress.done, walk->progress.total);
}

static void oldest_finish(struct walk *walk)
{
    struct visit *visit = &walk->window[walk->oldest];
    work_blame(walk->work, visit->path, visit->source->many ? visit->name : NULL);
    if (walk_is_over(walk) || !work_check(walk->work, axf_wait(visit->request, -1)) ||
        !walk->walker->finish(walk->walker->context, visit))
        walk->whole = false;
    progress_pass(walk, visit->tensor);
    walk->elements -= (uint64_t)axf_tensor_count(visit->tensor);
    walk->oldest = (walk->oldest + 1) % WINDOW_VISITS;
    walk->count--;
    visit_release(visit);
}

static bool visit_start(struct walk *walk, struct source *source)
{
    if (!source_attach(source, walk->work))
        return false;
    struct visit *visit = &walk->window[(walk->oldest + walk->count) % WINDOW_VISITS];
    *visit = visit_make(source);
    source->tensor = NULL;
    if (!source_check(source, walk->work, walk->walker->start(walk->walker->context, visit))) {
        visit_release(visit);
        return false;
    }
    walk->elements += (uint64_t)axf_tensor_count(visit->tensor);
    walk->count++;
    return true;
}

static void source_walk(struct walk *walk, struct source *source)
{
    const struct walker *walker = walk->walker;
    walk->progress =
        (axf_progress){.total = source->count > 1 && !walker->handle && progress_is_wanted()
                                    ? source_bytes(source, walk->work->options)
                                    : 0};
    for (size_t i = 0; i < source->count && !walk_is_over(walk); i++) {
        if (!source_select(source, walk->work, i) ||
            (walker->admit && !walker->admit(walker->context, source)) ||
            !(walker->handle ? walker->handle(walker->context, source) : visit_start(walk, source)))
            walk->whole = false;
        while (walk->count == WINDOW_VISITS ||
               (walk->count > 1 && walk->elements > WINDOW_ELEMENTS))
            oldest_finish(walk);
    }
    while (walk->count > 0)
        oldest_finish(walk);
    if (walker->leave && !walker->leave(walker->context, source))
        walk->whole = false;
    if (!walker->quiet && !source_report(source, walk->work, walker->refused))
        walk->whole = false;
    walk->tensors += source->count;
}

static bool is_standard_input(const char *operand)
{
    return strcmp(operand, "-") == 0;
}

// `followed`: a later operand is standard input.
static void operand_walk(struct walk *walk, const char *operand, bool followed)
{
    if (is_standard_input(operand) && walk->astray) {
        walk->whole = complain("-: nothing can follow on standard input, since the input before it "
                               "does not tell where it ends");
        return;
    }
    struct source source;
    if (source_open(&source, walk->work, operand, walk->reading))
        source_walk(walk, &source);
    else
        walk->whole = false;
    // Only for a follower, so that a refusal otherwise waits for no pipe.
    if (is_standard_input(operand) && followed && !walk_is_over(walk))
        walk->astray = !input_pass(&source.input);
    source_close(&source);
}

bool walk_run(struct work *work, const char *const *operands, int count,
              const struct walker *walker)
{
    struct walk walk = {.work = work, .walker = walker, .reading = walker->reading, .whole = true};
    // Each input must hold what --match asks for, but the other options may leave nothing of one.
    walk.reading.may_be_empty = count > 1 && !(work->options->given & OPTION_BIT(MATCH));
    int last_piped = count - 1;
    while (last_piped > 0 && !is_standard_input(operands[last_piped]))
        last_piped--;
    for (int i = 0; i < count && !walk_is_over(&walk); i++)
        operand_walk(&walk, operands[i], i < last_piped);
    work_begin(work, NULL);
    return walk.whole && !walk_is_over(&walk) &&
           (walk.tensors > 0 || complain("no tensor of any input is left by the options"));
}

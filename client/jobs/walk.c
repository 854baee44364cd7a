// The window empties at the end of each input. That costs nothing, since attaching the next file
// waits for earlier requests anyway, and results show before a pipe that follows can block.
#include "client/jobs/walk.h"

#include "client/common/shape.h"

#include <string.h>

enum {
    // Under the number that the library queues. Past this many tiny tensors nothing is gained.
    WINDOW_VISITS = 128,
    // A result may be as large as its tensor, so beyond this many elements only two are in flight:
    // one that the daemon works on, and the next.
    WINDOW_ELEMENTS = 1 << 20
};

struct walk {
    struct job *job;
    const struct walker *walker;
    size_t tensors;                     // that the selection has taken
    struct visit window[WINDOW_VISITS]; // a ring
    size_t oldest, count;
    uint64_t elements;     // in the window
    axf_progress progress; // through the input
    bool whole;            // nothing has failed
    bool astray;           // standard input stands at no input's start
};

static bool walk_is_over(const struct walk *walk)
{
    return job_is_over(walk->job) || (walk->walker->strict && !walk->whole);
}

struct visit visit_make(struct source *source)
{
    return (struct visit){.source = source,
                          .path = source->path,
                          .name = source->name,
                          .key = source->key,
                          .tied = source->tied,
                          .encoding = source->encoding,
                          .model = source->model,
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
        walk->job->front_end->advance(walk->progress.done, walk->progress.total);
}

static void oldest_finish(struct walk *walk)
{
    struct visit *visit = &walk->window[walk->oldest];
    job_blame(walk->job, visit->path, visit->source->many ? visit->name : NULL);
    if (walk_is_over(walk) || !job_check(walk->job, axf_wait(visit->request, -1)) ||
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
    if (!source_attach(source))
        return false;
    struct visit *visit = &walk->window[(walk->oldest + walk->count) % WINDOW_VISITS];
    *visit = visit_make(source);
    source->tensor = NULL;
    if (!source_check(source, walk->walker->start(walk->walker->context, visit))) {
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
    walk->progress = (axf_progress){.total = walker->handle ? 0 : source_bytes(source)};
    for (size_t i = 0;
         (walker->handle || walker->start) && i < source->count && !walk_is_over(walk); i++) {
        if (!source_select(source, i) ||
            (walker->admit && !walker->admit(walker->context, source)) ||
            !(walker->handle ? walker->handle(walker->context, source) : visit_start(walk, source)))
            walk->whole = false;
        while (walk->count == (walker->serial ? 1 : WINDOW_VISITS) ||
               (walk->count > 1 && walk->elements > WINDOW_ELEMENTS))
            oldest_finish(walk);
    }
    while (walk->count > 0)
        oldest_finish(walk);
    if (walker->leave && !walker->leave(walker->context, source))
        walk->whole = false;
    if (!walker->quiet && !source_report(source, walker->refused))
        walk->whole = false;
    walk->tensors += source->count;
}

static bool is_standard_input(const struct locator *input)
{
    return !input->tensor && strcmp(input->name, "-") == 0;
}

// `followed`: a later input is standard input.
static void input_walk(struct walk *walk, const struct locator *input, bool among_others,
                       bool followed)
{
    if (is_standard_input(input) && walk->astray) {
        job_blame(walk->job, input->name, NULL);
        walk->whole =
            job_refuse(walk->job, "nothing can follow on standard input, since the input before it "
                                  "does not tell where it ends");
        return;
    }
    // Each input must hold what `match` asks for, but the other options may leave nothing of one.
    struct reading reading = walk->walker->reading;
    reading.may_be_empty = among_others && !(input->options && input->options->selection.match);
    struct source source;
    if (source_open(&source, walk->job, input, reading))
        source_walk(walk, &source);
    else
        walk->whole = false;
    // Only for a follower, so that a refusal otherwise waits for no pipe.
    if (is_standard_input(input) && followed && !walk_is_over(walk))
        walk->astray = !input_pass(&source.input);
    source_close(&source);
}

bool walk_run(struct job *job, const struct locator *inputs, int count, const struct walker *walker)
{
    struct walk walk = {.job = job, .walker = walker, .whole = true};
    int last_piped = count - 1;
    while (last_piped > 0 && !is_standard_input(&inputs[last_piped]))
        last_piped--;
    for (int i = 0; i < count && !walk_is_over(&walk); i++)
        input_walk(&walk, &inputs[i], count > 1, i < last_piped);
    job_begin(job, NULL);
    return walk.whole && !walk_is_over(&walk) &&
           (walk.tensors > 0 || job_refuse(job, "no tensor of any input is left by the options"));
}

#include "tests/bench/paths/paths.h"

#include <err.h>

struct link_rates pinned_rates(int64_t bytes)
{
    errx(2, "cannot measure cudaMemcpy of %s: this build has no CUDA", size_text(bytes));
}

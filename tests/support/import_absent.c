// Without CUDA no daemon has a GPU, so the tests that import are skipped before they get here.
#include "tests/support/import.h"

#include <stdlib.h>

struct import import_open(const axf_export *exported)
{
    (void)exported;
    abort();
}

void import_close(struct import import)
{
    (void)import;
    abort();
}

void import_read(void *bytes, struct import import, size_t offset, size_t size)
{
    (void)bytes, (void)import, (void)offset, (void)size;
    abort();
}

void import_write(struct import import, size_t offset, const void *bytes, size_t size)
{
    (void)import, (void)offset, (void)bytes, (void)size;
    abort();
}

void *gpu_allocate(size_t size)
{
    (void)size;
    abort();
}

void gpu_free(void *data)
{
    (void)data;
    abort();
}

void *gpu_stream_create(void)
{
    abort();
}

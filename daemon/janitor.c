#include "daemon/janitor.h"

#include <stdlib.h>
#include <unistd.h>

static void close_ended(uv_fs_t *request)
{
    uv_fs_req_cleanup(request);
    free(request);
}

void janitor_close(uv_loop_t *loop, int descriptor)
{
    uv_fs_t *request = malloc(sizeof *request);
    if (!request || uv_fs_close(loop, request, descriptor, close_ended) != 0) {
        free(request);
        close(descriptor); // a slow loop is better than a leak
    }
}

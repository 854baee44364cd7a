// Closing a client's descriptor can take a tenth of a second, when it is the last hold on a large
// memfd, and without bound on a network file system. So the loop hands it to libuv's workers.
#pragma once

#include <uv.h>

void janitor_close(uv_loop_t *loop, int descriptor);

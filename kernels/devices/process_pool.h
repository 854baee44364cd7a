// The one pool of a client's process, which reductions in place and decoders share.
#pragma once

#include "kernels/devices/pool.h"

// It lasts as long as the process, and a forked child gets another. NULL if there is no memory.
struct pool *process_pool(void);

int process_threads_get(void);
// 0 restores the default: AXFOLD_NUM_THREADS, else OMP_NUM_THREADS, else all the CPUs.
void process_threads_set(int count);

// Linking this in the place of libaxfold's no_engine.c is what embeds the engine.
#include "client/embedded/foreach.h"
#include "client/embedded/reduce.h"
#include "client/embedded/state.h"
#include "kernels/devices/process_pool.h"

const struct embedded_engine *const embedded = &(const struct embedded_engine){
    .reduce = embedded_reduce,
    .copy = embedded_copy,
    .allocate = embedded_allocate,
    .state_open = embedded_state_open,
    .state_add = embedded_state_add,
    .state_finish = embedded_state_finish,
    .state_save = embedded_state_save,
    .state_merge = embedded_state_merge,
    .foreach_begin = foreach_begin,
    .foreach_hold = foreach_hold,
    .foreach_add = foreach_add,
    .foreach_launch = foreach_launch,
    .foreach_wait = foreach_wait,
    .foreach_result = foreach_result,
    .foreach_end = foreach_end,
    .threads_get = process_threads_get,
    .threads_set = process_threads_set,
};

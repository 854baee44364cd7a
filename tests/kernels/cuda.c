// Runners for the first GPU. Each buffer is allocated at its exact size, so that compute-sanitizer
// sees any access beyond it.
#include "kernels/cuda/reduce.h"
#include "tests/kernels/cuda_card.h"
#include "tests/kernels/devices.h"
#include "tests/support/memory.h"

#include <stdlib.h>

static struct {
    cudaStream_t stream;
    struct cuda_reducer *own_size;
    struct cuda_reducer *smallest; // whose blocks take many tiles each
    struct cuda_reducer *reducer;  // one of those two
    struct alarm *overflow;
    bool lost; // a fault has poisoned the context, so that later trials would say nothing new
} gpu;

static int chunk_run(void *data, struct launch *launch)
{
    launch->operands[ROLE_INPUT].memory.data = data;
    return (int)cuda_launch(gpu.reducer, gpu.stream, launch,
                            (struct cuda_flags){.overflow = gpu.overflow});
}

static cudaError_t slab_compute(void *host_slab, const struct run *run)
{
    size_t bytes = (size_t)run->trial->bytes, slab_bytes = (size_t)run->slab_bytes;
    size_t padded = bytes ? (bytes + 15) / 16 * 16 : 16;
    void *data = NULL, *slab = NULL;

    cudaError_t error = cudaMalloc(&data, padded);
    if (!error)
        error = cudaMalloc(&slab, slab_bytes);
    if (!error) // the padding is read, and must not count
        error = cudaMemsetAsync((char *)data + padded - 16, 0x7f, 16, gpu.stream);
    if (!error)
        error = cudaMemcpyAsync(data, run->trial->data, bytes, cudaMemcpyHostToDevice, gpu.stream);
    if (!error)
        error = cudaMemsetAsync(slab, SLAB_FILL, slab_bytes, gpu.stream);
    if (!error)
        error = (cudaError_t)run_chunks(run, slab, chunk_run, data);
    if (!error)
        error = cudaMemcpyAsync(host_slab, slab, slab_bytes, cudaMemcpyDeviceToHost, gpu.stream);
    cudaError_t fault = cudaStreamSynchronize(gpu.stream);
    gpu.lost = fault != cudaSuccess;
    cudaFree(slab);
    cudaFree(data);
    cudaGetLastError();
    return error ? error : fault;
}

static void reducer_run(struct outcome *outcome, const struct runner *runner,
                        const struct trial *trial)
{
    // The trial that met the fault is reported first, after its last runner.
    if (gpu.lost && runner->context == NULL)
        cr_assert_fail("a fault ended this test early");

    const enum chunking *chunking = runner->context;
    struct run run;
    run_prepare(&run, trial, &cuda_chunk_limits, chunking ? *chunking : CHUNKS_USUAL);
    outcome->memory = memory_take(run.slab_bytes, 1);
    gpu.overflow->ticket = 0;
    cudaError_t error = slab_compute(outcome->memory, &run);
    outcome->overflowed = gpu.overflow->ticket != 0;
    if (error)
        snprintf(outcome->error, sizeof outcome->error, "%s", cudaGetErrorName(error));
    run_collect(outcome, &run);
}

static void cuda_trial_run(struct outcome *outcome, const struct runner *runner,
                           const struct trial *trial)
{
    gpu.reducer = gpu.own_size;
    reducer_run(outcome, runner, trial);
}

static void small_card_run(struct outcome *outcome, const struct runner *runner,
                           const struct trial *trial)
{
    gpu.reducer = gpu.smallest;
    reducer_run(outcome, runner, trial);
}

void cuda_open(struct harness *harness)
{
    static enum chunking usual = CHUNKS_USUAL, small = CHUNKS_SMALL, spanning = CHUNKS_SPANNING;
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess || count == 0)
        device_missing("cuda", "no GPU was found");
    cr_assert_eq(cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking), cudaSuccess);
    cr_assert_eq(cudaMallocHost((void **)&gpu.overflow, sizeof *gpu.overflow), cudaSuccess);
    cudaError_t error = cuda_reducer_create(&gpu.own_size, NULL);
    if (!error)
        error = cuda_reducer_create(&gpu.smallest, NULL);
    cr_assert_eq(error, cudaSuccess, "cuda_reducer_create: %s", cudaGetErrorName(error));

    reducer_shrink(gpu.smallest);

    harness_start(harness);
    harness->native = true;
    harness_add(harness, &(struct runner){"cuda", cuda_trial_run, NULL, false});
    harness_add(harness, &(struct runner){"cuda/again", cuda_trial_run, &usual, true});
    harness_add(harness, &(struct runner){"cuda/small-chunks", cuda_trial_run, &small, false});
    harness_add(harness, &(struct runner){"cuda/spanning", cuda_trial_run, &spanning, false});
    harness_add(harness, &(struct runner){"cuda/small-card", small_card_run, &usual, false});
}

void cuda_close(struct harness *harness)
{
    cuda_reducer_destroy(gpu.smallest);
    cuda_reducer_destroy(gpu.own_size);
    cudaFreeHost(gpu.overflow);
    cudaStreamDestroy(gpu.stream);
    harness_finish(harness);
}

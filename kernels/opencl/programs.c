#include "kernels/opencl/programs.h"

#include "kernels/opencl/cache.h"
#include "kernels/ops/classes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTIONS_BYTES = 512
};

extern const unsigned char opencl_common_source[], opencl_reduce_source[], opencl_tables_source[];

static void options_write(char options[OPTIONS_BYTES], const struct card *card, enum dtype dtype,
                          enum accumulator accumulator)
{
    static const struct {
        const char *name;
        bool paired;
    } passes[] = {
#define SINGLE(name, words) [ACCUMULATOR_##name] = {#name, false},
#define PAIR(name, words) [ACCUMULATOR_##name] = {#name, true},
        ACCUMULATOR_LIST(SINGLE) PAIR_ACCUMULATOR_LIST(PAIR)[ACCUMULATOR_none] = {"none", false}};
    const enum dtype element = dtype ? dtype : DTYPE_U8;
    const int size = dtype_size(element), class = CLASS_OF(dtype_kind(element), size);
    snprintf(
        options, OPTIONS_BYTES,
        "-cl-std=CL1.2 -w -DCARD_IS_CPU=%d -DHAS_TRAVERSALS=%d -DGROUP_SIZE=%d -DELEMENT=%d "
        "-DELEMENT_BYTES=%d "
        "-DVALUE_CLASS=%d "
        "-DVALUE_IS_MODEST=%d -DPASS=%s -DPAIRED=%d -DSPEC_MAX_QUANTILES=%d -DVIEW_MAX_RANK=%d "
        "-DROLE_INPUT=%d -DROLE_MASK=%d -DROLE_OTHER=%d -DROLE_LABELS=%d -DROLE_COUNT=%d",
        card->is_cpu, card->has_traversals, card->group_size, element, size, class,
        size == 1 || element == DTYPE_F16, passes[accumulator].name, passes[accumulator].paired,
        SPEC_MAX_QUANTILES, VIEW_MAX_RANK, ROLE_INPUT, ROLE_MASK, ROLE_OTHER, ROLE_LABELS,
        ROLE_COUNT);
}

static cl_program program_load(const struct card *card, uint64_t key, const char *options)
{
    size_t size;
    unsigned char *binary = cache_read(&size, key);
    cl_program program =
        binary ? cl.CreateProgramWithBinary(card->context, 1, &card->id, &size,
                                            &(const unsigned char *){binary}, NULL, NULL)
               : NULL;
    free(binary);
    if (!program || cl.BuildProgram(program, 1, &card->id, options, NULL, NULL) == CL_SUCCESS)
        return program;
    cl.ReleaseProgram(program);
    return NULL;
}

static void program_save(cl_program program, uint64_t key)
{
    size_t size = 0;
    cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *binary = size > 0 ? malloc(size) : NULL;
    if (binary &&
        cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        cache_write(key, binary, size);
    free(binary);
}

static void build_refuse(cl_program program, const struct card *card, cl_int result,
                         struct error *error)
{
    size_t size = 0;
    cl.GetProgramBuildInfo(program, card->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        cl.GetProgramBuildInfo(program, card->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    const char *line = log && strstr(log, "error") ? strstr(log, "error") : "";
    error_format(error, STATUS_UNSUPPORTED, "%s cannot build a kernel (OpenCL error %d) %.*s",
                 card->name, result, (int)strcspn(line, "\n"), line);
    free(log);
}

static cl_program program_build(const struct card *card, const char *source, const char *options,
                                struct error *error)
{
    cl_program program = cl.CreateProgramWithSource(card->context, 1, &source, NULL, NULL);
    if (!program) {
        host_memory_refuse(error);
        return NULL;
    }
    const cl_int result = cl.BuildProgram(program, 1, &card->id, options, NULL, NULL);
    if (result == CL_SUCCESS)
        return program;
    build_refuse(program, card, result, error);
    cl.ReleaseProgram(program);
    return NULL;
}

cl_program program_get(struct card *card, enum dtype dtype, enum accumulator accumulator,
                       struct error *error)
{
    cl_program known = card->programs[dtype][accumulator];
    if (known)
        return known;
    const char *source = (const char *)(accumulator != ACCUMULATOR_none ? opencl_reduce_source
                                        : dtype                         ? opencl_tables_source
                                                                        : opencl_common_source);
    char options[OPTIONS_BYTES];
    options_write(options, card, dtype, accumulator);
    const uint64_t key =
        cache_key((const char *const[]){card->name, card->driver, options, source, NULL});
    cl_program made = program_load(card, key, options);
    if (!made && (made = program_build(card, source, options, error)))
        program_save(made, key);
    if (!made || atomic_compare_exchange_strong(&card->programs[dtype][accumulator], &known, made))
        return made;
    cl.ReleaseProgram(made);
    return known;
}

void programs_release(struct card *card)
{
    for (enum dtype dtype = 0; dtype < DTYPE_END; dtype++) {
        for (int i = 0; i <= ACCUMULATOR_none; i++) {
            cl_program program = atomic_exchange(&card->programs[dtype][i], NULL);
            if (program)
                cl.ReleaseProgram(program);
        }
    }
}

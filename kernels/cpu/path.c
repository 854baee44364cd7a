#include "kernels/cpu/path.h"

#include "kernels/cpu/launch.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define EACH_CLASS(X, path) \
    X(path, NARROW) X(path, F32) X(path, F64) X(path, SMALL) X(path, I64) X(path, U64)
#define DECLARE_CLASS(path, class)                                               \
    extern const struct cpu_accumulator CPU_SYMBOL(path, class, accumulators)[]; \
    extern const struct cpu_merger CPU_SYMBOL(path, class, mergers)[];
#define LIST_CLASS(path, class) \
    [CLASS_##class] = {CPU_SYMBOL(path, class, accumulators), CPU_SYMBOL(path, class, mergers)},
#define DEFINE_PATH(path)                                                       \
    EACH_CLASS(DECLARE_CLASS, path)                                             \
    extern const struct cpu_key_kernels CPU_SYMBOL(path, KEY32, key_kernels);   \
    extern const struct cpu_key_kernels CPU_SYMBOL(path, KEY64, key_kernels);   \
    extern cpu_transpose CPU_SYMBOL(path, ANY, transpose);                      \
    static const struct cpu_path path = {#path,                                 \
                                         {EACH_CLASS(LIST_CLASS, path)},        \
                                         &CPU_SYMBOL(path, KEY32, key_kernels), \
                                         &CPU_SYMBOL(path, KEY64, key_kernels), \
                                         CPU_SYMBOL(path, ANY, transpose)}

// A build for one machine has only that machine's path.
#ifdef WITH_PATH_portable
DEFINE_PATH(portable);
#endif
#ifdef WITH_PATH_avx2
DEFINE_PATH(avx2);
#endif
#ifdef WITH_PATH_avx512
DEFINE_PATH(avx512);
#endif

#ifdef __x86_64__
__attribute__((unused)) static bool processor_has_avx2(void)
{
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

__attribute__((unused)) static bool processor_has_avx512(void)
{
    return processor_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
}
#endif

static bool path_is_named(const struct cpu_path *path, const char *name)
{
    return !name || strcmp(name, path->name) == 0;
}

const struct cpu_path *cpu_path_find(const char *name)
{
#ifdef WITH_PATH_avx512
    if (path_is_named(&avx512, name) && processor_has_avx512())
        return &avx512;
#endif
#ifdef WITH_PATH_avx2
    if (path_is_named(&avx2, name) && processor_has_avx2())
        return &avx2;
#endif
#ifdef WITH_PATH_portable
    if (path_is_named(&portable, name))
        return &portable;
#endif
    return NULL;
}

const struct cpu_class *cpu_path_class(const struct cpu_path *path,
                                       const struct reduction *reduction, enum dtype dtype)
{
    // The narrow floats' vectors have twice the lanes, and these need no f64 that would outgrow
    // them.
    if (dtype == DTYPE_F32 && reduction->pass_count == 1 &&
        reduction->passes->accumulator == ACCUMULATOR_extremes)
        return &path->classes[CLASS_NARROW];
    const int size = dtype_size(dtype);
    const enum dtype_kind kind = dtype_kind(dtype);
    return &path->classes[reduction->paired ? CLASS_F64 : CLASS_OF(kind, size)];
}

const struct cpu_key_kernels *cpu_path_key_kernels(const struct cpu_path *path, enum dtype dtype)
{
    return dtype_size(dtype) == 8 ? path->wide_key_kernels : path->narrow_key_kernels;
}

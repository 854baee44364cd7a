#include "kernels/cpu/path.h"

#include "kernels/cpu/reduce.h"

#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define DEFINE_PATH(path, lanes)                                                          \
    extern const struct cpu_accumulator cpu_##path##_NARROW[], cpu_##path##_F32[],        \
        cpu_##path##_F64[], cpu_##path##_SMALL[], cpu_##path##_I64[], cpu_##path##_U64[]; \
    static const struct cpu_path path = {#path,                                           \
                                         lanes,                                           \
                                         {[CLASS_NARROW] = cpu_##path##_NARROW,           \
                                          [CLASS_F32] = cpu_##path##_F32,                 \
                                          [CLASS_F64] = cpu_##path##_F64,                 \
                                          [CLASS_SMALL] = cpu_##path##_SMALL,             \
                                          [CLASS_I64] = cpu_##path##_I64,                 \
                                          [CLASS_U64] = cpu_##path##_U64}}

DEFINE_PATH(portable, 2);

#ifdef __x86_64__
DEFINE_PATH(avx2, 4);
DEFINE_PATH(avx512, 8);

static bool processor_has_avx2(void)
{
    unsigned eax;
    unsigned ebx;
    unsigned ecx;
    unsigned edx;
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}

static bool processor_has_avx512(void)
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
#ifdef __x86_64__
    if (path_is_named(&avx512, name) && processor_has_avx512())
        return &avx512;
    if (path_is_named(&avx2, name) && processor_has_avx2())
        return &avx2;
#endif
    return path_is_named(&portable, name) ? &portable : NULL;
}

const char *cpu_path_name(const struct cpu_path *path)
{
    return path->name;
}

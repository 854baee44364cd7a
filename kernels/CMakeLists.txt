# Dependencies point one way: plan <- ops <- devices <- cpu, cuda, opencl <- engine. The back ends are apart
# from their kernels, which the tests drive directly.
include(ops/accumulators.cmake)
include_directories(${PROJECT_BINARY_DIR})

# The client's decoders have these too, without any kernel.
add_library(axfold_threads STATIC devices/cgroup.c devices/cpus.c devices/host_memory.c
  devices/pool.c devices/process_pool.c)
target_link_libraries(axfold_threads PUBLIC axfold_types Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS plan/*.c ops/*.c devices/*.c cpu/*.c)
list(FILTER sources EXCLUDE REGEX
  "/(cgroup|cpus|host_memory|pool|process_pool|registry|device|cpu/accumulators|states|keyed|transpose)\\.c$")
add_library(axfold_kernels STATIC ${sources})
target_include_directories(axfold_kernels PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(axfold_kernels PUBLIC axfold_threads m)

file(GLOB sources CONFIGURE_DEPENDS engine/*.c)
add_library(axfold_engine STATIC ${sources} devices/registry.c cpu/device.c)
target_link_libraries(axfold_engine PUBLIC axfold_kernels)

# Quantiles and a histogram's edges round as NumPy's do.
target_compile_options(axfold_kernels PRIVATE -ffp-contract=off)

# No sanitizer changes the variants that are most of a build, so one build can use another's.
set(AXFOLD_KERNELS_FROM "" CACHE PATH
  "A finished build of the same sources, whose CPU kernels this one links")
if(NOT AXFOLD_KERNELS_FROM) # not cached, so that a later run does not link stale kernels
  set(AXFOLD_KERNELS_FROM "$ENV{AXFOLD_KERNELS_FROM}")
endif()

# Compiles cpu/`source`.c into axfold_kernels for one path and class, with further flags.
function(compile_cpu_variant source path class lanes)
  set(variant axfold_cpu_${source}_${path}_${class})
  add_library(${variant} OBJECT cpu/${source}.c)
  target_compile_definitions(${variant} PRIVATE
    CPU_PATH=${path} CPU_LANES=${lanes} CLASS_NAME=${class} VALUE_CLASS=CLASS_${class})
  # The lanes vanish only under the optimiser, so even a debug build needs it here.
  target_compile_options(${variant} PRIVATE
    -O2 -fno-math-errno -fno-trapping-math -Wno-psabi ${ARGN})
  target_sources(axfold_kernels PRIVATE $<TARGET_OBJECTS:${variant}>)
endfunction()

# The same for a variant that sanitizers would take minutes to compile.
function(add_cpu_variant source path class lanes)
  if(AXFOLD_KERNELS_FROM)
    set(variant axfold_cpu_${source}_${path}_${class})
    target_sources(axfold_kernels PRIVATE
      ${AXFOLD_KERNELS_FROM}/kernels/CMakeFiles/${variant}.dir/cpu/${source}.c.o)
  else()
    compile_cpu_variant(${source} ${path} ${class} ${lanes} -fno-sanitize=all ${ARGN})
  endif()
endfunction()

# Elements of 8 and 16 bits step in `narrow_lanes`, since their arithmetic is mostly in 32 bits.
function(add_cpu_path path lanes narrow_lanes)
  if(AXFOLD_CPU_PATHS STREQUAL native AND NOT path STREQUAL native_path)
    return()
  endif()
  set_property(SOURCE cpu/path.c APPEND PROPERTY COMPILE_DEFINITIONS WITH_PATH_${path})
  foreach(class NARROW SMALL)
    add_cpu_variant(accumulators ${path} ${class} ${narrow_lanes} -ffp-contract=fast ${ARGN})
  endforeach()
  foreach(class F32 F64 I64 U64)
    add_cpu_variant(accumulators ${path} ${class} ${lanes} -ffp-contract=fast ${ARGN})
  endforeach()
  foreach(class NARROW SMALL F32 F64 I64 U64)
    add_cpu_variant(states ${path} ${class} ${lanes} -ffp-contract=fast ${ARGN})
  endforeach()
  compile_cpu_variant(transpose ${path} ANY ${lanes} ${ARGN})
  # gcc vectorises loops of unknown length only from -O3 on.
  foreach(bits 32 64)
    add_cpu_variant(keyed ${path} KEY${bits} ${lanes}
      -DKEY_BITS=${bits} -O3 -ffp-contract=off ${ARGN})
  endforeach()
endfunction()

set(AXFOLD_CPU_PATHS all CACHE STRING
  "The CPU kernels' instruction sets: all, or native for this processor's alone")
file(STRINGS /proc/cpuinfo flags REGEX "^flags" LIMIT_COUNT 1)
set(native_path portable)
if(flags MATCHES " avx512bw" AND flags MATCHES " avx512dq" AND flags MATCHES " avx512vl")
  set(native_path avx512)
elseif(flags MATCHES " avx2" AND flags MATCHES " fma" AND flags MATCHES " f16c")
  set(native_path avx2)
endif()

add_cpu_path(portable 2 2)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  # By default gcc copies a vector of two registers in pieces of 16 bytes.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
    set(copy_256 -mmove-max=256 -mstore-max=256)
    set(copy_512 -mmove-max=512 -mstore-max=512)
  endif()
  add_cpu_path(avx2 4 8 -mavx2 -mfma -mf16c ${copy_256})
  add_cpu_path(avx512 8 16 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma -mf16c ${copy_512})
endif()

include(cuda/cuda.cmake)

include(opencl/opencl.cmake)

pkg_check_modules(CRITERION IMPORTED_TARGET criterion)

# The reference and the data, which the benchmark shares.
add_library(axfold_reference STATIC
  support/element.c support/pattern.c support/random.c support/reference.c support/trial.c
  support/trial_draw.c)
target_link_libraries(axfold_reference PUBLIC axfold_types m)
# The reference needs every rounding to happen as it is written.
target_compile_options(axfold_reference PRIVATE -ffp-contract=off)

if(NOT CRITERION_FOUND)
  message(STATUS "Criterion was not found: the tests are not built")
  return()
endif()

add_library(axfold_harness STATIC support/harness.c support/sandbox.c)
target_link_libraries(axfold_harness PUBLIC axfold_reference PkgConfig::CRITERION)

function(axfold_add_tests name)
  add_executable(axfold-${name}-tests ${ARGN})
  target_link_libraries(axfold-${name}-tests PRIVATE axfold_harness)
  add_test(NAME ${name} COMMAND axfold-${name}-tests)
endfunction()

if(TARGET axfold_kernels)
file(GLOB kernel_tests CONFIGURE_DEPENDS kernels/*_test.c)
axfold_add_tests(kernel ${kernel_tests} kernels/cpu.c kernels/run.c)
target_link_libraries(axfold-kernel-tests PRIVATE axfold_kernels)
if(TARGET axfold_cuda)
  target_sources(axfold-kernel-tests PRIVATE kernels/cuda.c)
  target_link_libraries(axfold-kernel-tests PRIVATE axfold_cuda CUDA::cudart_static)
else()
  target_sources(axfold-kernel-tests PRIVATE kernels/cuda_absent.c)
endif()
endif()

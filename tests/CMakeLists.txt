# The reference and the data, which the benchmark shares.
add_library(axfold_reference STATIC
  support/element.c support/pattern.c support/query.c support/query_draw.c support/random.c
  support/reference.c support/reference_order.c support/reference_pairs.c
  support/reference_sum.c support/reference_weights.c support/request.c support/stalling.c
  support/trial.c support/trial_draw.c)
target_link_libraries(axfold_reference PUBLIC axfold_kernels m)
# The reference needs every rounding to happen as it is written.
target_compile_options(axfold_reference PRIVATE -ffp-contract=off)

# What needs its mount skips without it.
pkg_check_modules(FUSE IMPORTED_TARGET fuse3)
if(FUSE_FOUND)
  add_executable(axfold-stalling-fs support/stalling_fs.c)
  target_link_libraries(axfold-stalling-fs PRIVATE PkgConfig::FUSE)
  add_dependencies(axfold_reference axfold-stalling-fs)
endif()

add_subdirectory(bench)
add_subdirectory(fuzz)

pkg_check_modules(CRITERION IMPORTED_TARGET criterion)
if(NOT CRITERION_FOUND)
  message(STATUS "Criterion was not found: the tests are not built")
  return()
endif()
pkg_check_modules(TESTS_JSON_C REQUIRED IMPORTED_TARGET json-c)

add_library(axfold_harness STATIC support/harness.c support/sandbox.c)
target_link_libraries(axfold_harness PUBLIC axfold_reference axfold_client_static PkgConfig::CRITERION)

# Builds axfold-NAME-tests from the sources that match the patterns.
function(add_test_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_executable(axfold-${name}-tests ${sources})
  target_link_libraries(axfold-${name}-tests PRIVATE axfold_harness)
  add_test(NAME ${name} COMMAND axfold-${name}-tests)
endfunction()

add_test_program(unit unit/*.c)
target_link_libraries(axfold-unit-tests PRIVATE axfold_kernels axfold_proto)

add_test_program(kernel kernels/*_test.c kernels/cpu.c kernels/run.c)
target_link_libraries(axfold-kernel-tests PRIVATE axfold_kernels)
if(AXFOLD_CUDA)
  target_sources(axfold-kernel-tests PRIVATE kernels/cuda.c kernels/cuda_card.c)
  target_link_libraries(axfold-kernel-tests PRIVATE axfold_cuda CUDA::cudart_static)
else()
  target_sources(axfold-kernel-tests PRIVATE kernels/cuda_absent.c)
endif()

if(AXFOLD_OPENCL AND AXFOLD_OPENCL_HEADERS)
  target_sources(axfold-kernel-tests PRIVATE kernels/opencl.c)
  target_link_libraries(axfold-kernel-tests PRIVATE axfold_engine)
else()
  target_sources(axfold-kernel-tests PRIVATE kernels/opencl_absent.c)
endif()

add_test_program(integration integration/*.c integration/cli/*.c integration/support/*.c)
add_dependencies(axfold-integration-tests axfold-bench)
target_link_libraries(axfold-integration-tests PRIVATE
  axfold_client_static axfold_jobs axfold_proto PkgConfig::TESTS_JSON_C)

# The property tests again, and some of its own, with the engine inside the test.
add_test_program(embedded embedded/*.c integration/drawn_test.c integration/queries_test.c
  integration/shards.c integration/support/routes.c integration/support/service.c)
target_sources(axfold-embedded-tests PRIVATE $<TARGET_OBJECTS:axfold_client_objects>)
target_compile_definitions(axfold-embedded-tests PRIVATE ENGINE_IS_EMBEDDED)
target_link_libraries(axfold-embedded-tests PRIVATE axfold_embedded_objects)

foreach(program axfold-integration-tests axfold-embedded-tests)
  if(AXFOLD_CUDA)
    target_sources(${program} PRIVATE support/import_cuda.c)
    target_link_libraries(${program} PRIVATE CUDA::cudart_static)
  else()
    target_sources(${program} PRIVATE support/import_absent.c)
  endif()
endforeach()

add_subdirectory(faults)

# A program that links this has its allocations pass through faults.c.
add_library(axfold_faults OBJECT faults.c)
foreach(function malloc calloc realloc reallocarray aligned_alloc mmap munmap sched_getaffinity)
  target_link_options(axfold_faults INTERFACE LINKER:--wrap=${function})
endforeach()

# The daemon's own code, with those faults and a mock GPU. The mock needs only CUDA's headers.
add_executable(axfoldd-faulty ${PROJECT_SOURCE_DIR}/daemon/server/main.c)
target_link_libraries(axfoldd-faulty PRIVATE axfold_faults axfold_server)
find_path(AXFOLD_CUDA_HEADERS cuda_runtime_api.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS /usr/local/cuda/include)
if(AXFOLD_CUDA_HEADERS)
  file(GLOB cuda_device CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/cuda/device*.c)
  list(FILTER cuda_device EXCLUDE REGEX "_absent\\.c$")
  target_sources(axfoldd-faulty PRIVATE ${cuda_device} mock_cuda.c)
  target_include_directories(axfoldd-faulty SYSTEM PRIVATE ${AXFOLD_CUDA_HEADERS})
endif()

if(AXFOLD_OPENCL AND AXFOLD_OPENCL_HEADERS)
  target_sources(axfoldd-faulty PRIVATE bent_opencl.c)
  target_link_options(axfoldd-faulty PRIVATE LINKER:--wrap=opencl_load)
endif()

if(TARGET axfold-integration-tests)
  target_sources(axfold-integration-tests PRIVATE
    allocation_test.c conversation.c device_test.c faulty.c opencl_test.c
    opening_test.c soak_test.c)
  target_compile_definitions(axfold-integration-tests PRIVATE
    HAS_MOCK_GPU=$<BOOL:${AXFOLD_CUDA_HEADERS}>)
  target_link_libraries(axfold-integration-tests PRIVATE axfold_faults)
  add_dependencies(axfold-integration-tests axfoldd-faulty axfold-soak)
endif()

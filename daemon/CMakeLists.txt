pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)

# All but main, so that tests can link any part.
add_library(axfold_daemon STATIC
  arena.c buffer.c config.c connection.c device_cpu.c devices.c executor.c handles.c janitor.c
  job.c listener.c log.c names.c order.c pipeline.c placement.c reply.c request.c request_copy.c
  request_name.c request_reduce.c request_state.c request_tensor.c scheduler.c server.c transfer.c)
target_compile_definitions(axfold_daemon PUBLIC AXFOLD_RELEASE="${PROJECT_VERSION}")
target_link_libraries(axfold_daemon
  PUBLIC axfold_kernels axfold_proto PkgConfig::LIBUV Threads::Threads)

if(AXFOLD_CUDA)
  add_library(axfold_cuda_copy STATIC ${PROJECT_SOURCE_DIR}/kernels/cuda/copy.cu)
  target_link_libraries(axfold_cuda_copy PUBLIC axfold_kernels CUDA::cudart_static)
  target_sources(axfold_daemon PRIVATE device_cuda.c device_cuda_chunks.c device_cuda_export.c)
  target_link_libraries(axfold_daemon PUBLIC axfold_cuda axfold_cuda_copy)
else()
  target_sources(axfold_daemon PRIVATE device_cuda_absent.c)
endif()

add_executable(axfoldd main.c)
target_link_libraries(axfoldd PRIVATE axfold_daemon)

pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(SERVICE REQUIRED IMPORTED_TARGET GLOBAL libsystemd inih)

# All but main, so that tests can link any part.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|device_cuda[a-z_]*)\\.c$")
add_library(axfold_daemon STATIC ${sources})
target_compile_definitions(axfold_daemon PUBLIC AXFOLD_RELEASE="${PROJECT_VERSION}")
target_link_libraries(axfold_daemon
  PUBLIC axfold_kernels axfold_proto PkgConfig::LIBUV PkgConfig::SERVICE Threads::Threads)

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
install(TARGETS axfoldd COMPONENT programs)

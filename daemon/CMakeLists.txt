pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(SERVICE REQUIRED IMPORTED_TARGET GLOBAL libsystemd inih)

# All but main, so that tests can link any part.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
set(kernels ${PROJECT_SOURCE_DIR}/kernels)
add_library(axfold_daemon STATIC ${sources} ${kernels}/devices/transfer.c ${kernels}/cpu/device.c)
target_compile_definitions(axfold_daemon PUBLIC AXFOLD_RELEASE="${PROJECT_VERSION}")
target_link_libraries(axfold_daemon
  PUBLIC axfold_kernels axfold_proto PkgConfig::LIBUV PkgConfig::SERVICE Threads::Threads)

if(AXFOLD_CUDA)
  add_library(axfold_cuda_copy STATIC ${kernels}/cuda/kernels/copy.cu)
  target_link_libraries(axfold_cuda_copy PUBLIC axfold_kernels CUDA::cudart_static)
  target_sources(axfold_daemon PRIVATE
    ${kernels}/cuda/device.c ${kernels}/cuda/device_chunks.c ${kernels}/cuda/device_export.c)
  target_link_libraries(axfold_daemon PUBLIC axfold_cuda axfold_cuda_copy)
else()
  target_sources(axfold_daemon PRIVATE ${kernels}/cuda/device_absent.c)
endif()

add_executable(axfoldd server/main.c)
target_link_libraries(axfoldd PRIVATE axfold_daemon)
install(TARGETS axfoldd COMPONENT programs)

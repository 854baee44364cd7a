add_executable(axfold-bench-paths
  auto.c bare.c clients.c cpu_latency.c file.c gpu_latency.c link.c main.c memory.c)
target_link_libraries(axfold-bench-paths PRIVATE axfold_bench_common)
if(AXFOLD_CUDA)
  target_sources(axfold-bench-paths PRIVATE pinned_cuda.c)
  target_link_libraries(axfold-bench-paths PRIVATE CUDA::cudart_static)
else()
  target_sources(axfold-bench-paths PRIVATE pinned_absent.c)
endif()

# The script's bytes, as the elements of an array.
file(READ torch_latency.py script HEX)
string(REGEX REPLACE "(..)" "0x\\1," script "${script}")
file(CONFIGURE OUTPUT torch_latency.inc CONTENT "${script}\n")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS torch_latency.py)
target_include_directories(axfold-bench-paths PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

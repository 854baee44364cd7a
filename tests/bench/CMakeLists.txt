add_executable(axfold-bench floor_cpu.c main.c measure.c periodic.c table.c)
target_link_libraries(axfold-bench PRIVATE axfold_reference axfold_kernels axfold_client_static)
if(AXFOLD_CUDA)
  target_sources(axfold-bench PRIVATE floor_cuda.cu)
else()
  target_sources(axfold-bench PRIVATE floor_cuda_absent.c)
endif()

add_subdirectory(paths)

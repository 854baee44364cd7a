add_library(axfold_bench_common STATIC common/daemon.c common/options.c common/rows.c common/sample.c)
target_link_libraries(axfold_bench_common PUBLIC axfold_client_static Threads::Threads m)

add_library(axfold_bench_measure STATIC floor_cpu.c measure.c periodic.c)
target_link_libraries(axfold_bench_measure PUBLIC axfold_bench_common axfold_reference axfold_kernels)
if(AXFOLD_CUDA)
  target_sources(axfold_bench_measure PRIVATE floor_cuda.cu)
else()
  target_sources(axfold_bench_measure PRIVATE floor_cuda_absent.c)
endif()

add_executable(axfold-bench main.c table.c)
target_link_libraries(axfold-bench PRIVATE axfold_bench_measure)

add_executable(axfold-bench-queries queries.c queries_check.c)
target_link_libraries(axfold-bench-queries PRIVATE axfold_bench_measure)

add_subdirectory(paths)
add_subdirectory(soak)

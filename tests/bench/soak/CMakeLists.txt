add_executable(axfold-soak crowd.c fairness.c gauges.c main.c member.c mount.c window.c)
target_link_libraries(axfold-soak PRIVATE axfold_bench_common axfold_reference)

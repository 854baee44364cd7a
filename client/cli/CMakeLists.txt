add_executable(axfold main.c options.c reduce.c report.c status.c stop.c text.c)
target_link_libraries(axfold PRIVATE axfold_formats axfold_client_static)

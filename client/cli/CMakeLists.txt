add_executable(axfold
  cp.c get.c ls.c put.c reduce.c rm.c status.c stop.c
  destination.c interrupt.c main.c options.c progress.c recipe.c report.c save.c source.c text.c
  work.c)
target_link_libraries(axfold PRIVATE axfold_formats axfold_client_static)

add_subdirectory(lib)
add_subdirectory(formats)
add_subdirectory(cli)
add_subdirectory(events)

# The manual's example, built as a user's program would be: with axfold.h and the shared library.
add_executable(axfold-example ${PROJECT_SOURCE_DIR}/docs/examples/reduce.c)
target_link_libraries(axfold-example PRIVATE axfold_client)

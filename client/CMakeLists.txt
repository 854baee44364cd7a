add_subdirectory(lib)
if(AXFOLD_PROGRAMS)
  add_subdirectory(formats)
  add_subdirectory(cli)
endif()
if(AXFOLD_EVENTS)
  add_subdirectory(events)
endif()

if(AXFOLD_TESTS)
  # The manual's example, built as a user's program would be: with axfold.h and the shared library.
  add_executable(axfold-example ${PROJECT_SOURCE_DIR}/docs/examples/reduce.c)
  target_link_libraries(axfold-example PRIVATE axfold::axfold)
endif()

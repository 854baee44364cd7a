file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(axfold ${sources})
target_link_libraries(axfold PRIVATE axfold_jobs axfold_terminal axfold_client_static)
install(TARGETS axfold COMPONENT programs)

add_subdirectory(completion)

pkg_check_modules(EVENTS REQUIRED IMPORTED_TARGET nanomsg json-c>=0.15)
file(GLOB sources CONFIGURE_DEPENDS *.c)
# It prints as the axfold command does.
set(printing colour.c event_line.c progress.c streams.c text.c)
list(TRANSFORM printing PREPEND ../cli/terminal/)
add_executable(axfold-events ${sources} ${printing})
target_compile_definitions(axfold-events PRIVATE PROGRAM_NAME="axfold-events")
target_link_libraries(axfold-events PRIVATE axfold_common axfold_client_static PkgConfig::EVENTS)
install(TARGETS axfold-events COMPONENT programs)

# What axfold and axfold-events print with.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(axfold_terminal STATIC ${sources})
target_link_libraries(axfold_terminal PUBLIC axfold_common)

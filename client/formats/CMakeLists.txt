# Files and text, for every front end. Nothing here prints.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(axfold_formats STATIC ${sources})
target_link_libraries(axfold_formats PUBLIC axfold_client_static)

# Files, numbers and text, for all that stands on libaxfold.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(axfold_common STATIC ${sources})
target_link_libraries(axfold_common PUBLIC axfold_client_static axfold_types m)

# What the command and Python share. Nothing here prints.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(axfold_jobs STATIC ${sources})
target_link_libraries(axfold_jobs PUBLIC axfold_proto axfold_formats)

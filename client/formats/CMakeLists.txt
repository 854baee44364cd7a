# Files and text, for every front end. Nothing here talks to the daemon.
add_library(axfold_formats STATIC
  failure.c input.c npy.c npy_header.c number.c output.c tiling.c view_edit.c)
target_link_libraries(axfold_formats PUBLIC axfold_client_static)

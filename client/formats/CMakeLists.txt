# Readers and writers of files. Nothing here prints.
pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET json-c>=0.15 libdeflate minizip zlib)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(axfold_formats STATIC ${sources})
target_link_libraries(axfold_formats PUBLIC axfold_common PkgConfig::FORMATS
  PRIVATE axfold_threads ${CSV_LIBRARY} ${CMAKE_DL_LIBS})
include(libraries.cmake)
# Decoders are vectorised by the compiler, and round as their formats' own libraries do.
set_property(SOURCE arrays/values.c codecs/checksums.c codecs/narrow.c codecs/scaled.c
  codecs/shuffle.c gguf/types.c
  PROPERTY COMPILE_OPTIONS -O3 -fno-trapping-math -ffp-contract=off)

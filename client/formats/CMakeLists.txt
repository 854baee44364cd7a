# Files and text, for every front end. Nothing here prints.
pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET json-c>=0.15 libdeflate minizip zlib)
find_library(CSV_LIBRARY csv REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c ../common/*.c ../jobs/*.c)
add_library(axfold_formats STATIC ${sources})
target_link_libraries(axfold_formats PUBLIC axfold_client_static PRIVATE PkgConfig::FORMATS ${CSV_LIBRARY} m)

# Files and text, for every front end. Nothing here prints.
pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET json-c>=0.15 minizip zlib)
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(axfold_formats STATIC ${sources})
# Without errno, sqrtl is one instruction, and the command need not load libm.
target_compile_options(axfold_formats PRIVATE -fno-math-errno)
target_link_libraries(axfold_formats PUBLIC axfold_client_static PRIVATE PkgConfig::FORMATS m)

pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)
pkg_check_modules(SERVICE REQUIRED IMPORTED_TARGET GLOBAL libsystemd inih)

# A library for each folder, which links only the one before it, so that no cycle can form. The last
# has all but main, for the tests.
set(below axfold_engine axfold_proto PkgConfig::LIBUV)
foreach(part monitor memory schedule rpc server)
  file(GLOB sources CONFIGURE_DEPENDS ${part}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(axfold_${part} STATIC ${sources})
  target_compile_definitions(axfold_${part} PUBLIC AXFOLD_RELEASE="${PROJECT_VERSION}")
  target_link_libraries(axfold_${part} PUBLIC ${below})
  set(below axfold_${part})
endforeach()
target_link_libraries(axfold_server PUBLIC PkgConfig::SERVICE)

add_executable(axfoldd server/main.c)
target_link_libraries(axfoldd PRIVATE axfold_server)
install(TARGETS axfoldd COMPONENT programs)

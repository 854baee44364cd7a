file(GLOB sources CONFIGURE_DEPENDS *.c)

add_library(axfold_client_static STATIC ${sources})
add_library(axfold_client SHARED ${sources})
foreach(library axfold_client_static axfold_client)
  target_include_directories(${library} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/../include)
  target_link_libraries(${library} PRIVATE axfold_proto)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME axfold)
endforeach()
set_source_files_properties(names.c PROPERTIES
  COMPILE_DEFINITIONS AXFOLD_VERSION="${PROJECT_VERSION}")

set_target_properties(axfold_client PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(axfold_client PRIVATE LINKER:--exclude-libs,ALL)

cmake_path(SET headers NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../include)
file(GLOB sources CONFIGURE_DEPENDS *.c connection/*.c state/*.c)
add_library(axfold_client_objects OBJECT ${sources})
target_include_directories(axfold_client_objects PRIVATE ${headers})
target_link_libraries(axfold_client_objects PRIVATE axfold_proto)
set_property(SOURCE names.c PROPERTY COMPILE_DEFINITIONS
  AXFOLD_VERSION="${PROJECT_VERSION}" AXFOLD_MAJOR=${PROJECT_VERSION_MAJOR}
  AXFOLD_MINOR=${PROJECT_VERSION_MINOR} AXFOLD_PATCH=${PROJECT_VERSION_PATCH})
add_library(axfold_no_engine OBJECT package/no_engine.c)
target_link_libraries(axfold_no_engine PRIVATE axfold_proto)
set(objects $<TARGET_OBJECTS:axfold_client_objects> $<TARGET_OBJECTS:axfold_no_engine>)

# For this project's own programs, which share the code of proto/ with it.
add_library(axfold_client_static STATIC ${objects})
target_include_directories(axfold_client_static PUBLIC ${headers})
target_link_libraries(axfold_client_static PRIVATE axfold_proto)

# libaxfold.so
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/package/axfold.map)
add_library(axfold_client SHARED ${objects})
target_link_libraries(axfold_client PRIVATE axfold_proto)
target_link_options(axfold_client PRIVATE LINKER:--version-script=${version_script})
set_target_properties(axfold_client PROPERTIES EXPORT_NAME axfold LINK_DEPENDS ${version_script}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(axfold::axfold ALIAS axfold_client)

# libaxfold.a. Visibility means nothing in an archive, so its parts are joined into one object, in
# which every name but the public ones becomes local. That needs machine code, and so no LTO.
foreach(part axfold_client_objects axfold_no_engine axfold_proto axfold_types)
  target_compile_options(${part} PRIVATE -fno-lto)
  set_target_properties(${part} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
endforeach()
add_custom_command(OUTPUT axfold.o
  COMMAND ${CMAKE_LINKER} -r -o joined.o ${objects}
          $<TARGET_FILE:axfold_proto> $<TARGET_FILE:axfold_types>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=axf_* joined.o axfold.o
  DEPENDS axfold_client_objects axfold_no_engine ${objects} axfold_proto axfold_types
  BYPRODUCTS joined.o
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(axfold_client_archive STATIC axfold.o)
target_link_libraries(axfold_client_archive INTERFACE
  $<BUILD_INTERFACE:PkgConfig::AXFOLD_PROTOBUF_C> $<INSTALL_INTERFACE:protobuf-c>)
set_target_properties(axfold_client_archive PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)
add_library(axfold::static ALIAS axfold_client_archive)

foreach(library axfold_client axfold_client_archive)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${headers}>)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME axfold)
endforeach()

if(AXFOLD_INSTALL_LIBRARY)
  include(package/install.cmake)
endif()

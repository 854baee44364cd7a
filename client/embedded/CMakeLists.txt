# The engine inside the caller. A target that has these objects, and not no_engine.c, embeds it.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(axfold_embedded_objects OBJECT ${sources})
target_link_libraries(axfold_embedded_objects PUBLIC axfold_engine axfold_proto ${CMAKE_DL_LIBS})

# libaxfold-embedded.so. Its threads outlive any dlclose, so it is never unloaded.
set(version_script ${PROJECT_SOURCE_DIR}/client/lib/package/axfold.map)
add_library(axfold_embedded SHARED $<TARGET_OBJECTS:axfold_client_objects>)
target_link_libraries(axfold_embedded PRIVATE axfold_embedded_objects)
target_link_options(axfold_embedded PRIVATE LINKER:--version-script=${version_script},-z,nodelete)
target_include_directories(axfold_embedded INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/client/include>)
set_target_properties(axfold_embedded PROPERTIES OUTPUT_NAME axfold-embedded EXPORT_NAME embedded
  LINK_DEPENDS ${version_script} VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(axfold::embedded ALIAS axfold_embedded)

if(AXFOLD_INSTALL_LIBRARY)
  install(TARGETS axfold_embedded EXPORT axfold
    LIBRARY COMPONENT library NAMELINK_COMPONENT development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  pkg_config_install(axfold-embedded)
endif()

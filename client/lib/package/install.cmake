# The library, and the files by which pkg-config and CMake find it. Their paths are relative, so an
# installed tree may move.
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/axfold)

install(TARGETS axfold_client axfold_client_archive EXPORT axfold
  LIBRARY COMPONENT library NAMELINK_COMPONENT development
  ARCHIVE COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${headers}/axfold.h TYPE INCLUDE COMPONENT development)
install(FILES ${PROJECT_SOURCE_DIR}/proto/axfold.proto
  DESTINATION ${CMAKE_INSTALL_DATADIR}/axfold COMPONENT development)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(axfold-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT axfold NAMESPACE axfold:: FILE axfold-targets.cmake
  DESTINATION ${cmake_folder} COMPONENT development)
install(FILES package/axfold-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/axfold-config-version.cmake
  DESTINATION ${cmake_folder} COMPONENT development)

function(pkg_config_install library)
  file(RELATIVE_PATH headers_from_libraries
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/axfold.pc.in ${library}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${library}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endfunction()
pkg_config_install(axfold)

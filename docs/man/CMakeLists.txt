# The pages are built into share/man, where man looks when bin is on $PATH.
find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(STATUS "scdoc was not found: the man pages are not built")
  return()
endif()

include(GNUInstallDirs)
foreach(page axfold.1 axfoldd.8)
  string(REGEX REPLACE ".*\\." "man" section ${page})
  set(folder ${PROJECT_BINARY_DIR}/share/man/${section})
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${page}.scd)
  add_custom_command(OUTPUT ${folder}/${page}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${SCDOC} < ${source} > ${folder}/${page}
    DEPENDS ${source})
  install(FILES ${folder}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/${section})
  list(APPEND pages ${folder}/${page})
endforeach()
add_custom_target(axfold-man ALL DEPENDS ${pages})

file(GLOB manual CONFIGURE_DEPENDS ../*.md ../*.png ../*.svg)
install(FILES ${manual} TYPE DOC COMPONENT documentation)
install(DIRECTORY ../examples TYPE DOC COMPONENT documentation PATTERN __pycache__ EXCLUDE)

# The pages are built into share/man, where man looks when bin is on $PATH.
find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(STATUS "scdoc was not found: the man pages are not built")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.scd)
if(NOT AXFOLD_EVENTS)
  list(FILTER sources EXCLUDE REGEX "/axfold-events[^/]*$")
endif()
set(pages "")
foreach(source ${sources})
  cmake_path(GET source STEM LAST_ONLY page)
  string(REGEX REPLACE ".*\\." "man" section ${page})
  set(folder ${PROJECT_BINARY_DIR}/share/man/${section})
  add_custom_command(OUTPUT ${folder}/${page}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${SCDOC} < ${source} > ${folder}/${page}
    DEPENDS ${source})
  install(FILES ${folder}/${page}
    DESTINATION ${CMAKE_INSTALL_MANDIR}/${section} COMPONENT documentation)
  list(APPEND pages ${folder}/${page})
endforeach()
add_custom_target(axfold-man ALL DEPENDS ${pages})

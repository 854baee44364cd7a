# What the command and Python share. Nothing here prints.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

# The report's style sheet and script, as the strings page_css and page_js.
foreach(kind css js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS sheets/page.${kind})
  file(READ sheets/page.${kind} bytes HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
  file(CONFIGURE OUTPUT page_${kind}.c CONTENT "const char page_${kind}[] = {${bytes}0};\n")
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/page_${kind}.c)
endforeach()

add_library(axfold_jobs STATIC ${sources})
target_link_libraries(axfold_jobs PUBLIC axfold_proto axfold_formats)

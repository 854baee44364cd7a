# The libraries that are loaded at run time (library.h). Their headers are needed to build. This
# writes library_names.h, and sets the global properties AXFOLD_LOADED_FILES, for the wheel, and
# AXFOLD_LOADED_PACKAGES, for the Debian package.
set(loaded hdf5 cfitsio libtiff-4 libpng expat blosc libzstd liblz4 liblzf)
set(names "#pragma once\n")
foreach(module ${loaded})
  string(REGEX REPLACE "^lib|-4$" "" name ${module})
  string(TOUPPER ${name} name)
  pkg_check_modules(LOADED_${name} REQUIRED ${module})
  list(APPEND loaded_includes ${LOADED_${name}_INCLUDE_DIRS})
  list(GET LOADED_${name}_LINK_LIBRARIES 0 file)
  file(REAL_PATH ${file} file)

  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers)
  string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
  set(soname ${CMAKE_MATCH_1})
  execute_process(COMMAND dpkg-query -S ${file} OUTPUT_VARIABLE owner ERROR_QUIET)
  if(owner MATCHES "^[^:]+")
    set(package ${CMAKE_MATCH_0})
  else()
    set(package ${module})
  endif()

  string(APPEND names
    "#define SONAME_OF_${name} \"${soname}\"\n#define PACKAGE_OF_${name} \"${package}\"\n")
  cmake_path(REPLACE_FILENAME file ${soname})
  set_property(GLOBAL APPEND PROPERTY AXFOLD_LOADED_FILES ${file})
  set_property(GLOBAL APPEND PROPERTY AXFOLD_LOADED_PACKAGES ${package})
endforeach()

file(CONFIGURE OUTPUT generated/client/formats/library_names.h CONTENT "${names}")
target_include_directories(axfold_formats SYSTEM PRIVATE
  ${loaded_includes} ${CMAKE_CURRENT_BINARY_DIR}/generated)

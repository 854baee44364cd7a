# The Python package's private library: libaxfold, the jobs and the shim, which ctypes loads.
set(package ${PROJECT_BINARY_DIR}/python/axfold)
file(GLOB sources CONFIGURE_DEPENDS shim/*.c)
add_library(axfold_python MODULE ${sources} $<TARGET_OBJECTS:axfold_client_objects>)
# Python calls parts of the jobs that the shim does not.
target_link_libraries(axfold_python PRIVATE
  -Wl,--whole-archive axfold_jobs -Wl,--no-whole-archive axfold_proto ${CMAKE_DL_LIBS} m)
# Its own calls stay inside it, even in a process that has loaded libaxfold.so.
target_link_options(axfold_python PRIVATE LINKER:-Bsymbolic)
set_target_properties(axfold_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

if(SKBUILD)
  include(wheel.cmake)
  return()
endif()

# Links to the modules stand beside it, so BUILD/python on PYTHONPATH gives the package.
file(GLOB_RECURSE stale ${package}/*.py)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/axfold
  axfold/*.py axfold/py.typed)
file(REMOVE ${package}/py.typed ${stale})
file(MAKE_DIRECTORY ${package}/dask)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/axfold/${module} ${package}/${module} SYMBOLIC)
endforeach()

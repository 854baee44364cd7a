# axfold._core, the package's extension: the library, the embedded engine and the jobs. It needs only
# Python's headers, of any version from 3.10 on.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND AND NOT SKBUILD)
  message(STATUS "Python's headers were not found: the Python package is not built")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/axfold)
file(GLOB sources CONFIGURE_DEPENDS core/*.c)
add_library(axfold_python MODULE ${sources} $<TARGET_OBJECTS:axfold_client_objects>)
target_include_directories(axfold_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(axfold_python PRIVATE axfold_embedded_objects axfold_jobs)
# Its calls stay inside it, even in a process that has another libaxfold or CUDA runtime.
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/core/exports.map)
target_link_options(axfold_python PRIVATE LINKER:--version-script=${version_script},-z,nodelete)
set_target_properties(axfold_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
  OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so LINK_DEPENDS ${version_script})

if(SKBUILD)
  include(wheel.cmake)
  return()
endif()

# Links to the modules stand beside it, so BUILD/python on PYTHONPATH gives the package.
file(GLOB_RECURSE stale ${package}/*.py ${package}/*.pyi)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/axfold
  axfold/*.py axfold/*.pyi axfold/py.typed)
file(REMOVE ${package}/py.typed ${stale})
file(MAKE_DIRECTORY ${package}/dask)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/axfold/${module} ${package}/${module} SYMBOLIC)
endforeach()

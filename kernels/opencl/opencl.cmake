# The device needs only OpenCL's headers: its loader is found at run time.
find_path(AXFOLD_OPENCL_HEADERS CL/cl.h)
if(NOT AXFOLD_OPENCL OR NOT AXFOLD_OPENCL_HEADERS)
  target_sources(axfold_engine PRIVATE opencl/absent.c)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS opencl/*.c)
list(FILTER sources EXCLUDE REGEX "/absent\\.c$")
file(GLOB parts CONFIGURE_DEPENDS opencl/kernels/*.cl opencl/flags.h opencl/params.h ops/*.h ../proto/*.h)
foreach(name common reduce tables)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/opencl/${name}_source)
  add_custom_command(OUTPUT ${output}.c BYPRODUCTS ${output}.cl
    COMMAND ${CMAKE_COMMAND} -DNAME=${name} "-DROOTS=${PROJECT_SOURCE_DIR};${PROJECT_BINARY_DIR}"
      -DOUTPUT=${output} -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
    DEPENDS ${parts} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake VERBATIM)
  list(APPEND sources ${output}.c)
endforeach()
target_sources(axfold_engine PRIVATE ${sources})
target_include_directories(axfold_engine SYSTEM PRIVATE ${AXFOLD_OPENCL_HEADERS})
target_link_libraries(axfold_engine PUBLIC ${CMAKE_DL_LIBS})

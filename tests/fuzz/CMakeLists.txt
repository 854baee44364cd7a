# libFuzzer targets, which `run` builds and runs. Any other build only compiles them.
option(AXFOLD_FUZZ "Link the fuzzers; needs clang, and fuzzer-no-link in AXFOLD_SANITIZE" OFF)
if(AXFOLD_FUZZ AND NOT AXFOLD_SANITIZE MATCHES "fuzzer-no-link")
  message(FATAL_ERROR "AXFOLD_FUZZ needs -DAXFOLD_SANITIZE=fuzzer-no-link,address,undefined")
endif()

add_library(axfold_fuzz STATIC fuzz.c)
target_link_libraries(axfold_fuzz PUBLIC axfold_types)
add_library(axfold_fuzz_files STATIC files.c)
target_link_libraries(axfold_fuzz_files PUBLIC axfold_fuzz axfold_jobs)

# Builds axfold-fuzz-NAME from NAME_fuzz.c and the libraries that follow.
function(add_fuzzer name)
  if(AXFOLD_FUZZ)
    add_executable(axfold-fuzz-${name} ${name}_fuzz.c)
    target_link_options(axfold-fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(axfold-fuzz-${name} OBJECT ${name}_fuzz.c)
  endif()
  target_link_libraries(axfold-fuzz-${name} PRIVATE axfold_fuzz ${ARGN})
endfunction()

foreach(name columns filters gguf index input mrc netcdf npy npz onnx pytorch safetensors table
    tiff view zarr)
  add_fuzzer(${name} axfold_fuzz_files)
endforeach()

add_fuzzer(state axfold_client_static axfold_proto)

# The shared library, since the daemon and the client use some of the same inner names.
add_fuzzer(request axfold_server axfold_client)
target_sources(axfold-fuzz-request PRIVATE script.c)
if(AXFOLD_FUZZ)
  # Tracing each comparison in the loops over elements would take most of the time.
  target_compile_options(axfold_kernels PRIVATE -fno-sanitize-coverage=trace-cmp)
endif()

cmake_minimum_required(VERSION 3.22)
project(axfold VERSION 0.1.0 LANGUAGES C)

option(AXFOLD_CUDA "Build the CUDA device where nvcc is found" ON)
option(AXFOLD_WERROR "Treat warnings as errors" OFF)
option(AXFOLD_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL})
set(AXFOLD_SANITIZE "" CACHE STRING "Sanitizers for the C code, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

if(AXFOLD_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "GPU architectures")
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
  else()
    message(STATUS "nvcc was not found: building for the CPU only")
    set(AXFOLD_CUDA OFF)
  endif()
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wstrict-prototypes;-Wmissing-prototypes;-Wvla>"
  "$<$<AND:$<COMPILE_LANGUAGE:C>,$<BOOL:${AXFOLD_WERROR}>>:-Werror>")
if(AXFOLD_SANITIZE)
  set(sanitize -fsanitize=${AXFOLD_SANITIZE} -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitize};-g1;-fno-omit-frame-pointer>")
  add_link_options(${sanitize})
endif()

add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(daemon)
add_subdirectory(client)

if(AXFOLD_SANITIZE)
  # Instrumented, each of this file's many variants takes minutes to compile rather than seconds.
  set_source_files_properties(kernels/cpu/accumulators.c DIRECTORY kernels
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()

if(AXFOLD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

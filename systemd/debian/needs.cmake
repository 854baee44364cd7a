# Names all the packages that a build lacks at once, in a line to paste. Each part then finds its own.
find_package(PkgConfig)
find_program(AXFOLD_PROTOC_C protoc-c)
set(needs libprotobuf-c=libprotobuf-c-dev) # pkg-config's name, and Debian's
set(missing)
if(NOT PKG_CONFIG_FOUND)
  list(APPEND missing pkg-config)
endif()
if(NOT AXFOLD_PROTOC_C)
  list(APPEND missing protobuf-c-compiler)
endif()

if(AXFOLD_PROGRAMS)
  list(APPEND needs libuv=libuv1-dev libsystemd=libsystemd-dev inih=libinih-dev json-c=libjson-c-dev
    minizip=libminizip-dev zlib=zlib1g-dev libdeflate=libdeflate-dev hdf5=libhdf5-dev
    cfitsio=libcfitsio-dev libtiff-4=libtiff-dev libpng=libpng-dev expat=libexpat1-dev
    blosc=libblosc-dev libzstd=libzstd-dev liblz4=liblz4-dev liblzf=liblzf-dev)
  find_library(CSV_LIBRARY csv)
  if(NOT CSV_LIBRARY)
    list(APPEND missing libcsv-dev)
  endif()
endif()
if(AXFOLD_EVENTS)
  list(APPEND needs nanomsg=libnanomsg-dev)
endif()
if(SKBUILD)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    list(APPEND missing python3-dev)
  endif()
endif()

foreach(need ${needs})
  string(REGEX MATCH "(.*)=(.*)" need ${need})
  set(package ${CMAKE_MATCH_2})
  if(PKG_CONFIG_FOUND)
    pkg_search_module(AXFOLD_HAS_${package} QUIET ${CMAKE_MATCH_1})
  endif()
  if(NOT AXFOLD_HAS_${package}_FOUND)
    list(APPEND missing ${package})
  endif()
endforeach()

if(missing)
  list(JOIN missing " " missing)
  # CMake does not wrap a line that is indented.
  message(FATAL_ERROR "axfold needs libraries that are missing. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install ${missing}")
endif()

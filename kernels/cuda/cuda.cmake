# The choice of a GPU kernel is plain C, so it is built and tested without CUDA too.
target_sources(axfold_kernels PRIVATE
  cuda/rows_shape.c cuda/shape.c cuda/stage.c cuda/indexer.c cuda/labels.c
  cuda/tiles_params.c cuda/tiles_shape.c)

if(AXFOLD_CUDA)
  add_library(axfold_cuda STATIC cuda/launch.c cuda/operands.c cuda/reduce.c cuda/repair.c
    cuda/runs.c cuda/segments.c cuda/tables.c cuda/top.c cuda/totals.c)
  foreach(kernel copy grouped_count pairs partition radix_sort repair signal sort tables top_entries weigh)
    target_sources(axfold_cuda PRIVATE cuda/kernels/${kernel}.cu)
  endforeach()
  set(cuda_options "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++17;-Xfatbin=-compress-all>")
  target_compile_options(axfold_cuda PRIVATE "${cuda_options}")
  target_link_libraries(axfold_cuda PUBLIC axfold_kernels CUDA::cudart_static)
  set_target_properties(axfold_cuda PROPERTIES LINKER_LANGUAGE C)

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../proto/dtype.h)
  file(READ ../proto/dtype.h dtype_header)
  string(REGEX MATCHALL "X\\([A-Z0-9]+," dtypes "${dtype_header}")
  list(TRANSFORM dtypes REPLACE "X\\(|," "")
  foreach(dtype ${dtypes})
    add_library(axfold_cuda_${dtype} OBJECT cuda/kernels/indexed.cu cuda/kernels/tuned.cu)
    target_compile_definitions(axfold_cuda_${dtype} PRIVATE ELEMENT=${dtype})
    target_compile_options(axfold_cuda_${dtype} PRIVATE "${cuda_options}")
    target_sources(axfold_cuda PRIVATE $<TARGET_OBJECTS:axfold_cuda_${dtype}>)
  endforeach()
  target_sources(axfold_engine PRIVATE cuda/device.c cuda/device_chunks.c cuda/device_export.c)
  target_link_libraries(axfold_engine PUBLIC axfold_cuda)
else()
  target_sources(axfold_engine PRIVATE cuda/device_absent.c)
endif()

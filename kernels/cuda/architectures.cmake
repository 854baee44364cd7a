# Unless the user names the GPUs to compile for, they are this machine's, as far as nvcc knows them.
# Without any it is 9.0, whose PTX also runs on a card that is newer than nvcc.
function(cuda_architectures_choose)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE cards ERROR_QUIET TIMEOUT 20)
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]\n" cards "${cards}")
  list(TRANSFORM cards REPLACE "[.\n]" "")
  set(chosen "")
  foreach(card ${cards})
    if(card GREATER_EQUAL 75 AND "${known}\n" MATCHES "sm_${card}\n")
      list(APPEND chosen ${card})
    elseif(card GREATER_EQUAL 120)
      # The bulk copies in an older toolkit's PTX for 9.0 are slow calls into the driver there.
      list(APPEND chosen 89)
    elseif(card GREATER 90)
      list(APPEND chosen 90)
    endif()
  endforeach()
  list(REMOVE_DUPLICATES chosen)
  if(NOT chosen)
    set(chosen 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${chosen}" CACHE STRING "GPU architectures")
endfunction()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  cuda_architectures_choose()
endif()

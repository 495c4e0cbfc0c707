# Turns the CUDA back end on where there is a toolkit.
include(CheckLanguage)
if(NOT DEFINED BYKEY_CUDA)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(found_cuda ON)
else()
  set(found_cuda OFF)
endif()
option(BYKEY_CUDA "Build the CUDA back end" ${found_cuda})

if(BYKEY_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code for Ampere, Ada and Hopper; later cards compile the PTX when they load it.
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
  endif()
  enable_language(CUDA)
endif()

# Turns the CUDA back end on where there is a toolkit.
include(CheckLanguage)
if(BYKEY_CUDA OR NOT DEFINED BYKEY_CUDA)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set(found_cuda ON)
else()
  set(found_cuda OFF)
endif()
option(BYKEY_CUDA "Build the CUDA back end" ${found_cuda})

if(NOT BYKEY_CUDA)
  message(STATUS "bykey: building for the CPU alone")
  return()
endif()
if(NOT found_cuda)
  unset(CMAKE_CUDA_COMPILER CACHE)  # so that the next run looks again
  message(FATAL_ERROR " BYKEY_CUDA needs a working nvcc: install the CUDA toolkit, or set CUDACXX")
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})
endif()
# A parent project may name cards before sm_80, as nvcc's own default does.
list(FILTER CMAKE_CUDA_ARCHITECTURES EXCLUDE REGEX "^[1-7][0-9](-|$)")
if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Machine code for Ampere, Ada and Hopper; later cards compile the PTX when they load it.
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CUDA)
message(STATUS "bykey: building for the CPU and CUDA (${CMAKE_CUDA_ARCHITECTURES})")

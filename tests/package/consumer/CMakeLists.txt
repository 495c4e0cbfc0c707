# A project outside bykey. It uses the installed package, or with -DBYKEY_URL=... a git repository.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

set(own_function own_function.cpp)
if(WITH_NVCC)
  enable_language(CUDA)
  set(own_function own_function.cu)
endif()

if(BYKEY_URL)
  include(FetchContent)
  FetchContent_Declare(bykey GIT_REPOSITORY ${BYKEY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(bykey)
else()
  find_package(bykey 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp ${own_function})
target_link_libraries(consumer PRIVATE bykey::bykey)

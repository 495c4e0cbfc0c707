cmake_minimum_required(VERSION 3.25)
project(bykey VERSION 0.1.0 LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

option(BYKEY_BUILD_TESTS "Build the test suite" OFF)
option(BYKEY_BUILD_TESTING_KIT "Build and install bykey::testing and bykey::generators"
  ${PROJECT_IS_TOP_LEVEL})
option(BYKEY_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(BYKEY_BUILD_EXAMPLES "Build the examples" OFF)
option(BYKEY_BUILD_MPI "Build and install bykey::mpi" OFF)
option(BYKEY_BUILD_PYTHON "Build the Python package" OFF)
option(BYKEY_BUNDLE_DEPENDENCIES "Install copies of Highway and oneTBB with the library" OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)

add_library(bykey_warnings INTERFACE)
target_compile_options(bykey_warnings INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>)

set(patterns src/*.cpp src/runtime/*.cpp src/core/*.cpp src/cpu/*.cpp)
if(BYKEY_CUDA)
  list(APPEND patterns src/cuda/*.cu)
endif()
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${patterns})

# The runtime and the hash tables are a target of their own, so that the demo builds nothing else.
# If count_kmers fails to link, a file that the tables need is missing from this pattern.
set(used_by_tables "/(runtime/|platform|parallel|table|hash|combiner|distinct_count)")
set(table_sources ${sources})
list(FILTER table_sources INCLUDE REGEX ${used_by_tables})
list(FILTER sources EXCLUDE REGEX ${used_by_tables})
add_library(bykey_tables OBJECT ${table_sources})
set_target_properties(bykey_tables PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(bykey SHARED ${sources} $<TARGET_OBJECTS:bykey_tables>)
add_library(bykey::bykey ALIAS bykey)
# Calls within the library go straight to their target, which shortens each small call.
target_link_options(bykey PRIVATE $<HOST_LINK:LINKER:-Bsymbolic-functions>)

set(nvcc_options -std=c++20 --extended-lambda --expt-relaxed-constexpr)
foreach(target bykey bykey_tables)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE src)
  target_compile_definitions(${target} PRIVATE BYKEY_HAS_CUDA=$<BOOL:${BYKEY_CUDA}>)
  target_compile_options(${target}
    PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>
            $<$<CONFIG:>:-O3>  # in a parent project that sets no build type
    PUBLIC "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:${nvcc_options}>")
  target_link_libraries(${target} PRIVATE hwy::hwy TBB::tbb $<BUILD_INTERFACE:bykey_warnings>)
endforeach()
target_link_libraries(bykey PRIVATE hwy::hwy_contrib)

include(cmake/install.cmake)

if(BYKEY_BUILD_TESTING_KIT OR BYKEY_BUILD_TESTS OR BYKEY_BUILD_BENCHMARKS)
  add_subdirectory(src/testing)
endif()
if(BYKEY_BUILD_MPI)
  include(cmake/mpi.cmake)
endif()
if(BYKEY_BUILD_MPI OR BYKEY_BUILD_PYTHON)
  add_subdirectory(src/mpi)
endif()

if(BYKEY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tests/package)
  include(cmake/doc_examples.cmake)
endif()
if(BYKEY_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(BYKEY_BUILD_MPI AND TARGET bykey::generators)
  add_subdirectory(bench/mpi)
endif()
if(BYKEY_BUILD_EXAMPLES OR BYKEY_BUILD_BENCHMARKS)  # the sweep reads their genomes
  add_subdirectory(examples)
endif()
if(BYKEY_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(BYKEY_CLANG_TIDY)
  include(cmake/tidy.cmake)
endif()

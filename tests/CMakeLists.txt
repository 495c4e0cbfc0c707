# Each folder here that holds *_test.cpp or *_test.cu files becomes one program, <folder>_test.
bykey_require(Catch2 3.5 CONFIG CONDA catch2)
include(${Catch2_DIR}/Catch.cmake)

option(BYKEY_LARGE_TESTS "Have ctest run the tests tagged [large] too" OFF)

# The library does the heavy work, so the tests are compiled for a short build.
set(test_options $<$<COMPILE_LANGUAGE:CXX>:-O0 -Wall -Wextra>)

# One precompiled header serves all programs.
file(CONFIGURE OUTPUT test_headers.cpp CONTENT "")
add_library(test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/test_headers.cpp)
target_link_libraries(test_headers PRIVATE bykey::testing Catch2::Catch2WithMain)
target_compile_options(test_headers PRIVATE ${test_options})
target_precompile_headers(test_headers PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:<bykey/testing.hpp$<ANGLE-R>>")

add_library(cpu_target OBJECT cpu_target.cpp)
target_link_libraries(cpu_target PRIVATE hwy::hwy)
target_compile_features(cpu_target PRIVATE cxx_std_20)

set(patterns */*_test.cpp)
if(BYKEY_CUDA)
  list(APPEND patterns */*_test.cu)
endif()
file(GLOB test_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
list(TRANSFORM test_files REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders mpi)  # It has a main() of its own, and runs under mpiexec.
if(BYKEY_BUILD_MPI)
  add_subdirectory(mpi)
endif()

foreach(folder IN LISTS folders)
  set(program ${folder}_test)
  set(files ${test_files})
  list(FILTER files INCLUDE REGEX "^${folder}/")
  add_executable(${program} ${files})
  target_link_libraries(${program} PRIVATE bykey::testing Catch2::Catch2WithMain cpu_target)
  target_compile_options(${program} PRIVATE ${test_options})
  target_precompile_headers(${program} REUSE_FROM test_headers)
  list(FILTER files INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${files} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

  catch_discover_tests(${program} TEST_SPEC "~[large]" TEST_PREFIX "${folder}: "
    DISCOVERY_MODE PRE_TEST)
  if(BYKEY_LARGE_TESTS)
    catch_discover_tests(${program} TEST_SPEC "[large]" TEST_PREFIX "${folder}: "
      DISCOVERY_MODE PRE_TEST PROPERTIES LABELS large RUN_SERIAL ON)
  endif()
endforeach()

target_link_libraries(runtime_test PRIVATE TBB::tbb)
set_property(SOURCE tables/custom_host_test.cpp
  PROPERTY COMPILE_DEFINITIONS BYKEY_HAS_CUDA=$<BOOL:${BYKEY_CUDA}>)

# The serial models of random calls do as much work as the library.
set_source_files_properties(stress/random_tables_test.cpp stress/random_groups_test.cpp
  PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

foreach(target AVX2 portable)
  add_test(NAME "stress: random calls on ${target} code" COMMAND stress_test "[random]~[large]")
  set_tests_properties("stress: random calls on ${target} code"
    PROPERTIES ENVIRONMENT "BYKEY_CPU_TARGET=${target};BYKEY_SEED_COUNT=1")
endforeach()

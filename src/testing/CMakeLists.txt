# bykey::generators needs no Catch2. It is shared, and holds all of the kit's CUDA code, so that a
# project without the CUDA toolkit can link to the kit.
add_library(bykey_generators SHARED edge_values.cpp fill.cu generators.cpp)
add_library(bykey::generators ALIAS bykey_generators)
set_target_properties(bykey_generators PROPERTIES EXPORT_NAME generators)
target_link_libraries(bykey_generators PUBLIC bykey::bykey PRIVATE $<BUILD_INTERFACE:bykey_warnings>)
target_include_directories(bykey_generators PRIVATE ..)
if(BYKEY_CUDA)
  target_sources(bykey_generators PRIVATE gpu.cu)
else()
  target_sources(bykey_generators PRIVATE no_gpu.cpp)
  set_source_files_properties(fill.cu PROPERTIES LANGUAGE CXX)
endif()

if(NOT TARGET Catch2::Catch2)
  find_package(Catch2 3.5 QUIET GLOBAL)
endif()
if(TARGET Catch2::Catch2)
  # Static, because a program must hold one copy of Catch2, which is itself often static.
  add_library(bykey_testing STATIC
    compare_in_order.cpp compare_unordered.cpp field_rules.cpp host_rows.cpp limited_memory.cpp
    matchers.cpp mismatches.cpp printing.cpp seeds.cpp session.cpp streams.cpp test_case.cpp)
  add_library(bykey::testing ALIAS bykey_testing)
  set_target_properties(bykey_testing PROPERTIES EXPORT_NAME testing POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(bykey_testing PUBLIC bykey::generators Catch2::Catch2)
  target_compile_options(bykey_testing PRIVATE -Wall -Wextra)
  target_include_directories(bykey_testing PRIVATE ..)
  # Its files are small and include the same heavy headers.
  set_target_properties(bykey_testing PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

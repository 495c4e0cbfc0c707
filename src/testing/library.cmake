# Defines bykey::testing from the sources beside this file. An installed bykey runs it in the
# user's project too: Catch2 has no stable ABI, so the kit must be compiled against the user's own.
set(bykey_testing_sources
  compare_in_order.cpp compare_unordered.cpp field_rules.cpp host_rows.cpp kernel_checks.cpp
  limited_memory.cpp matchers.cpp mismatches.cpp printing.cpp seeds.cpp session.cpp streams.cpp
  test_case.cpp)
list(TRANSFORM bykey_testing_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)

# Static, because a program must hold one copy of Catch2, which is itself often static.
add_library(bykey_testing STATIC EXCLUDE_FROM_ALL ${bykey_testing_sources})
add_library(bykey::testing ALIAS bykey_testing)
target_link_libraries(bykey_testing PUBLIC bykey::generators Catch2::Catch2)
target_include_directories(bykey_testing PRIVATE ${CMAKE_CURRENT_LIST_DIR}/..)
# Optimized in every build type, since it compares large arrays.
target_compile_options(bykey_testing PRIVATE -O2)
# One object file: the sources share heavy headers, and the linker cannot drop the listener.
set_target_properties(bykey_testing PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON)

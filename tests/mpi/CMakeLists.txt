file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(mpi_test ${sources})
target_link_libraries(mpi_test PRIVATE bykey::mpi bykey::testing)
target_compile_options(mpi_test PRIVATE ${test_options})
# One object file, since the sources share heavy headers.
set_target_properties(mpi_test PROPERTIES UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY ..)

foreach(ranks 1 2 3 5)
  bykey_add_mpi_test("mpi: ranks=${ranks}" ${ranks} mpi_test)
endforeach()
if(BYKEY_LARGE_TESTS)
  bykey_add_mpi_test("mpi: large" 2 mpi_test [large])
  set_tests_properties("mpi: large" PROPERTIES LABELS large RUN_SERIAL ON SKIP_RETURN_CODE 4)
endif()

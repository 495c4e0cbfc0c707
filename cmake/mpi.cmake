# Finds MPI, and starts tests on its ranks. MPI_HOME chooses among several installs.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI 3 COMPONENTS CXX QUIET)
if(NOT MPI_FOUND)
  bykey_missing(MPI libopenmpi-dev openmpi)
endif()

# Has Open MPI run more ranks than cores, as root too, and on this host's memory alone.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/one_host.env BYKEY_MPI_TEST_ENVIRONMENT REGEX "^[^#]")

# bykey_add_mpi_test(<name> <ranks> <target> [<arguments>...])
function(bykey_add_mpi_test name ranks program)
  add_test(NAME ${name}
    COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${program}> ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${BYKEY_MPI_TEST_ENVIRONMENT}" LABELS mpi PROCESSORS ${ranks} TIMEOUT 300)
endfunction()

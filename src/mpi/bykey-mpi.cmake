# The component `mpi` of the installed package.
include(CMakeFindDependencyMacro)
find_dependency(MPI COMPONENTS CXX)
include("${CMAKE_CURRENT_LIST_DIR}/bykey-mpi-targets.cmake")

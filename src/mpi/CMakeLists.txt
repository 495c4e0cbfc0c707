# All but the transport, which is the only part that needs MPI. The Python package takes this too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/communicator.cpp$")
add_library(bykey_sharding OBJECT ${sources} kernels.cu)
set_target_properties(bykey_sharding PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(bykey_sharding PRIVATE bykey::bykey bykey_warnings)
target_compile_options(bykey_sharding PRIVATE $<$<CONFIG:>:-O3>)
if(NOT BYKEY_CUDA)
  set_source_files_properties(kernels.cu PROPERTIES LANGUAGE CXX)
endif()

if(NOT BYKEY_BUILD_MPI)
  return()
endif()

add_library(bykey_mpi SHARED communicator.cpp $<TARGET_OBJECTS:bykey_sharding>)
add_library(bykey::mpi ALIAS bykey_mpi)
set_target_properties(bykey_mpi PROPERTIES
  EXPORT_NAME mpi INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
target_link_libraries(bykey_mpi
  PUBLIC bykey::bykey MPI::MPI_CXX PRIVATE $<BUILD_INTERFACE:bykey_warnings>)

install(TARGETS bykey_mpi EXPORT bykey-mpi-targets)
install(EXPORT bykey-mpi-targets NAMESPACE bykey:: DESTINATION ${BYKEY_PACKAGE_DIR})
install(FILES bykey-mpi.cmake DESTINATION ${BYKEY_PACKAGE_DIR})

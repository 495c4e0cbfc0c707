# Uses bykey as outside projects do: installs this build, moves the install, and builds against it.
set(work ${CMAKE_CURRENT_BINARY_DIR})
set(prefix ${work}/moved)
set(consumer ${CMAKE_CURRENT_SOURCE_DIR}/consumer)

add_test(NAME package/install
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DSOURCE=${PROJECT_SOURCE_DIR}
          -DPREFIX=${prefix} -DBUNDLED=${BYKEY_BUNDLE_DEPENDENCIES}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/install.cmake)
set_tests_properties(package/install PROPERTIES LABELS package FIXTURES_SETUP package)

function(add_consumer_test name)
  add_test(NAME package/${name}
    COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${consumer} ${work}/${name}
            --build-generator ${CMAKE_GENERATOR} --build-makeprogram ${CMAKE_MAKE_PROGRAM}
            --build-options --fresh -DCMAKE_PREFIX_PATH=${prefix}
                            -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} ${ARGN}
            --test-command consumer)
  set_tests_properties(package/${name} PROPERTIES LABELS package FIXTURES_REQUIRED package)
endfunction()

add_consumer_test(find_package)
if(BYKEY_CUDA)
  list(GET CMAKE_CUDA_ARCHITECTURES 0 architecture)
  add_consumer_test(find_package_with_nvcc -DWITH_NVCC=ON
    -DCMAKE_CUDA_COMPILER=${CMAKE_CUDA_COMPILER} -DCMAKE_CUDA_ARCHITECTURES=${architecture})
endif()

set(libraries ${prefix}/${CMAKE_INSTALL_LIBDIR})
add_test(NAME package/compiler_alone
  COMMAND sh -c [["$@" -o compiler_alone && ./compiler_alone]] sh
          ${CMAKE_CXX_COMPILER} -std=c++20 ${consumer}/main.cpp ${consumer}/own_function.cpp
          -I${prefix}/${CMAKE_INSTALL_INCLUDEDIR} -L${libraries} -Wl,-rpath,${libraries} -lbykey)
set_tests_properties(package/compiler_alone PROPERTIES LABELS package FIXTURES_REQUIRED package)

# Never built; it shows the consumer's sources to clang-tidy.
add_library(package_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp consumer/own_function.cpp)
target_link_libraries(package_consumer PRIVATE bykey::bykey)
if(BYKEY_CUDA)
  target_sources(package_consumer PRIVATE consumer/own_function.cu)
endif()

# The kit is compiled in the user's project, against their Catch2.
set(consumer ${CMAKE_CURRENT_SOURCE_DIR}/kit_consumer)
# A Catch2 from conda-forge needs the libstdc++ that lies beside it.
get_target_property(catch2_library Catch2::Catch2 LOCATION)
cmake_path(GET catch2_library PARENT_PATH catch2_folder)
add_consumer_test(testing_kit -DCatch2_DIR=${Catch2_DIR}
  "-DCMAKE_EXE_LINKER_FLAGS=-L${catch2_folder} -Wl,-rpath,${catch2_folder}")
add_library(package_kit_consumer OBJECT EXCLUDE_FROM_ALL kit_consumer/main.cpp)
target_link_libraries(package_kit_consumer PRIVATE bykey::testing)

if(BYKEY_BUILD_MPI)
  set(consumer ${CMAKE_CURRENT_SOURCE_DIR}/mpi_consumer)
  add_consumer_test(mpi -DMPI_CXX_COMPILER=${MPI_CXX_COMPILER})
  set_tests_properties(package/mpi PROPERTIES ENVIRONMENT "${BYKEY_MPI_TEST_ENVIRONMENT}")
  add_library(package_mpi_consumer OBJECT EXCLUDE_FROM_ALL mpi_consumer/main.cpp)
  target_link_libraries(package_mpi_consumer PRIVATE bykey::mpi)
endif()

# The Python package. In the build tree it is importable from this folder's binary folder; the
# component `python` installs it as a wheel holds it.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
bykey_require(nanobind 2.12 CONFIG CONDA nanobind)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
if(NOT BYKEY_CUDA)
  set_source_files_properties(src/kernels.cu PROPERTIES LANGUAGE CXX)
endif()
nanobind_add_module(bykey_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources} src/kernels.cu)
target_link_libraries(bykey_python PRIVATE bykey::bykey bykey_sharding bykey_warnings Python::NumPy)
target_compile_definitions(bykey_python PRIVATE BYKEY_VERSION="${PROJECT_VERSION}")
set(package ${CMAKE_CURRENT_BINARY_DIR}/bykey)
set_target_properties(bykey_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/lib
  CUDA_VISIBILITY_PRESET hidden
  BYKEY_SYSTEM_INCLUDES "${Python_INCLUDE_DIRS};${Python_NumPy_INCLUDE_DIRS};${NB_DIR}/include")

file(GLOB python_files CONFIGURE_DEPENDS bykey/*.py bykey/*.pyi bykey/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(file IN LISTS python_files)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(FILES ${python_files} DESTINATION bykey ${in_wheel})
install(TARGETS bykey_python LIBRARY DESTINATION bykey ${in_wheel})
install(TARGETS bykey LIBRARY DESTINATION bykey/lib ${in_wheel})
if(BYKEY_BUNDLE_DEPENDENCIES)
  install(IMPORTED_RUNTIME_ARTIFACTS hwy::hwy hwy::hwy_contrib TBB::tbb
    LIBRARY DESTINATION bykey/lib/bykey COMPONENT python)
endif()

if(BYKEY_BUILD_TESTS)
  # The tests run on the installed package, so that they find what a wheel would lack.
  set(site ${CMAKE_CURRENT_BINARY_DIR}/site)
  add_test(NAME "python: install"
    COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python --prefix ${site})
  set_tests_properties("python: install" PROPERTIES FIXTURES_SETUP python_site LABELS python)
  file(GLOB test_files CONFIGURE_DEPENDS tests/test_*.py)
  foreach(file IN LISTS test_files)
    cmake_path(GET file STEM name)
    add_test(NAME "python: ${name}" COMMAND ${Python_EXECUTABLE} -m pytest -q ${file})
    set_tests_properties("python: ${name}" PROPERTIES
      ENVIRONMENT PYTHONPATH=${site} FIXTURES_REQUIRED python_site LABELS python TIMEOUT 600)
  endforeach()
  set_tests_properties("python: test_mpi" PROPERTIES PROCESSORS 3)
endif()

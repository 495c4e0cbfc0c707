# bykey::generators needs no Catch2. It is shared, and holds all of the kit's CUDA code, so that a
# project without the CUDA toolkit can link to the kit.
add_library(bykey_generators SHARED edge_values.cpp fill.cu generators.cpp)
add_library(bykey::generators ALIAS bykey_generators)
set_target_properties(bykey_generators PROPERTIES EXPORT_NAME generators INSTALL_RPATH $ORIGIN)
target_link_libraries(bykey_generators
  PUBLIC bykey::bykey PRIVATE $<BUILD_INTERFACE:bykey_warnings>)
target_include_directories(bykey_generators PRIVATE ..)
target_compile_options(bykey_generators PRIVATE $<$<CONFIG:>:-O3>)
if(BYKEY_CUDA)
  target_sources(bykey_generators PRIVATE gpu.cu)
else()
  target_sources(bykey_generators PRIVATE no_gpu.cpp)
  set_source_files_properties(fill.cu PROPERTIES LANGUAGE CXX)
endif()

if(NOT TARGET Catch2::Catch2)
  find_package(Catch2 3.5 CONFIG QUIET GLOBAL)
endif()
if(TARGET Catch2::Catch2)
  include(library.cmake)
  target_link_libraries(bykey_testing PRIVATE bykey_warnings)
endif()

install(TARGETS bykey_generators EXPORT bykey-generators)
install(EXPORT bykey-generators NAMESPACE bykey:: DESTINATION ${BYKEY_PACKAGE_DIR})
install(FILES bykey-testing.cmake DESTINATION ${BYKEY_PACKAGE_DIR})
install(DIRECTORY ./ DESTINATION ${BYKEY_PACKAGE_DIR}/testing
  FILES_MATCHING PATTERN *.cpp PATTERN *.hpp PATTERN library.cmake)

# Installs the library as a package for find_package(bykey). The package may be moved.
include(CMakePackageConfigHelpers)
set(BYKEY_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/bykey)

if(BYKEY_BUNDLE_DEPENDENCIES)
  # In a folder of their own, where they replace nobody else's copies.
  install(IMPORTED_RUNTIME_ARTIFACTS hwy::hwy hwy::hwy_contrib TBB::tbb
    LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/bykey)
  set_target_properties(bykey PROPERTIES INSTALL_RPATH $ORIGIN/bykey)
else()
  set_target_properties(bykey PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(TARGETS bykey EXPORT bykey-targets)
install(DIRECTORY include/bykey TYPE INCLUDE)
install(EXPORT bykey-targets NAMESPACE bykey:: DESTINATION ${BYKEY_PACKAGE_DIR})

configure_file(cmake/bykey-config.cmake.in bykey-config.cmake @ONLY)
write_basic_package_version_file(bykey-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/bykey-config.cmake
              ${PROJECT_BINARY_DIR}/bykey-config-version.cmake
  DESTINATION ${BYKEY_PACKAGE_DIR})

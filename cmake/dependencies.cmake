# Finds the library's dependencies, and says what to install when one is missing.

function(bykey_missing what debian_package conda_package)
  set(advice "conda-forge's ${conda_package}")
  if(debian_package)
    set(advice "Debian's ${debian_package} or ${advice}")
  endif()
  # The leading space keeps CMake from wrapping the line.
  message(FATAL_ERROR " bykey needs ${what}: install ${advice}, or add it to CMAKE_PREFIX_PATH")
endfunction()

# bykey_require(<package> [<find_package arguments>...] [DEBIAN <name>] CONDA <name>)
function(bykey_require package)
  cmake_parse_arguments(PARSE_ARGV 1 from "" "DEBIAN;CONDA" "")
  find_package(${package} ${from_UNPARSED_ARGUMENTS} QUIET)
  if(NOT ${package}_FOUND)
    bykey_missing(${package} "${from_DEBIAN}" ${from_CONDA})
  endif()
endfunction()

bykey_require(hwy 1.0 CONFIG DEBIAN libhwy-dev CONDA libhwy)
bykey_require(TBB 2021 CONFIG DEBIAN libtbb-dev CONDA tbb-devel)

# The libraries of a conda environment may need its libstdc++, which can be newer than the
# compiler's. Programs built in this tree link with that one.
get_target_property(tbb_library TBB::tbb LOCATION)
cmake_path(GET tbb_library PARENT_PATH tbb_folder)
if(EXISTS ${tbb_folder}/../conda-meta)
  link_directories(${tbb_folder})
endif()

bykey_require(CLI11 2 CONFIG DEBIAN libcli11-dev CONDA cli11)
bykey_require(ZLIB DEBIAN zlib1g-dev CONDA zlib)

add_library(fasta STATIC fasta.cpp)
target_compile_features(fasta PUBLIC cxx_std_20)
target_compile_definitions(fasta INTERFACE GENOME_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_include_directories(fasta INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fasta PUBLIC ZLIB::ZLIB bykey_warnings)

add_library(count_kmers_report STATIC count_kmers_report.cpp)
target_link_libraries(count_kmers_report PUBLIC fasta PRIVATE CLI11::CLI11)

add_executable(count_kmers count_kmers.cpp)
# Your own project links bykey::bykey. This part of it is quicker to build.
target_link_libraries(count_kmers PRIVATE bykey_tables count_kmers_report)

if(BYKEY_BUILD_MPI)
  add_executable(count_kmers_mpi count_kmers_mpi.cpp)
  target_link_libraries(count_kmers_mpi PRIVATE bykey::mpi count_kmers_report)
endif()

foreach(example downsample_voxels remap_ids)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE bykey::bykey bykey_warnings)
endforeach()

if(BYKEY_BUILD_TESTS)
  add_subdirectory(tests)
endif()

# It times all ranks together, so it needs neither Google Benchmark nor the peers.
add_executable(mpi_benchmark EXCLUDE_FROM_ALL mpi_benchmark.cpp)
target_link_libraries(mpi_benchmark PRIVATE bykey::mpi bykey::generators bykey_warnings)

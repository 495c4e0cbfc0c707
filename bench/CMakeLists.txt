# One program for each *_bench.cpp and *_bench.cu. The target `benchmarks` builds them all.
set(BYKEY_BENCH_ARCH native CACHE STRING "The -march of the CPU peers")

bykey_require(benchmark CONFIG DEBIAN libbenchmark-dev CONDA benchmark)
bykey_require(absl CONFIG DEBIAN libabsl-dev CONDA libabseil)
find_path(BYKEY_BOOST_INCLUDE_DIR boost/unordered/unordered_flat_map.hpp)
if(NOT BYKEY_BOOST_INCLUDE_DIR)
  bykey_missing("Boost 1.81" libboost1.81-dev libboost-headers)
endif()

add_library(bench_support INTERFACE)
target_include_directories(bench_support SYSTEM INTERFACE ${BYKEY_BOOST_INCLUDE_DIR})
target_link_libraries(bench_support INTERFACE
  bykey::bykey bykey::generators bykey_warnings
  benchmark::benchmark absl::flat_hash_map absl::flat_hash_set TBB::tbb)
# The peers live in headers, and bykey picks its vector instructions at run time. Without these
# flags the peers alone would be held to the oldest CPU.
target_compile_options(bench_support INTERFACE
  -O3 $<$<COMPILE_LANGUAGE:CXX>:-march=${BYKEY_BENCH_ARCH}>)
target_compile_definitions(bench_support INTERFACE NDEBUG)

file(GLOB sources CONFIGURE_DEPENDS *_bench.cpp)
if(BYKEY_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS *_bench.cu)
  list(APPEND sources ${cuda_sources})
endif()

add_custom_target(benchmarks)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  # A file that defines no main() gets Google Benchmark's.
  target_link_libraries(${name} PRIVATE bench_support benchmark::benchmark_main)
  add_dependencies(benchmarks ${name})
endforeach()

file(GLOB sweep_sources CONFIGURE_DEPENDS sweep/*.cpp)
if(BYKEY_CUDA)
  file(GLOB sweep_cuda_sources CONFIGURE_DEPENDS sweep/*.cu)
endif()
target_sources(sweep_bench PRIVATE ${sweep_sources} ${sweep_cuda_sources})
target_compile_definitions(sweep_bench PRIVATE BYKEY_HAS_CUDA=$<BOOL:${BYKEY_CUDA}>)
target_include_directories(sweep_bench PRIVATE ../src)
target_link_libraries(sweep_bench PRIVATE fasta)
# Thrust on oneTBB is a peer on the CPU too.
target_include_directories(sweep_bench SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

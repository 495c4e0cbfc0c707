bykey_require(Catch2 3 CONFIG CONDA catch2)

add_executable(fasta_test fasta_test.cpp)
target_link_libraries(fasta_test PRIVATE fasta Catch2::Catch2WithMain)
add_test(NAME examples/fasta COMMAND fasta_test)

# The program's last words. It prints them only if bykey and std::unordered_map agree.
set(agreed "Both times")

function(add_kmer_test name expected)
  add_test(NAME "examples/count_kmers: ${name}" COMMAND count_kmers ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties("examples/count_kmers: ${name}" PROPERTIES
    PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error")
endfunction()

string(JOIN ".*" two_genomes
  "1,652,952 +1,625,735 +G27"
  "1,657,990 +1,639,258 +517,676 +SJM180"
  "3,310,942 +2,747,317 +all files"
  "share 517,676 distinct 31-mers. The highest count is 18\\."
  ${agreed})
add_kmer_test("two genomes on the CPU" ${two_genomes} --device cpu)
if(BYKEY_CUDA)
  add_kmer_test("two genomes on the best device" ${two_genomes})
endif()

if(BYKEY_BUILD_MPI)
  function(add_ranks_test name expected)
    bykey_add_mpi_test("examples/count_kmers_mpi: ${name}" 3 count_kmers_mpi ${ARGN})
    set_tests_properties("examples/count_kmers_mpi: ${name}" PROPERTIES
      PASS_REGULAR_EXPRESSION "${expected}")
  endfunction()
  add_ranks_test("two genomes" ${two_genomes})
  add_ranks_test("a missing file" "count_kmers: none.fa: No such file" none.fa)
endif()

# AAAA and its reverse complement TTTT make three windows, and ACGT one.
add_kmer_test("a short k" " 4 +2 +tiny.fasta.*count is 3\\..*${agreed}" -k 4 tiny.fasta)
add_kmer_test("no k-mers" " 0 +0 +0 +tiny.fasta.*${agreed}" tiny.fasta tiny.fasta)
add_kmer_test("k too long" "-k: .*33" -k 33)
add_kmer_test("a missing file" "^count_kmers: none.fa: No such file" none.fa)

function(add_output_test example expected)
  add_test(NAME examples/${example} COMMAND ${example})
  set_tests_properties(examples/${example} PROPERTIES
    PASS_REGULAR_EXPRESSION "${expected}" FAIL_REGULAR_EXPRESSION "Sanitizer|runtime error")
endfunction()

add_output_test(downsample_voxels "1000000 points in 224 voxels.*around 0\\.15[0-9]* 0\\.15[0-9]* 0\\.96")
add_output_test(remap_ids "batch: 0 1 0.*batch: 2 1.*lookup: 1 -1.*: 31337 900000000007")

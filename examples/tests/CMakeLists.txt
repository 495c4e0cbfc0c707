bykey_require(Catch2 3 CONFIG CONDA catch2)

add_executable(fasta_test fasta_test.cpp)
target_link_libraries(fasta_test PRIVATE fasta Catch2::Catch2WithMain)
add_test(NAME examples/fasta COMMAND fasta_test)

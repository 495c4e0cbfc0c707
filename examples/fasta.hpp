// From FASTA files to k-mers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fasta {

/// The longest k-mer that fits 64 bits.
inline constexpr int longest_k = 32;

/// The sequence of each record in a FASTA file, plain or gzipped, with any line ends. Throws
/// `std::runtime_error`, naming the file and the cause, if it cannot be read or is no FASTA file.
std::vector<std::string> read(const std::string& path);

/// Each window of `k` letters inside one sequence, at two bits a letter (A, C, G, T = 0 to 3, the
/// first letter highest), or its reverse complement if that is less. Skips windows that hold any
/// other letter. Case does not matter. `k` is from 1 to `longest_k`.
std::vector<std::uint64_t> canonical_kmers(const std::vector<std::string>& sequences, int k);

}  // namespace fasta

// What the k-mer counters share: their flags, their input, and a report that checks their result.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace kmers {

/// The k-mers of one file, in order and with repeats.
using genome = std::vector<std::uint64_t>;

struct tally {
  std::vector<std::size_t> distinct;  ///< for each genome
  std::vector<std::size_t> shared;    ///< for each genome after the first, with the first
  std::size_t distinct_in_all = 0;
  std::uint32_t highest_count = 0;

  bool operator==(const tally&) const = default;
};

struct request {
  int k = 31;
  std::string device = "best";
  std::vector<std::string> files;
};

/// Reads the command line, runs `count`, and gives the exit status. Of several processes, which all
/// get the same errors, only the one that `speaks` prints them and fails.
int run(int argc, char** argv, const std::function<void(const request&)>& count,
        bool speaks = true);

std::vector<genome> read(const request& asked);
std::size_t total_size(const std::vector<genome>& genomes);

/// The result of `work`, and the milliseconds it took.
std::pair<tally, double> timed(const std::function<tally()>& work);

/// Prints `result`, repeats the work with `std::unordered_map`, and prints both times. Throws if
/// the two disagree. `where` says what bykey ran on.
void report(const request& asked, const std::vector<genome>& genomes, const tally& result,
            double milliseconds, const std::string& where);

}  // namespace kmers

// Counts the canonical k-mers of FASTA files, and those that each file shares with the first: once
// with bykey, once with std::unordered_map.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <locale>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <bykey/bykey.hpp>

#include "fasta.hpp"

namespace bk = bykey;

namespace {

/// The k-mers of one file, in order and with repeats.
using genome = std::vector<std::uint64_t>;

struct tally {
  std::vector<std::size_t> distinct;  ///< for each genome
  std::vector<std::size_t> shared;    ///< for each genome after the first, with the first
  std::size_t distinct_in_all = 0;
  std::uint32_t highest_count = 0;

  bool operator==(const tally&) const = default;
};

std::size_t total_size(const std::vector<genome>& genomes) {
  std::size_t total = 0;
  for (const genome& kmers : genomes) total += kmers.size();
  return total;
}

tally count_with_bykey(const bk::stream& s, const std::vector<genome>& genomes) {
  using counter = bk::hash_map<std::uint64_t, std::uint32_t>;
  tally result;
  std::optional<counter> first;
  counter all{s};
  all.reserve(s, total_size(genomes));

  for (const genome& kmers : genomes) {
    const bk::vector<std::uint64_t> keys{s, kmers};
    const bk::vector<std::uint32_t> ones{s, std::vector<std::uint32_t>(kmers.size(), 1)};
    counter own{s};
    own.reserve(s, keys.size());
    own.insert_or_apply(s, keys, ones, bk::plus{});
    result.distinct.push_back(own.size(s).get());

    const auto [distinct, counts] = own.items(s);
    all.insert_or_apply(s, distinct, counts, bk::plus{});
    if (first) {
      result.shared.push_back(first->count(s, distinct).get());
    } else {
      first = std::move(own);
    }
  }

  const auto [distinct, counts] = all.items(s);
  result.distinct_in_all = distinct.size();
  for (const std::uint32_t count : counts.to_host(s)) {
    result.highest_count = std::max(result.highest_count, count);
  }
  return result;
}

/// The same steps, a key at a time.
tally count_with_std(const std::vector<genome>& genomes) {
  using counter = std::unordered_map<std::uint64_t, std::uint32_t>;
  tally result;
  std::optional<counter> first;
  counter all;
  all.reserve(total_size(genomes));

  for (const genome& kmers : genomes) {
    counter own;
    own.reserve(kmers.size());
    for (const std::uint64_t kmer : kmers) ++own[kmer];
    result.distinct.push_back(own.size());

    std::size_t shared = 0;
    for (const auto& [kmer, count] : own) {
      result.highest_count = std::max(result.highest_count, all[kmer] += count);
      if (first) shared += first->count(kmer);
    }
    if (first) {
      result.shared.push_back(shared);
    } else {
      first = std::move(own);
    }
  }

  result.distinct_in_all = all.size();
  return result;
}

/// The result of `work`, and the milliseconds it took.
template <class Work>
std::pair<tally, double> timed(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  tally result = work();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return {std::move(result), time.count()};
}

struct grouped_digits : std::numpunct<char> {
  std::string do_grouping() const override { return "\3"; }
};

template <class... Cells>
void print_row(const std::string& name, const Cells&... cells) {
  ((std::cout << std::setw(15) << cells), ...);
  std::cout << "   " << name << '\n';
}

void print_counts(const std::vector<std::string>& files, const std::vector<genome>& genomes, int k,
                  const tally& result) {
  const auto name = [&](std::size_t i) { return std::filesystem::path{files[i]}.filename(); };
  print_row("file", std::to_string(k) + "-mers", "distinct", "also in first");
  print_row(name(0), genomes[0].size(), result.distinct[0], "");
  for (std::size_t i = 1; i < files.size(); ++i) {
    print_row(name(i), genomes[i].size(), result.distinct[i], result.shared[i - 1]);
  }
  if (files.size() > 1) print_row("all files", total_size(genomes), result.distinct_in_all, "");
  std::cout << '\n';
  if (files.size() == 2) {
    std::cout << "The two files share " << result.shared[0] << " distinct " << k << "-mers. ";
  }
  std::cout << "The highest count is " << result.highest_count << ".\n\n";
}

void print_times(bk::device device, double bykey_time, double std_time) {
  std::cout << std::fixed << std::setprecision(1);
  std::cout << std::setw(12) << bykey_time << " ms   bykey on " << device;
  if (device.is_cpu()) std::cout << ", threads: " << bk::cpu_threads();
  std::cout << '\n' << std::setw(12) << std_time << " ms   std::unordered_map, threads: 1 (";
  std::cout
      << std_time / bykey_time << " times as long)\n\n"
      << "Both times are of one run, from k-mers in host memory to these figures: reserving,\n"
         "filling and freeing the tables, and any copies to and from a GPU. They leave out\n"
         "reading the files and starting the GPU.\n";
}

void run(const std::vector<std::string>& files, int k, bk::device device) {
  std::vector<genome> genomes;
  genomes.reserve(files.size());
  for (const std::string& file : files) {
    genomes.push_back(fasta::canonical_kmers(fasta::read(file), k));
  }

  const bk::stream s{device};
  const auto [result, bykey_time] = timed([&] { return count_with_bykey(s, genomes); });
  std::cout.imbue(std::locale{std::cout.getloc(), new grouped_digits});
  print_counts(files, genomes, k, result);
  std::cout.flush();

  const auto [expected, std_time] = timed([&] { return count_with_std(genomes); });
  if (result != expected) throw std::logic_error{"bykey and std::unordered_map disagree"};
  print_times(device, bykey_time, std_time);
}

}  // namespace

int main(int argc, char** argv) {
  int k = 31;
  std::string device = "best";
  std::vector<std::string> files{GENOME_FOLDER "/G27.fasta.gz", GENOME_FOLDER "/SJM180.fasta.gz"};

  CLI::App app{"Counts the canonical k-mers of FASTA files, and those shared with the first file."};
  app.add_option("-k", k, "Letters in a k-mer")
      ->check(CLI::Range(1, fasta::longest_k))
      ->capture_default_str();
  app.add_option("--device", device, "cpu, cuda, cuda:N or best")->capture_default_str();
  app.add_option("files", files, "FASTA files, plain or gzipped; by default two H. pylori genomes");
  CLI11_PARSE(app, argc, argv);

  try {
    run(files, k, bk::device::parse(device));
  } catch (const std::exception& error) {
    std::cerr << "count_kmers: " << error.what() << '\n';
    return 1;
  }
}

#include <CLI/CLI.hpp>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <locale>
#include <optional>
#include <unordered_map>

#include "count_kmers.hpp"
#include "fasta.hpp"

namespace kmers {
namespace {

/// The steps of count_kmers.cpp, a key at a time.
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

void print_times(const std::string& where, double bykey_time, double std_time) {
  std::cout << std::fixed << std::setprecision(1);
  std::cout << std::setw(12) << bykey_time << " ms   bykey on " << where;
  std::cout << '\n' << std::setw(12) << std_time << " ms   std::unordered_map, threads: 1 (";
  std::cout
      << std_time / bykey_time << " times as long)\n\n"
      << "Both times are of one run, from k-mers in host memory to these figures: reserving,\n"
         "filling and freeing the tables, and any copies to and from a GPU. They leave out\n"
         "reading the files and starting the GPU.\n";
}

}  // namespace

int run(int argc, char** argv, const std::function<void(const request&)>& count, bool speaks) {
  request asked{.files = {GENOME_FOLDER "/G27.fasta.gz", GENOME_FOLDER "/SJM180.fasta.gz"}};
  CLI::App app{"Counts the canonical k-mers of FASTA files, and those shared with the first file."};
  app.add_option("-k", asked.k, "Letters in a k-mer")
      ->check(CLI::Range(1, fasta::longest_k))
      ->capture_default_str();
  app.add_option("--device", asked.device, "cpu, cuda, cuda:N or best")->capture_default_str();
  app.add_option("files", asked.files,
                 "FASTA files, plain or gzipped; by default two H. pylori genomes");

  try {
    app.parse(argc, argv);
    count(asked);
    return 0;
  } catch (const CLI::ParseError& error) {
    return speaks ? app.exit(error) : 0;
  } catch (const std::exception& error) {
    if (!speaks) return 0;
    std::cerr << "count_kmers: " << error.what() << '\n';
    return 1;
  }
}

std::vector<genome> read(const request& asked) {
  std::vector<genome> genomes;
  for (const std::string& file : asked.files) {
    genomes.push_back(fasta::canonical_kmers(fasta::read(file), asked.k));
  }
  return genomes;
}

std::size_t total_size(const std::vector<genome>& genomes) {
  std::size_t total = 0;
  for (const genome& kmers : genomes) total += kmers.size();
  return total;
}

std::pair<tally, double> timed(const std::function<tally()>& work) {
  const auto start = std::chrono::steady_clock::now();
  tally result = work();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return {std::move(result), time.count()};
}

void report(const request& asked, const std::vector<genome>& genomes, const tally& result,
            double milliseconds, const std::string& where) {
  std::cout.imbue(std::locale{std::cout.getloc(), new grouped_digits});
  print_counts(asked.files, genomes, asked.k, result);
  std::cout.flush();

  const auto [expected, std_time] = timed([&] { return count_with_std(genomes); });
  if (result != expected) throw std::logic_error{"bykey and std::unordered_map disagree"};
  print_times(where, milliseconds, std_time);
}

}  // namespace kmers

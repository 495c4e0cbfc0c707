#include "fasta.hpp"

#include <zlib.h>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>

namespace {

using namespace std::string_literals;
using Catch::Matchers::ContainsSubstring;
using sequences = std::vector<std::string>;
using kmers = std::vector<std::uint64_t>;

constexpr const char* scratch = "fasta_test.tmp";

sequences read_text(const std::string& bytes) {
  std::ofstream{scratch, std::ios::binary} << bytes;
  return fasta::read(scratch);
}

/// Adds one gzip member to the scratch file; `mode` is "wb" or "ab".
void write_gzip(const char* mode, const char* text) {
  gzFile file = gzopen(scratch, mode);
  gzputs(file, text);
  REQUIRE(gzclose(file) == Z_OK);
}

/// The definition, a window at a time.
kmers reference_kmers(const std::string& sequence, std::size_t k) {
  constexpr std::string_view bases = "ACGT";
  kmers result;
  for (std::size_t start = 0; start + k <= sequence.size(); ++start) {
    const std::string window = sequence.substr(start, k);
    if (window.find_first_not_of(bases) != window.npos) continue;
    std::string complement{window.rbegin(), window.rend()};
    for (char& letter : complement) letter = bases[3 - bases.find(letter)];
    std::uint64_t code = 0;
    for (const char letter : std::min(window, complement)) code = code * 4 + bases.find(letter);
    result.push_back(code);
  }
  return result;
}

}  // namespace

TEST_CASE("files as people save them read like clean ones") {
  const std::string text = GENERATE(as<std::string>{},                        //
                                    ">a\nACGT\nAC\n>b\nGG\n",                 // clean
                                    ">a\r\nACGT\r\nAC\r\n>b\r\nGG\r\n",       // Windows
                                    ">a\rACGT\rAC\r>b\rGG\r",                 // classic Mac
                                    ">a\nACGT\nAC\n>b\nGG",                   // no last line end
                                    "\xef\xbb\xbf>a\nACGTAC\n>b\nGG\n",       // byte-order mark
                                    "\n >a\nAC GT\t\n\nAC \n>b\nGG\n\n",      // stray space
                                    ";old\n>a\n;style\nACGTAC\n>b\nGG\n",     // comments
                                    ">a 5'>3' caf\xc3\xa9\nACGTAC\n>\nGG\n",  // odd headers
                                    ">a\nACGTAC>b\nGG");                      // joined by cat
  CAPTURE(text);
  CHECK(read_text(text) == sequences{"ACGTAC", "GG"});
}

TEST_CASE("gzip members are read one after another") {
  write_gzip("wb", ">a\nACGT\n");
  write_gzip("ab", "AC\n>b\nGG\n");
  CHECK(fasta::read(scratch) == sequences{"ACGTAC", "GG"});
}

TEST_CASE("a file that is no FASTA gets a message that names it and the cause") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {"", "empty"},
      {"@read\nACGT\n+\nIIII\n", "FASTQ"},
      {"LOCUS       NC_011333\n", "GenBank"},
      {"\xff\xfe>\0a\0\n\0"s, "UTF-16"},
      {">\0a\0\n\0A\0"s, "UTF-16"},
      {"BZh91AY&SY", "bzip2"},
      {"\xfd\x37zXZ", "xz"},
      {"ACGT\n", "line 1 comes before any header"},
      {">a\r\nACGT\r\n61 ACGT\r\n", "line 3 has '6'"},
      {">a\nAC\xc2\xa0GT\n", "line 2 has the byte 194"},
  }));
  CHECK_THROWS_WITH(read_text(text), ContainsSubstring(scratch) && ContainsSubstring(cause));
}

TEST_CASE("a file that cannot be read whole is an error") {
  CHECK_THROWS_WITH(fasta::read("no/such.fa"), "no/such.fa: No such file or directory");
  CHECK_THROWS_WITH(fasta::read("."), ".: Is a directory");

  write_gzip("wb", ">a\nACGTACGTTGCA\n");
  const auto size = std::filesystem::file_size(scratch);
  std::filesystem::resize_file(scratch, size - 10);
  CHECK_THROWS_WITH(fasta::read(scratch), ContainsSubstring("cut short"));
  std::filesystem::resize_file(scratch, size + 10);
  CHECK_THROWS_WITH(fasta::read(scratch), ContainsSubstring("damaged"));
}

TEST_CASE("a k-mer lies inside one record and holds only A, C, G and T, in either case") {
  CHECK(fasta::canonical_kmers({"ACg", "t", "", "ttNC-Ga"}, 2) ==
        kmers{0b00'01, 0b01'10, 0b00'00, 0b10'00});
}

TEST_CASE("k-mers follow the definition for every k") {
  std::mt19937 random{1};
  std::string sequence(500, 'N');
  for (char& letter : sequence) {
    if (random() % 64 != 0) letter = "ACGT"[random() % 4];
  }
  for (int k = 1; k <= fasta::longest_k; ++k) {
    CAPTURE(k);
    CHECK(fasta::canonical_kmers({sequence}, k) == reference_kmers(sequence, k));
  }
}

TEST_CASE("a real genome gives the figures that NumPy gives") {
  kmers all = fasta::canonical_kmers(fasta::read(GENOME_FOLDER "/G27.fasta.gz"), 31);
  CHECK(all.size() == 1'652'952);
  std::ranges::sort(all);
  CHECK(std::unique(all.begin(), all.end()) - all.begin() == 1'625'735);
}

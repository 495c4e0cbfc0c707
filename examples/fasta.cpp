#include "fasta.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace fasta {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void reject(const std::string& path, std::string_view cause) {
  throw std::runtime_error{path + ": " + std::string{cause}};
}

std::string read_bytes(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file{gzopen(path.c_str(), "rb"), gzclose};
  if (!file) reject(path, std::strerror(errno));

  std::string bytes;
  std::array<char, 1 << 16> block;
  for (;;) {
    const int size = gzread(file.get(), block.data(), block.size());
    // A file that is cut short still gives bytes, and the next read may clear the error.
    int status = Z_OK;
    gzerror(file.get(), &status);
    if (status == Z_ERRNO) reject(path, std::strerror(errno));
    if (status == Z_BUF_ERROR) reject(path, "the gzip data is cut short; copy it again");
    if (status != Z_OK) reject(path, "the gzip data is damaged");
    if (size == 0) return bytes;
    bytes.append(block.data(), size);
  }
}

/// Names the files that are most often taken for FASTA, by their first bytes.
void reject_other_formats(const std::string& path, std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> formats[] = {
      {"@", "this is FASTQ; convert it to FASTA"},
      {"LOCUS ", "this is GenBank; convert it to FASTA"},
      {"\xff\xfe", "this is UTF-16 text; save it as ASCII or UTF-8"},
      {"\xfe\xff", "this is UTF-16 text; save it as ASCII or UTF-8"},
      {"PK\x03\x04", "this is a zip archive; unpack it"},
      {"BZh", "this is bzip2 data; unpack it"},
      {"\xfd\x37zXZ", "this is xz data; unpack it"},
      {"\x28\xb5\x2f\xfd", "this is zstd data; unpack it"},
  };
  for (const auto& [start, cause] : formats) {
    if (bytes.starts_with(start)) reject(path, cause);
  }
  if (bytes.find('\0') != bytes.npos) {
    reject(path, "it holds zero bytes, so it is binary or UTF-16; FASTA is ASCII or UTF-8 text");
  }
}

/// Removes the first line from `text`, with its LF, CRLF or CR, and returns it.
std::string_view take_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line{text.begin(), end};
  text.remove_prefix(line.size());
  if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  return line;
}

std::string describe(unsigned char c) {
  return std::isgraph(c) ? std::string{'\'', static_cast<char>(c), '\''}
                         : "the byte " + std::to_string(c);
}

constexpr std::uint8_t no_base = 4;
constexpr auto base_codes = [] {
  std::array<std::uint8_t, 256> codes{};
  codes.fill(no_base);
  for (std::uint8_t code = 0; code < 4; ++code) codes["ACGT"[code]] = codes["acgt"[code]] = code;
  return codes;
}();

}  // namespace

std::vector<std::string> read(const std::string& path) {
  const std::string bytes = read_bytes(path);
  std::string_view text = bytes;
  if (constexpr auto utf8_mark = "\xef\xbb\xbf"sv; text.starts_with(utf8_mark)) {
    text.remove_prefix(utf8_mark.size());
  }
  reject_other_formats(path, text);

  std::vector<std::string> sequences;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const auto reject_line = [&](const std::string& cause) {
      reject(path, "line " + std::to_string(number) + " " + cause);
    };
    for (const unsigned char c : take_line(text)) {
      if (std::isspace(c)) continue;
      if (c == ';') break;  // a comment
      // Also in mid-line, where joining files without a last line end leaves it.
      if (c == '>') {
        sequences.emplace_back();
        break;
      }
      if (sequences.empty()) reject_line("comes before any header; FASTA starts with \">name\"");
      const bool gap_or_stop = c == '-' || c == '.' || c == '*';
      if (!std::isalpha(c) && !gap_or_stop) reject_line("has " + describe(c) + " in a sequence");
      sequences.back().push_back(static_cast<char>(c));
    }
  }
  if (sequences.empty()) reject(path, "it is empty");
  return sequences;
}

std::vector<std::uint64_t> canonical_kmers(const std::vector<std::string>& sequences, int k) {
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 2 * k);
  std::vector<std::uint64_t> kmers;
  for (const std::string& sequence : sequences) {
    std::uint64_t forward = 0;
    std::uint64_t reverse = 0;
    int letters = 0;  // in the window so far
    for (const unsigned char letter : sequence) {
      const std::uint64_t code = base_codes[letter];
      if (code == no_base) {
        letters = 0;
        continue;
      }
      forward = (forward << 2 | code) & mask;
      reverse = reverse >> 2 | (3 - code) << (2 * k - 2);
      letters = std::min(letters + 1, k);
      if (letters == k) kmers.push_back(std::min(forward, reverse));
    }
  }
  return kmers;
}

}  // namespace fasta

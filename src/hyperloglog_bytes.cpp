// The stored form of a sketch: a header, one byte for each register, and the XXH64 of all that.
// The version covers the hash and the numbers of `element_type` too.
#include <algorithm>
#include <bit>
#include <cstring>

#include <bykey/any_hyperloglog.hpp>
#include <bykey/core/xxh64.hpp>

namespace bykey {
namespace {

using namespace detail;

constexpr std::array<char, 4> magic{'b', 'k', 'H', 'L'};
constexpr std::uint8_t format_version = 1;
constexpr const char* reader = "hyperloglog::from_bytes";

struct header {
  std::array<char, 4> magic;
  std::uint8_t version;
  std::uint8_t precision;
  element_type element;
  std::uint8_t width;
  std::uint64_t seed;

  std::size_t registers() const { return std::size_t{1} << precision; }
  std::size_t stored_bytes() const { return sizeof(header) + registers() + sizeof(std::uint64_t); }
};

static_assert(sizeof(header) == 16 && std::endian::native == std::endian::little,
              "the header is stored as it lies in memory");
static_assert(static_cast<int>(element_type::float64) == 15, "stored sketches hold these numbers");

/// Of all but the last eight bytes, where it is kept.
std::uint64_t checksum_of(std::span<const std::byte> stored) {
  const cell body{stored.data(), static_cast<std::uint32_t>(stored.size() - 8), 1};
  return xxh64(body.bytes, [&](std::uint32_t i) { return body.word(i); });
}

header checked_header(std::span<const std::byte> stored) {
  header head{};
  if (stored.size() < sizeof head) {
    fail(reader, "the data is truncated: it has ", stored.size(), " bytes");
  }
  std::memcpy(&head, stored.data(), sizeof head);
  if (head.magic != magic) fail(reader, "the data is not a bykey sketch");
  if (head.version != format_version) {
    fail(reader, "the data has format ", +head.version, ", but this bykey reads ", +format_version);
  }
  if (head.precision < lowest_precision || head.precision > highest_precision) {
    fail(reader, "the data has precision ", +head.precision, ", which no sketch has");
  }
  if (stored.size() != head.stored_bytes()) {
    fail(reader, "the data is ", stored.size() < head.stored_bytes() ? "truncated" : "too long",
         ": it has ", stored.size(), " bytes, and precision ", +head.precision, " takes ",
         head.stored_bytes());
  }
  if (load_word(stored.last(8).data(), 8, 1) != checksum_of(stored)) {
    fail(reader, "the data is damaged: its checksum differs");
  }
  if (head.element > element_type::float64) {
    fail(reader, "the data has the unknown element type ", static_cast<int>(head.element));
  }
  return head;
}

}  // namespace

std::vector<std::byte> any_hyperloglog::to_bytes(const stream& s) const {
  const header head{magic,
                    format_version,
                    static_cast<std::uint8_t>(precision_),
                    key_type().element,
                    static_cast<std::uint8_t>(key_type().width),
                    seed_};
  std::vector<std::uint32_t> ranks(head.registers());
  copy_to_host(s, ranks.data(), storage_.words("hyperloglog::to_bytes", s), storage_.bytes());
  std::vector<std::byte> stored(head.stored_bytes());
  std::memcpy(stored.data(), &head, sizeof head);
  std::ranges::transform(ranks, stored.begin() + sizeof head,
                         [](std::uint32_t rank) { return static_cast<std::byte>(rank); });
  store_word(std::span{stored}.last(8).data(), checksum_of(stored), 8, 1);
  return stored;
}

any_hyperloglog any_hyperloglog::from_bytes(const stream& s, std::span<const std::byte> stored,
                                            std::optional<row_type> key) {
  const header head = checked_header(stored);
  const row_type type{head.element, head.width};
  if (key && *key != type) fail(reader, "the data has keys of type ", type, ", not ", *key);
  std::vector<std::uint32_t> ranks(head.registers());
  std::ranges::transform(stored.subspan(sizeof head, ranks.size()), ranks.begin(),
                         [](std::byte rank) { return std::to_integer<std::uint32_t>(rank); });
  const std::uint32_t highest = std::ranges::max(ranks);
  if (highest > update_for(0, head.precision).rank) {
    fail(reader, "a register holds ", highest, ", which no key gives");
  }
  any_hyperloglog sketch{s, type, head.precision, head.seed};
  copy_from_host(s, sketch.storage_.words(reader, s), ranks.data(), sketch.storage_.bytes());
  return sketch;
}

}  // namespace bykey

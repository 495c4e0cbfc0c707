#include <bykey/any_bloom_filter.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include <bykey/runtime/arguments.hpp>

#include "core/bloom_batch.hpp"
#include "core/bloom_header.hpp"
#include "core/narrow_keys.hpp"
#include "runtime/platform.hpp"

namespace bykey {
namespace {

using namespace detail;

std::size_t checked_size(const char* call, std::size_t bytes) {
  if (bytes == 0 || bytes % bloom_block_bytes != 0) {
    fail(call, "the filter has ", bytes, " bytes, not a positive multiple of ", bloom_block_bytes);
  }
  if (bytes > most_bloom_bytes) {
    fail(call, "the filter has ", bytes, " bytes, but the most is ", most_bloom_bytes);
  }
  return bytes;
}

}  // namespace

// A block with k keys passes an absent one with probability (1 - (31/32)^k)^8. Expanding the power
// gives the mean over a Poisson k in closed form. A key also passes if it has the same low half of
// the hash as one in its block.
double bloom_false_positive_rate(std::size_t bytes, std::size_t items) {
  const std::size_t blocks = checked_size("bloom_false_positive_rate", bytes) / bloom_block_bytes;
  const double load = static_cast<double>(items) / static_cast<double>(blocks);
  double rate = std::ldexp(load, -32);
  double binomial = 1, power = 1;
  for (unsigned j = 1; j <= bloom_block_words; ++j) {
    binomial *= -static_cast<double>(bloom_block_words + 1 - j) / j;
    power *= 31.0 / 32;
    rate += binomial * std::expm1(load * (power - 1));
  }
  return std::min(rate, 1.0);
}

std::size_t bloom_bytes_for(std::size_t items, double false_positive_rate) {
  const char* name = "bloom_bytes_for";
  if (!(false_positive_rate > 0 && false_positive_rate < 1)) {
    fail(name, "false_positive_rate is ", false_positive_rate, ", not between 0 and 1");
  }
  const auto too_few = [&](std::uint32_t blocks) {
    return bloom_false_positive_rate(blocks * bloom_block_bytes, items) > false_positive_rate;
  };
  constexpr std::uint32_t most_blocks = most_bloom_bytes / bloom_block_bytes;
  // The search would dominate the making of a small filter, so it starts at a classic one's size.
  const double classic_bits =
      static_cast<double>(items) * -std::log2(false_positive_rate) * std::numbers::log2e;
  const auto clamped = [](double blocks) {
    return static_cast<std::uint32_t>(std::min(blocks + 1, double{most_blocks}));
  };
  std::uint32_t fewest = 1, enough = clamped(classic_bits / (8 * bloom_block_bytes));
  for (; too_few(enough); enough = clamped(1.25 * enough)) {
    if (enough == most_blocks) {
      fail(name, items, " items at a rate of ", false_positive_rate, " need more than ",
           most_bloom_bytes, " bytes");
    }
    fewest = enough + 1;
  }
  const auto sizes = std::views::iota(fewest, enough);
  return (fewest + (std::ranges::partition_point(sizes, too_few) - sizes.begin())) *
         bloom_block_bytes;
}

any_bloom_filter::any_bloom_filter(const stream& s, row_type key, std::size_t bytes, plan how)
    : storage_{"bloom_filter", s, key, checked_size("bloom_filter", bytes)}, plan_{how} {}

bloom_ref any_bloom_filter::ref(const stream& s, const char* call) const {
  return {storage_.words(call, s), static_cast<std::uint32_t>(bytes() / bloom_block_bytes),
          key_type()};
}

void any_bloom_filter::add(const stream& s, column keys, std::optional<column> mask) {
  call what{"bloom_filter::add", s, keys.size};
  const bloom_ref filter = ref(s, what.name);
  masked_keys rows{field{keys}, keys.size, storage_.check_batch(what.name, s, keys, mask)};
  if (rows.count == 0) return;
  const auto work = [&] {
    const buffer shortened = plan_ == plan::automatic ? shorten_narrow_keys(s, rows) : buffer{};
    const bloom_batch batch{filter, rows.keys, rows.count, rows.mask, nullptr};
    if (s.device().is_cpu()) return cpu::bloom_add(what, batch, plan_);
    if constexpr (has_cuda) gpu::bloom_add(what, batch, plan_);
  };
  dispatch(what, work, work);
}

void any_bloom_filter::contains(const stream& s, column keys, mutable_column found,
                                std::optional<column> mask) const {
  call what{"bloom_filter::contains", s, keys.size};
  const bloom_batch batch{ref(s, what.name), field{keys}, keys.size,
                          storage_.check_batch(what.name, s, keys, mask),
                          static_cast<flag*>(found.data)};
  const argument_checker check{what.name, s};
  check.flags("found", found);
  check.holds("found", found, keys.size);
  check.apart("found", found, "keys", keys);
  if (mask) check.apart("found", found, "mask", *mask);
  if (batch.count == 0) return;
  dispatch(
      what, [&] { cpu::bloom_contains(batch); },
      [&] {
        if constexpr (has_cuda) gpu::bloom_contains(what, batch, plan_);
      });
}

void any_bloom_filter::merge(const stream& s, const any_bloom_filter& other) {
  combine("bloom_filter::merge", s, other, false);
}

void any_bloom_filter::intersect(const stream& s, const any_bloom_filter& other) {
  combine("bloom_filter::intersect", s, other, true);
}

void any_bloom_filter::combine(const char* name, const stream& s, const any_bloom_filter& other,
                               bool intersects) {
  const bloom_ref filter = ref(s, name);
  const std::uint32_t* others = storage_.words_of(name, s, other.storage_);
  if (other.bytes() != bytes()) fail(name, "other has ", other.bytes(), " bytes, not ", bytes());
  if (&other == this) return;
  call what{name, s, filter.blocks};
  dispatch(
      what, [&] { cpu::bloom_combine(filter, others, intersects); },
      [&] {
        if constexpr (has_cuda) gpu::bloom_combine(s, filter, others, intersects);
      });
}

std::vector<std::byte> any_bloom_filter::to_bytes(const stream& s, bloom_format format) const {
  const char* name = "bloom_filter::to_bytes";
  const std::uint32_t* words = storage_.words(name, s);
  std::vector<std::byte> stored;
  if (format == bloom_format::parquet) stored = bloom_header_for(name, bytes());
  const std::size_t header = stored.size();
  stored.resize(header + bytes());
  copy_to_host(s, stored.data() + header, words, bytes());
  return stored;
}

any_bloom_filter any_bloom_filter::from_bytes(const stream& s, row_type key,
                                              std::span<const std::byte> stored,
                                              bloom_format format) {
  const char* name = "bloom_filter::from_bytes";
  if (format == bloom_format::parquet) stored = after_bloom_header(name, stored);
  any_bloom_filter filter{s, key, checked_size(name, stored.size())};
  copy_from_host(s, filter.storage_.words(name, s), stored.data(), stored.size());
  return filter;
}

}  // namespace bykey

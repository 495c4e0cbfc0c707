#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/hash.hpp>

namespace bykey::detail {

/// An element-wise job that writes the part of each packed key.
struct part_of_key_job {
  std::size_t rows;
  field keys;
  std::uint64_t seed;
  std::uint32_t parts;
  /// Bytes where there are `few_parts()`, which one pass sorts, and else 32-bit words.
  void* results;

  BYKEY_INLINE bool few_parts() const { return parts <= UINT8_MAX; }

  template <class Run>
  void visit(const Run& run) const;
};

/// `Word` is the type of the keys, or void.
template <class Word>
struct part_of_key : part_of_key_job {
  BYKEY_INLINE void operator()(std::size_t i) const {
    std::uint64_t hash = 0;
    if constexpr (std::is_void_v<Word>) {
      hash = hash_cell(keys[i], element_type::opaque, seed);
    } else {
      hash = mix(seed ^ load_as<Word>(keys.data + i * sizeof(Word)));
    }
    const std::uint32_t part = scale(hash >> 32, parts);
    if (few_parts()) {
      static_cast<std::uint8_t*>(results)[i] = part;
    } else {
      static_cast<std::uint32_t*>(results)[i] = part;
    }
  }
};

template <class Run>
void part_of_key_job::visit(const Run& run) const {
  if (keys.holds<std::uint64_t>()) return run(rows, part_of_key<std::uint64_t>{*this});
  if (keys.holds<std::uint32_t>()) return run(rows, part_of_key<std::uint32_t>{*this});
  run(rows, part_of_key<void>{*this});
}

}  // namespace bykey::detail

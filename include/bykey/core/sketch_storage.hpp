// What a Bloom filter and a HyperLogLog sketch have in common: a key type and an array of words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include <bykey/runtime/buffer.hpp>
#include <bykey/runtime/column.hpp>

namespace bykey::detail {

template <class Key>
constexpr row_type sketch_key_type() {
  static_assert(std::is_trivially_copyable_v<Key>, "a key must be trivially copyable");
  static_assert(sizeof(Key) <= 64, "a key has at most 64 bytes");
  static_assert(row_type_of<Key>.element != element_type::opaque ||
                    std::has_unique_object_representations_v<Key>,
                "equal keys of this type can differ in their bytes (padding or floating-point "
                "members): add a hash of each key in its place");
  return row_type_of<Key>;
}

class sketch_storage {
 public:
  /// All bytes are zero. Throws unless a key has 1 to 64 bytes.
  sketch_storage(const char* call, const stream& s, row_type key, std::size_t bytes);

  row_type key() const { return key_; }
  bykey::device device() const { return device_; }
  std::size_t bytes() const { return memory_.size(); }

  /// The words, for work on `s`. Throws if that is on another device.
  std::uint32_t* words(const char* call, const stream& s, const char* name = "it") const;
  /// The words of `other`. Throws unless its key type is the same.
  const std::uint32_t* words_of(const char* call, const stream& s,
                                const sketch_storage& other) const;
  /// Checks a batch of keys, and returns its mask or null.
  const flag* check_batch(const char* call, const stream& s, const column& keys,
                          const std::optional<column>& mask) const;
  void clear(const char* call, const stream& s);

 private:
  row_type key_;
  bykey::device device_;
  buffer memory_;
};

}  // namespace bykey::detail

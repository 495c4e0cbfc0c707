// Work in which each row stands alone, written once for both back ends. A job's `visit(run)` picks
// the instance for its types and calls `run(count, body)`, which calls `body(i)` for each i.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/row_source.hpp>

#include "core/builtin_operators.hpp"
#include "core/move_job.hpp"

namespace bykey::detail {

/// Writes a few bytes of the host's.
struct put_job {
  static constexpr std::size_t most_bytes = 256;
  std::byte* to;
  std::size_t count;
  std::byte bytes[most_bytes];

  BYKEY_INLINE void operator()(std::size_t i) const { to[i] = bytes[i]; }

  template <class Run>
  void visit(const Run& run) const {
    run(count, *this);
  }
};

/// Combines two inputs element by element with a built-in operator.
struct combine_job {
  std::size_t rows;
  row_type type;
  operation code;
  row_source left;
  row_source right;
  void* results;

  template <class T, class Operator>
  struct body;
  template <class T, class Operator>
  struct packed_body;

  template <class Run>
  void visit(const Run& run) const;

 private:
  /// Whether `input` is an aligned array or one number, and so can be read 16 bytes at a time.
  bool packs(const row_source& input) const {
    if (input.data == nullptr) return input.step == 0;
    return input.is_array_of(type.bytes()) && is_aligned(input.data);
  }
  static bool is_aligned(const void* address) {
    return alignment_in(reinterpret_cast<std::uintptr_t>(address)) == sizeof(sixteen_bytes);
  }
};

template <class T, class Operator>
struct combine_job::body : combine_job {
  Operator op;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t row = quotient(i, type.width);
    const std::size_t part = i - row * type.width;
    store_as(static_cast<T*>(results) + i, op(left.at<T>(row, part), right.at<T>(row, part)));
  }
};

template <class T, class Operator>
struct combine_job::packed_body {
  static constexpr std::size_t lanes = sizeof(sixteen_bytes) / sizeof(T);

  struct alignas(sixteen_bytes) pack {
    T at[lanes];
  };

  struct input {
    explicit input(const row_source& source) : array{reinterpret_cast<const T*>(source.data)} {
      for (T& lane : repeated.at) lane = source.computed<T>(0);
    }
    BYKEY_INLINE pack from(std::size_t i) const {
      return array != nullptr ? load_as<pack>(array + i) : repeated;
    }
    BYKEY_INLINE T at(std::size_t i) const {
      return array != nullptr ? load_as<T>(array + i) : repeated.at[0];
    }

    const T* array;
    pack repeated;
  };

  input left, right;
  T* results;
  std::size_t count;
  Operator op;

  BYKEY_INLINE void operator()(std::size_t index) const {
    const std::size_t first = index * lanes;
    if (first + lanes > count) {
      for (std::size_t i = first; i < count; ++i)
        store_as(results + i, op(left.at(i), right.at(i)));
      return;
    }
    pack a = left.from(first);
    const pack b = right.from(first);
    BYKEY_UNROLL
    for (std::size_t i = 0; i < lanes; ++i) a.at[i] = op(a.at[i], b.at[i]);
    store_as(results + first, a);
  }
};

template <class Run>
void combine_job::visit(const Run& run) const {
  visit_operator(type.element, code, [&]<class T, class Operator>(T, Operator op) {
    using packed = packed_body<T, Operator>;
    using input = typename packed::input;
    const std::size_t count = rows * type.width;
    if (packs(left) && packs(right) && is_aligned(results)) {
      return run((count + packed::lanes - 1) / packed::lanes,
                 packed{input{left}, input{right}, static_cast<T*>(results), count, op});
    }
    run(count, body<T, Operator>{*this, op});
  });
}

/// Flags each key that differs from the one before it, for keys that are no single word.
struct head_flags_job {
  std::size_t rows;
  field keys;
  element_type element;
  flag* heads;

  template <class Word>
  struct body;

  template <class Run>
  void visit(const Run& run) const {
    visit_word<16>(keys.alignment, [&]<class Word>(Word) { run(rows, body<Word>{*this}); });
  }
};

template <class Word>
struct head_flags_job::body : head_flags_job {
  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::byte* key = keys[i].data;
    const std::byte* before = i > 0 ? key - keys.stride : key;
    Word changes = i == 0;
    for (std::uint32_t at = 0; at < keys.bytes; at += sizeof(Word)) {
      changes |= load_as<Word>(key + at) ^ load_as<Word>(before + at);
    }
    heads[i] = is_floating(element) && changes != 0 && i > 0 ? numbers_differ(i) : changes != 0;
  }

  BYKEY_INLINE bool numbers_differ(std::size_t i) const {
    for (std::uint32_t word = 0; word < keys[i].words(); ++word) {
      const std::uint64_t bits = canonical_bits(keys[i].word(word), element);
      if (bits != canonical_bits(keys[i - 1].word(word), element)) return true;
    }
    return false;
  }
};

/// Writes one word of the order of each key, taking the keys by `permutation` if there is one.
struct order_word_job {
  std::size_t rows;
  field keys;
  row_order order;
  std::uint32_t word;
  index_array permutation;
  std::uint64_t* words;

  BYKEY_INLINE void operator()(std::size_t i) const {
    words[i] = order.word(keys[permutation.data != nullptr ? permutation[i] : i], word);
  }

  template <class Run>
  void visit(const Run& run) const {
    run(rows, *this);
  }
};

}  // namespace bykey::detail

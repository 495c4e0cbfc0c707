// Work in which each row stands alone, written once for both back ends. A job's `visit(run)` picks
// the instance for its types and calls `run(count, body)`, which calls `body(i)` for each i.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/row_source.hpp>
#include <bykey/runtime/fault.hpp>

#include "core/builtin_operators.hpp"

namespace bykey::detail {

/// Copies row `reads[i]` to row `writes[i]`. Where either list is missing, i stands in.
struct move_job {
  std::size_t rows = 0;
  row_source from = {};
  void* to = nullptr;
  std::uint32_t parts = 1;
  std::uint32_t part_bytes = 1;
  /// How many bodies share a row: 1, or `parts` where neighbours should touch neighbouring memory.
  std::uint32_t lanes = 1;
  index_array reads = {};
  index_array writes = {};
  /// Is added to the number of each row that is read.
  std::size_t first_read = 0;
  /// Of neighbouring equal `writes`, only the last counts.
  bool last_write_only = false;
  /// What `writes` must stay below, or `reads` if there are no `writes`.
  std::size_t limit = SIZE_MAX;
  fault_reporter fault = {};

  template <class Word>
  struct body;

  template <class Run>
  void visit(const Run& run) const {
    visit_word<16>(part_bytes, [&]<class Word>(Word) { run(rows * lanes, body<Word>{*this}); });
  }
};

template <class Word>
struct move_job::body : move_job {
  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t row = lanes == 1 ? i : i / lanes;
    const std::size_t source = first_read + (reads.data != nullptr ? reads[row] : row);
    const std::size_t target = writes.data != nullptr ? writes[row] : row;
    const std::size_t index = writes.data != nullptr ? target : source;
    if (index >= limit) return fault(index, limit);
    if (last_write_only && row + 1 < rows && writes[row + 1] == writes[row]) return;
    Word* words = static_cast<Word*>(to) + target * parts;
    if (parts == 1) return store_as(words, from.at<Word>(source));
    for (std::size_t part = i - row * lanes; part < parts; part += lanes) {
      store_as(words + part, from.at<Word>(source, part));
    }
  }
};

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

  template <class Run>
  void visit(const Run& run) const {
    visit_operator(type.element, code, [&]<class T, class Operator>(T, Operator op) {
      run(rows * type.width, body<T, Operator>{*this, op});
    });
  }
};

template <class T, class Operator>
struct combine_job::body : combine_job {
  Operator op;

  BYKEY_INLINE void operator()(std::size_t i) const {
    const std::size_t row = type.width == 1 ? i : i / type.width;
    const std::size_t part = i - row * type.width;
    store_as(static_cast<T*>(results) + i, op(left.at<T>(row, part), right.at<T>(row, part)));
  }
};

/// Flags each key that differs from the one before it, for keys that are no single word.
struct head_flags_job {
  std::size_t rows;
  field keys;
  element_type element;
  flag* heads;

  BYKEY_INLINE void operator()(std::size_t i) const {
    bool differs = i == 0;
    for (std::uint32_t word = 0; !differs && word < keys[i].words(); ++word) {
      differs = canonical_bits(keys[i].word(word), element) !=
                canonical_bits(keys[i - 1].word(word), element);
    }
    heads[i] = differs;
  }

  template <class Run>
  void visit(const Run& run) const {
    run(rows, *this);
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

// Binary search for a batch of queries, as an element-wise job.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/key_order.hpp>
#include <bykey/core/row_source.hpp>

namespace bykey::detail {

struct search_job {
  field keys;
  std::size_t key_count;
  row_type type;
  sort_order order;
  /// Whether a query goes after the keys that equal it.
  bool after_equals;
  row_source queries;
  std::size_t query_count;
  mutable_index_array positions;

  /// Calls `function` with the comparison for the keys' type.
  template <class Function>
  void visit_comparison(const Function& function) const;

  template <class Run>
  void visit(const Run& run) const;
};

template <class Order>
struct word_comparison {
  using word = typename Order::word;
  /// Whether a choice by the comparison is compiled without a branch.
  static constexpr bool is_plain = !Order::floating;
  Order order;

  /// The least rank that does not precede the query. It wraps to 0 after the highest.
  BYKEY_INLINE word query(const search_job& job, std::size_t i) const {
    return order(job.queries.at<word>(i)) + (job.after_equals ? 1 : 0);
  }
  BYKEY_INLINE bool precedes(const search_job& job, std::size_t row, word query) const {
    return order(load_as<word>(job.keys.data + row * sizeof(word))) < query;
  }
  BYKEY_INLINE static bool follows_all(const search_job& job, word query) {
    return job.after_equals && query == 0;
  }
};

/// For 128-bit keys and for rows. The first word settles most comparisons.
struct row_comparison {
  static constexpr bool is_plain = false;
  row_order order;

  struct wanted_row {
    std::size_t index;
    std::uint64_t first_word;
  };

  BYKEY_INLINE wanted_row query(const search_job& job, std::size_t i) const {
    return {i, word_of_query(job, i, 0)};
  }
  BYKEY_INLINE bool precedes(const search_job& job, std::size_t row, wanted_row query) const {
    const cell key = job.keys[row];
    std::uint64_t ours = order.word(key, 0);
    std::uint64_t theirs = query.first_word;
    for (std::uint32_t index = 1; ours == theirs; ++index) {
      if (index == key.words()) return job.after_equals;
      ours = order.word(key, index);
      theirs = word_of_query(job, query.index, index);
    }
    return ours < theirs;
  }
  BYKEY_INLINE static bool follows_all(const search_job&, wanted_row) { return false; }

 private:
  BYKEY_INLINE std::uint64_t word_of_query(const search_job& job, std::size_t i,
                                           std::uint32_t word) const {
    const row_source& queries = job.queries;
    const uint128 computed = queries.computed<uint128>(i);
    const std::byte* data =
        queries.data != nullptr ? queries.data + i * queries.stride : cell_of(computed).data;
    const cell query{data, job.keys.bytes,
                     alignment_in(reinterpret_cast<std::uintptr_t>(data) | job.keys.bytes)};
    return order.word(query, word);
  }
};

/// Searches for `Group` queries at once, so that their loads overlap. Every query takes the same
/// number of steps, and none branches on a key.
template <class Comparison, unsigned Group>
struct search_body : search_job {
  Comparison comparison;

  BYKEY_INLINE void operator()(std::size_t group) const {
    decltype(comparison.query(*this, 0)) wanted[Group];
    // Places count from 1 here: gcc clears an array of zeros in a way that is slow to start.
    std::size_t low[Group];
    BYKEY_UNROLL
    for (unsigned i = 0; i < Group; ++i) {
      wanted[i] = comparison.query(*this, group * Group + i);
      low[i] = 1;
    }
    for (std::size_t choices = key_count + 1; choices > 1; choices -= choices / 2) {
      const std::size_t half = choices / 2;
      BYKEY_UNROLL
      for (unsigned i = 0; i < Group; ++i) {
        const std::size_t middle = low[i] + half;
        const bool goes_up = comparison.precedes(*this, middle - 2, wanted[i]);
        low[i] = Comparison::is_plain ? (goes_up ? middle : low[i]) : low[i] + half * goes_up;
      }
    }
    BYKEY_UNROLL
    for (unsigned i = 0; i < Group; ++i) {
      positions.set(group * Group + i,
                    Comparison::follows_all(*this, wanted[i]) ? key_count : low[i] - 1);
    }
  }
};

template <class Function>
void search_job::visit_comparison(const Function& function) const {
  if (!is_one_word(type)) return function(row_comparison{{type, order}});
  key_format{type.element, order}.visit(
      [&]<class Order>(Order words) { function(word_comparison<Order>{words}); });
}

template <class Run>
void search_job::visit(const Run& run) const {
  visit_comparison([&]<class Comparison>(Comparison comparison) {
    run(query_count, search_body<Comparison, 1>{*this, comparison});
  });
}

}  // namespace bykey::detail

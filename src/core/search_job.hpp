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
  /// A CPU thread takes its queries in groups, so that their cache misses overlap.
  bool in_groups;

  template <class Run>
  void visit(const Run& run) const;
};

template <class Order>
struct word_comparison {
  using word = typename Order::word;
  Order order;

  BYKEY_INLINE word query(const search_job& job, std::size_t i) const {
    return order(job.queries.at<word>(i));
  }
  BYKEY_INLINE bool precedes(const search_job& job, std::size_t row, word query) const {
    const word key = order(load_as<word>(job.keys.data + row * sizeof(word)));
    return job.after_equals ? key <= query : key < query;
  }
};

/// For 128-bit keys and for rows. The first word settles most comparisons.
struct row_comparison {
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

template <class Comparison>
struct search_body : search_job {
  static constexpr unsigned cpu_group = 16;
  Comparison comparison;

  /// Every query takes the same number of steps, and none branches on a key.
  BYKEY_INLINE void operator()(std::size_t group) const {
    constexpr unsigned most = in_gpu_code ? 1 : cpu_group;
    const std::size_t first = group * most;
    const std::size_t count = most == 1 || query_count - first >= most ? most : query_count - first;
    decltype(comparison.query(*this, 0)) wanted[most];
    std::size_t low[most] = {};
    for (unsigned i = 0; i < count; ++i) wanted[i] = comparison.query(*this, first + i);
    for (std::size_t choices = key_count + 1; choices > 1; choices -= choices / 2) {
      const std::size_t half = choices / 2;
      for (unsigned i = 0; i < count; ++i) {
        low[i] += half * comparison.precedes(*this, low[i] + half - 1, wanted[i]);
      }
    }
    for (unsigned i = 0; i < count; ++i) positions.set(first + i, low[i]);
  }
};

template <class Run>
void search_job::visit(const Run& run) const {
  const auto run_with = [&]<class Comparison>(Comparison comparison) {
    const std::size_t group = in_groups ? search_body<Comparison>::cpu_group : 1;
    run((query_count + group - 1) / group, search_body<Comparison>{*this, comparison});
  };
  if (!is_one_word(type)) return run_with(row_comparison{{type, order}});
  key_format{type.element, order}.visit(
      [&]<class Order>(Order words) { run_with(word_comparison<Order>{words}); });
}

}  // namespace bykey::detail

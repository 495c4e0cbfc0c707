#include <algorithm>

#include "core/ordered_kernels.hpp"

namespace bykey::detail::cpu {

bool break_ties(const field& keys, const row_order& order, const std::uint64_t* words,
                const mutable_column& indices) {
  constexpr std::size_t longest_tie = 64;
  const std::size_t rows = indices.size;
  for (std::size_t i = longest_tie; i < rows; ++i) {
    if (words[i] == words[i - longest_tie]) return false;
  }
  const auto precedes = [&](std::size_t left, std::size_t right) {
    for (std::uint32_t word = 1; word < keys[0].words(); ++word) {
      const std::uint64_t ours = order.word(keys[left], word);
      const std::uint64_t theirs = order.word(keys[right], word);
      if (ours != theirs) return ours < theirs;
    }
    return left < right;
  };
  // A tie belongs to the range in which it starts.
  parallel_ranges(rows, default_grain, [&](std::size_t first, std::size_t end) {
    for (; first < end; ++first) {
      if (first > 0 && words[first] == words[first - 1]) continue;
      std::size_t last = first + 1;
      while (last < rows && words[last] == words[first]) ++last;
      if (last - first == 1) continue;
      const auto sort_as = [&]<class Index>(Index* all) {
        std::sort(all + first, all + last, precedes);
      };
      indices.type.bytes() == 4 ? sort_as(static_cast<std::uint32_t*>(indices.data))
                                : sort_as(static_cast<std::uint64_t*>(indices.data));
    }
  });
  return true;
}

}  // namespace bykey::detail::cpu

// A join in bounded memory. Each slice of the left side meets each slice of the right side, which
// is indexed anew unless it is all there is. Pairs go straight to their places in the result.
#pragma once

#include <optional>

#include "matched_rows.hpp"

namespace bykey::detail {

/// Both calls halve the longer slices while memory is short, and wait.
class sliced_join {
 public:
  sliced_join(const stream& s, const key_columns& left, const key_columns& right, join_kind kind,
              plan wanted);

  std::size_t size();
  /// Fills a result of that size.
  void write(join_result& result);

 private:
  std::size_t run(const std::optional<pair_outputs>& out, std::size_t first_pair);
  std::size_t run_slice(std::size_t first_row, const std::optional<pair_outputs>& out,
                        std::size_t first_pair);
  const join_side& part_from(std::size_t first);
  /// The right rows without a match.
  sliced_join mirrored() const { return {stream_, right_, left_, join_kind::anti, plan_}; }

  const stream& stream_;
  const key_columns& left_;
  const key_columns& right_;
  join_kind kind_;
  plan plan_;
  std::size_t left_each_, right_each_;
  std::optional<join_side> part_;
  std::size_t part_first_ = 0;
};

}  // namespace bykey::detail

// The index of rows that keep coming.
//
// Each layer indexes a range of the rows, and is over four times as long as the next. New rows get
// a layer, which takes in the shorter ones before it. So a row is indexed a logarithmic number of
// times, and a query meets a logarithmic number of layers. Once queries have spent as long on the
// extra layers as one index of all rows would take to build, that is built.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "join_side.hpp"

namespace bykey::detail {

class layered_index {
 public:
  struct layer {
    std::size_t first_row;
    std::shared_ptr<const join_side> side;
  };

  /// At least one layer, oldest first. `keys` start with those of earlier calls. Waits if it has to
  /// build a layer. Thread-safe.
  std::vector<layer> layers_for(const stream& s, const std::vector<any_vector>& keys,
                                std::size_t queries);
  void clear();

 private:
  std::size_t indexed_rows() const;

  std::mutex mutex_;
  std::vector<layer> layers_;
  /// Lookups in any layer but the first, since there was only one.
  std::size_t extra_lookups_ = 0;
};

}  // namespace bykey::detail

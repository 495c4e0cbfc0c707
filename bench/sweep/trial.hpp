// Measuring the cells of one scenario.
#pragma once

#include <string>
#include <vector>

#include "../measure.hpp"
#include "scenario.hpp"

namespace sweep {

/// The least that a call asks of the hardware. Its limit is the slower of copying and touching.
struct demand {
  /// Read plus written, in order.
  std::size_t bytes = 0;
  /// Random accesses, and the bytes that they range over.
  std::size_t touches = 0;
  std::size_t footprint = 0;
  bool writes = false;
};

struct cell {
  /// The device, the family and the call; then what sets the scenario apart.
  std::string call, variation;
  std::size_t rows = 0;
  double seconds = 0, limit_seconds = 0;
  /// The fastest peer, or else the limit.
  std::string peer;
  double peer_seconds = 0;

  double ratio() const { return peer_seconds / seconds; }
};

class trial : public scenario {
 public:
  trial(const machine& host, const scenario& shape, std::string family, std::string variation,
        bool every_call, std::vector<cell>& cells)
      : scenario{shape},
        host{host},
        s{host.s},
        every_call{every_call},
        family_{std::move(family)},
        variation_{std::move(variation)},
        cells_{cells} {}

  /// Adds a cell. `check` follows the runs of each runner, ours first, and throws if it erred.
  void race(
      const std::string& call, const runner& ours, const std::vector<runner>& peers,
      const demand& least, const action& check = [] {});
  /// As above, and each peer must leave the same bytes as ours in `results`.
  void race_to(const std::vector<bk::mutable_column>& results, const std::string& call,
               const runner& ours, const std::vector<runner>& peers, const demand& least);

  /// Room for one item a row.
  bk::any_vector array(bk::row_type type) const { return {s, rows, type}; }
  /// Going through the rows' `row_bytes` once, and touching a table of `keys` keys for each.
  demand hashing(std::size_t row_bytes, std::size_t keys, bool writes) const;

  const machine& host;
  const bk::stream& s;
  /// Calls that are small variants of others are timed only if this is set.
  const bool every_call;

 private:
  std::string family_, variation_;
  std::vector<cell>& cells_;
};

inline runner ours(action work, action prepare = [] {}) {
  return {"bykey", std::move(work), std::move(prepare)};
}

using bk::bench::require;

// Each family times its calls on one scenario.
void sweep_tables(trial& t);
void sweep_groups(trial& t);
void sweep_joins(trial& t);
void sweep_sketches(trial& t);
void sweep_scans(trial& t);
void sweep_runs(trial& t);
void sweep_sorts(trial& t);
void sweep_moves(trial& t);

}  // namespace sweep

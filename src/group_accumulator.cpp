// Merging a batch into the totals costs several times what its share of one large group-by does.
// So an accumulator holds batches back, and merges many at once.
#include <bykey/group_accumulator.hpp>

#include <algorithm>
#include <mutex>

#include "group_totals.hpp"
#include "held_rows.hpp"
#include "runtime/timeline.hpp"

namespace bykey {

using namespace detail;

struct any_group_accumulator::state {
  group_options options;
  /// Where rows are merged decides how sums round, so reproducible ones are merged batch by batch.
  bool may_hold;
  held_rows held;
  /// Of the rows before those held.
  std::optional<group_totals> totals = {};
  std::size_t rows = 0;
  /// Const calls merge too.
  std::mutex mutex = {};
  bool was_read = false;

  /// The most rows to hold, or 0 if a batch of `count` is better merged as it is.
  std::size_t most_held(device where, std::size_t count) const {
    const std::size_t groups = totals ? totals->size() : 0;
    // Measured: past these sizes a copy costs as much as merging few groups.
    const std::size_t long_batch = where.is_cuda() ? 1 << 22 : 1 << 14;
    if (!may_hold || (totals && count >= std::max(long_batch, 64 * groups))) return 0;
    return (where.is_cuda() ? 512 << 20 : 128 << 20) / held.row_bytes();
  }

  void merge(const ordered_call& call, const key_columns& keys,
             const std::vector<aggregate>& aggregates) {
    if (!totals) totals.emplace(call.on, keys, aggregates, options);
    totals->add(call, keys, aggregates);
  }

  void merge_held(const ordered_call& call) {
    if (held.size() == 0) return;
    merge(call, held.keys(call), held.aggregates(call));
    held.clear();
  }

  void add(const ordered_call& call, const key_columns& keys,
           const std::vector<aggregate>& aggregates) {
    const stream& s = call.on;
    // A graph would not count its rows.
    check_takes_work_now(call.name, s);
    const auto hold = [&] {
      return held.append(s, keys, aggregates, most_held(s.device(), keys.rows()));
    };
    call.run(keys.rows(), [&] {
      if (hold()) return;
      merge_held(call);
      // Were there room for only one such batch, holding it would gain nothing.
      if (2 * keys.rows() > most_held(s.device(), keys.rows()) || !hold()) {
        merge(call, keys, aggregates);
      }
    });
    rows += keys.rows();
  }

  /// Leaves no row held, for readers on any stream.
  void settle(const ordered_call& call) {
    if (held.size() == 0) return;
    merge_held(call);
    call.on.wait();
  }
};

any_group_accumulator::any_group_accumulator(const stream& s, const key_columns& keys,
                                             const std::vector<aggregate>& aggregates,
                                             const group_options& options) {
  const ordered_call call{"group_accumulator", s};
  check_group_by(call, keys, aggregates, options.order);
  const bool rounds = std::ranges::any_of(aggregates, [](const aggregate& each) {
    return adds_reals(each.kind, each.values.type.element);
  });
  state_.reset(new state{options, !(options.reproducible && rounds), {s, keys, aggregates}});
  state_->add(call, keys, aggregates);
}

any_group_accumulator::any_group_accumulator(any_group_accumulator&&) noexcept = default;
any_group_accumulator& any_group_accumulator::operator=(any_group_accumulator&&) noexcept = default;
any_group_accumulator::~any_group_accumulator() = default;

std::size_t any_group_accumulator::rows() const { return state_ ? state_->rows : 0; }

void any_group_accumulator::add(const stream& s, const key_columns& keys,
                                const std::vector<aggregate>& aggregates) {
  const ordered_call call{"group_accumulator::add", s};
  if (!state_) fail(call.name, "the accumulator has been moved from");
  state_->held.check_like(call, keys, aggregates);
  state_->add(call, keys, aggregates);
}

std::size_t any_group_accumulator::size(const stream& s) const {
  if (!state_) return 0;
  const ordered_call call{"group_accumulator::size", s};
  const std::scoped_lock lock{state_->mutex};
  check_device(call, "accumulator", state_->held.device());
  call.run(state_->held.size(), [&] { state_->settle(call); });
  return state_->totals ? state_->totals->size() : 0;
}

any_groups any_group_accumulator::result(const stream& s) const {
  const ordered_call call{"group_accumulator::result", s};
  if (!state_) fail(call.name, "the accumulator has been moved from");
  state& now = *state_;
  const std::scoped_lock lock{now.mutex};
  check_device(call, "accumulator", now.held.device());
  any_groups groups;
  call.run(now.rows, [&] {
    // Most accumulators are read once, and need no totals. The others must not fold a row twice
    // over and over.
    if (std::exchange(now.was_read, true) || now.totals) now.settle(call);
    if (now.totals) {
      groups = now.totals->result(call);
      return;
    }
    const std::vector<aggregate> aggregates = now.held.aggregates(call);
    groups = summaries{s, now.held.keys(call), aggregates, now.options}.take(aggregates);
  });
  return groups;
}

}  // namespace bykey

// How a table grows. It takes the cheapest way that does not make it needlessly large:
//
//   1. A batch that fits even if all its keys are new goes in, with no wait.
//   2. For a small batch, the table grows as if they were.
//   3. Otherwise it estimates the new keys, and grows for those.
//
// A table that was never given a capacity may spend a few MiB to save the estimate. On the GPU
// more batches then count as small. On the CPU, where the size is known at all times, its first
// rows go in piece by piece.
#include <algorithm>
#include <limits>

#include <bykey/table.hpp>

#include "core/distinct_count.hpp"
#include "core/scratch.hpp"
#include "runtime/timeline.hpp"

namespace bykey {

using namespace detail;

/// Growing for this many keys costs less than counting them.
constexpr std::size_t few_keys = 4096;

void table::insert_growing(call& what, insert_batch batch) {
  const bool may_lead = !was_sized_ && device_.is_cpu() && is_known_empty();
  try {
    if (may_lead) batch = batch.slice(insert_lead(what, batch), batch.count);
    make_room(what.name, what.on, batch);
    table_ref target = storage_.ref();
    // Room was made from an estimate, and the spare slots take up any error in it.
    target.size_limit = std::numeric_limits<std::int64_t>::max();
    engine_->insert(what, target, batch);
  } catch (...) {
    if (may_lead) clear(what.on);
    throw;
  }
}

/// Inserts rows into an empty table on the CPU for as long as their keys repeat and the table is
/// small, which saves counting them. Returns how many.
std::size_t table::insert_lead(call& what, const insert_batch& batch) {
  constexpr std::size_t least_room = 512;
  constexpr std::size_t small_bytes = 512 << 10;
  if (batch.count <= std::max(few_keys, capacity()) || blueprint_.key_bytes == 1 ||
      least_room * blueprint_.value_bytes > small_bytes) {
    return 0;
  }
  const std::size_t room_before = capacity();
  std::size_t done = 0;
  while (done < batch.count && bytes() < 4 * small_bytes) {
    if (size_bound_ + std::min(least_room, batch.count - done) > capacity()) {
      const bool seldom_repeat = done > 0 && size_bound_ > done - done / 64;
      const std::size_t batch_bytes = batch.count * (blueprint_.key_bytes + blueprint_.value_bytes);
      if (seldom_repeat ? batch_bytes > small_bytes : bytes() > small_bytes) break;
      rebuild(what.name, what.on,
              seldom_repeat ? batch.count : std::max(2 * least_room, 4 * capacity()));
    }
    const insert_batch part = batch.slice(done, capacity() - size_bound_);
    engine_->insert(what, storage_.ref(), part);
    size_bound_ = storage_.ref().state->size;
    done += part.count;
  }
  // Views stay valid until the capacity changes, so it must not come back to what it was.
  const std::size_t needed = std::max(size_bound_, room_before + 1);
  if (needed < capacity() / 16) rebuild(what.name, what.on, needed);
  return done;
}

/// The odds that this bound fails are below 10^-11.
std::size_t table::most_new_keys(const char* name, const stream& s, const insert_batch& batch,
                                 std::size_t size) const {
  const auto bound = [&](const flag* present) {
    constexpr double seven_standard_errors = 1.08;
    const double estimate =
        estimate_distinct(s, batch.keys, blueprint_.key_element, batch.count, batch.mask, present);
    return std::min(batch.count, static_cast<std::size_t>(estimate * seven_standard_errors) + 8);
  };
  // Where the batch alone outgrows the table, keys that are present make little difference.
  const std::size_t beyond = capacity() + capacity() / 4;
  const std::size_t distinct = batch.count > beyond || size == 0 ? bound(nullptr) : batch.count;
  if (size + distinct <= capacity() || distinct > beyond || size == 0) return distinct;
  // Nor do they where growing for them costs less than another pass over the rows.
  if (device_.is_cpu() && distinct < batch.count / 4) return distinct;

  const slice_scratch scratch =
      scratch_for_slices(s, batch.count, batch.count, [](std::size_t rows) { return rows; });
  if (scratch.items == 0) return bound(nullptr);
  const buffer& present = scratch.memory;
  run_lookup(name, s, {.count = batch.count, .keys = batch.keys, .found = present.data<flag>()});
  return bound(present.data<flag>());
}

void table::make_room(const char* name, const stream& s, const insert_batch& batch) {
  std::size_t more = batch.count;
  if (blueprint_.key_bytes == 1) more = std::min<std::size_t>(more, 256);
  // Like a view, a graph may add keys at any later time.
  const bool is_captured = is_capturing(s);
  if ((has_other_writers_ && !is_captured) || size_bound_ + more > capacity()) {
    if (!is_known_empty()) size_bound_ = size(s).get();
    // On the GPU counting also takes a wait, which is worth a mebibyte of slots.
    const std::size_t row_bytes = std::max(8U, blueprint_.key_bytes + blueprint_.value_bytes);
    const std::size_t uncounted =
        std::max(few_keys, device_.is_cuda() && !was_sized_ ? (1 << 20) / row_bytes : 0);
    if (size_bound_ + more > capacity() && more > uncounted)
      more = most_new_keys(name, s, batch, size_bound_);
    if (size_bound_ + more > capacity()) {
      // Doubling keeps the cost of all the copying linear. A small table's is mostly fixed.
      const std::size_t factor = bytes() < (1 << 20) ? 4 : 2;
      rebuild(name, s, std::max(size_bound_ + more, factor * capacity()));
    }
  }
  size_bound_ += more;
  has_other_writers_ |= is_captured;
}

void table::rebuild(const char* name, const stream& s, std::size_t capacity) {
  // Under the same seed the copy runs in order of address. A table that shrinks draws a new one,
  // in case its keys were chosen by where they lay.
  if (capacity < storage_.capacity()) blueprint_.seed = draw_seed();
  table_storage next{name, s, blueprint_, capacity};
  call what{"rehash", s, storage_.capacity()};
  const auto kernel = [&] {
    if (type_.grows && is_known_empty()) return clear_table(s, next.ref());
    engine_->copy_items(s, storage_.ref(), next.ref());
  };
  dispatch(what, kernel, kernel);
  storage_ = std::move(next);
  if (std::exchange(has_other_writers_, false)) size_bound_ = capacity;
}

void table::reserve(const stream& s, std::size_t capacity) {
  check_stream("reserve", s);
  if (capacity > this->capacity()) rebuild("reserve", s, capacity);
  was_sized_ |= capacity > 0;
}

void table::rehash(const stream& s, std::size_t capacity) {
  check_stream("rehash", s);
  const std::size_t now = size(s).get();
  rebuild("rehash", s, std::max(capacity, now));
  size_bound_ = now;
  was_sized_ = capacity > 0;
}

}  // namespace bykey

// The calls that add keys to a table, and its growth.
#include <algorithm>
#include <limits>

#include <bykey/core/combiner.hpp>
#include <bykey/for_each_index.hpp>
#include <bykey/runtime/arguments.hpp>
#include <bykey/table.hpp>

#include "core/distinct_count.hpp"
#include "core/scratch.hpp"

namespace bykey {

using namespace detail;

/// Growing for this many keys costs less than counting them.
constexpr std::size_t few_keys = 4096;

insert_batch table::checked_batch(const char* name, const stream& s, const table_rows& rows,
                                  const insert_options& options, on_present action) const {
  check_stream(name, s);
  const argument_checker check{name, s};
  if (type_.value.has_value() != (rows.values || rows.value_offset) ||
      (!type_.value && action != on_present::keep)) {
    fail(name, type_.value ? "a map needs values" : "a set has no values");
  }
  insert_batch batch{.count = rows.keys.size,
                     .action = action,
                     .ordered = options.duplicates == duplicates::ordered,
                     .plan = plan_};
  if (rows.value_offset) {
    check.array("pairs", rows.keys);
    const std::size_t offset = *rows.value_offset;
    const std::size_t stride = rows.keys.type.bytes();
    if (offset < blueprint_.key_bytes || offset > stride ||
        blueprint_.value_bytes > stride - offset) {
      fail(name, "pairs of ", stride, " bytes with the value at ", offset, " cannot hold a key of ",
           blueprint_.key_bytes, " bytes and a value of ", blueprint_.value_bytes);
    }
    const auto* first = static_cast<const std::byte*>(rows.keys.data);
    batch.keys = {first, stride, blueprint_.key_bytes};
    batch.values = {batch.count > 0 ? first + offset : first, stride, blueprint_.value_bytes};
  } else {
    check.array("keys", rows.keys, type_.key);
    batch.keys = field{rows.keys};
  }
  if (rows.values && type_.value) {
    check.array("values", *rows.values, *type_.value);
    check.same_size("values", *rows.values, "keys", rows.keys);
    batch.values = field{*rows.values};
  }
  if (options.mask) {
    check.flags("mask", *options.mask);
    check.same_size("mask", *options.mask, "keys", rows.keys);
    batch.mask = static_cast<const flag*>(options.mask->data);
  }
  if (options.inserted) {
    check.flags("inserted", *options.inserted);
    check.holds("inserted", *options.inserted, batch.count);
    check.apart("inserted", *options.inserted, "keys", rows.keys);
    check.apart("inserted", *options.inserted, "values", rows.values.value_or(column{}));
    check.apart("inserted", *options.inserted, "mask", options.mask.value_or(column{}));
    batch.inserted = static_cast<flag*>(options.inserted->data);
  }
  return batch;
}

pending<insert_counts> table::run_insert(const char* name, const stream& s, insert_batch batch) {
  pending<insert_counts> counts{s};
  batch.counts = counts.data();
  const auto check = [&] { verify(s); };
  call what{name, s, batch.count, check};
  const auto kernel = [&] {
    const bool may_lead =
        type_.grows && !was_sized_ && device_.is_cpu() && size_bound_ == 0 && !has_writing_view_;
    try {
      if (may_lead) batch = batch.slice(insert_lead(what, batch), batch.count);
      if (type_.grows) make_room(name, s, batch);
      table_ref target = storage_.ref();
      // Room was made from an estimate, and the spare slots take up any error in it.
      if (type_.grows) target.size_limit = std::numeric_limits<std::int64_t>::max();
      engine_->insert(what, target, batch);
    } catch (...) {
      if (may_lead) clear(s);
      throw;
    }
  };
  dispatch(what, kernel, kernel);
  return counts;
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

std::size_t table::number_keys(const stream& s, column keys, mutable_column numbers) {
  const insert_batch batch{.count = keys.size,
                           .keys = field{keys},
                           .stored = mutable_field{numbers},
                           .numbers_keys = true};
  return run_insert("insert_and_find", s, batch).data()->inserted;
}

pending<insert_counts> table::insert(const stream& s, const table_rows& rows,
                                     const insert_options& options) {
  return run_insert("insert", s, checked_batch("insert", s, rows, options, on_present::keep));
}

pending<insert_counts> table::insert_or_assign(const stream& s, const table_rows& rows,
                                               const insert_options& options) {
  const char* name = "insert_or_assign";
  return run_insert(name, s, checked_batch(name, s, rows, options, on_present::assign));
}

pending<insert_counts> table::insert_or_apply(const stream& s, const table_rows& rows,
                                              operation which, const insert_options& options) {
  const char* name = "insert_or_apply";
  if (!type_.value) fail(name, "a set has no values");
  return insert_or_apply(s, rows, builtin_combiner(name, which, *type_.value, blueprint_.shape),
                         options);
}

pending<insert_counts> table::insert_or_apply(const stream& s, const table_rows& rows,
                                              const combiner& function,
                                              const insert_options& options) {
  const char* name = "insert_or_apply";
  insert_batch batch = checked_batch(name, s, rows, options, on_present::apply);
  if (device_.is_cuda() && function.on_gpu == nullptr)
    fail_without_nvcc(name, "an operator of your own");
  batch.combine = function;
  return run_insert(name, s, batch);
}

pending<insert_counts> table::insert_and_find(const stream& s, const table_rows& rows,
                                              mutable_column stored,
                                              const insert_options& options) {
  const char* name = "insert_and_find";
  if (!type_.value) fail(name, "a set has no values");
  insert_batch batch = checked_batch(name, s, rows, options, on_present::keep);
  const argument_checker check{name, s};
  check.array("stored", stored, *type_.value);
  check.holds("stored", stored, batch.count);
  check.apart("stored", stored, "keys", rows.keys);
  check.apart("stored", stored, "mask", options.mask.value_or(column{}));
  check.apart("stored", stored, "inserted", options.inserted.value_or(mutable_column{}));
  const auto* first = static_cast<const std::byte*>(stored.data);
  const bool replaces_values =
      first < batch.values.from(batch.count).data && batch.values.data < first + stored.bytes();
  if (device_.is_cpu() && !replaces_values) {
    batch.stored = mutable_field{stored};
    return run_insert(name, s, batch);
  }
  pending<insert_counts> counts = run_insert(name, s, batch);
  // A lookup does without scratch when there is none, so nothing throws after the change.
  run_lookup(name, s,
             {.count = batch.count,
              .keys = batch.keys,
              .mask = batch.mask,
              .values = mutable_field{stored}});
  return counts;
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
  // Where the batch dwarfs the table, keys that are present make little difference.
  const std::size_t distinct = batch.count / 8 > size ? bound(nullptr) : batch.count;
  if (size + distinct <= capacity() || distinct / 8 > size) return distinct;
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
  if (has_writing_view_ || size_bound_ + more > capacity()) {
    if (has_writing_view_ || size_bound_ > 0) size_bound_ = size(s).get();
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
}

void table::rebuild(const char* name, const stream& s, std::size_t capacity) {
  // Under the same seed the copy runs in order of address. A table that shrinks draws a new one,
  // in case its keys were chosen by where they lay.
  if (capacity < storage_.capacity()) blueprint_.seed = draw_seed();
  table_storage next{name, s, blueprint_, capacity};
  call what{"rehash", s, storage_.capacity()};
  const auto kernel = [&] { engine_->copy_items(s, storage_.ref(), next.ref()); };
  dispatch(what, kernel, kernel);
  storage_ = std::move(next);
  if (std::exchange(has_writing_view_, false)) size_bound_ = capacity;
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

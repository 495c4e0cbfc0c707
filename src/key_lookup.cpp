#include "key_lookup.hpp"

#include <algorithm>
#include <span>

#include <bykey/copy.hpp>
#include <bykey/reduce.hpp>

#include "cpu/run_alone.hpp"

namespace bykey::detail {
namespace {

struct key_range {
  std::uint64_t low;
  /// The highest key less the lowest.
  std::uint64_t extent;
};

/// So many keys mostly show that the range is too wide.
constexpr std::size_t few_keys_to_measure = 8;

template <class Key>
key_range range_of(const stream& s, const column& keys, std::size_t count) {
  using limits = std::numeric_limits<Key>;
  const span<const Key> some{static_cast<const Key*>(keys.data), count, s.device()};
  const auto range = [](Key low, Key high) {
    const auto bits = static_cast<std::uint64_t>(low);
    return key_range{bits, static_cast<std::uint64_t>(high) - bits};
  };
  if (s.device().is_cpu() && count <= few_keys_to_measure) {
    const auto [low, high] = std::ranges::minmax(std::span{some.data(), count});
    return range(low, high);
  }
  auto ends = new_output<Key>(s, 2);
  reduce(s, some, into(ends.slice(0, 1)), limits::max(), minimum{});
  reduce(s, some, into(ends.slice(1, 1)), limits::min(), maximum{});
  const std::vector<Key> host = ends.to_host(s);
  return range(host[0], host[1]);
}

/// An array of this many slots is smaller than the table would be, or small outright. On the GPU it
/// must also fit the L2 cache: past that, a table's partitioned passes win.
std::size_t most_dense_slots(device where, std::size_t keys) {
  const std::size_t slots =
      std::max<std::size_t>(4 * keys, std::min<std::size_t>(64 * keys, 1 << 16));
  return where.is_cuda() ? std::min<std::size_t>(slots, 1 << 23) : slots;
}

}  // namespace

key_lookup::key_lookup(const stream& s, const column& keys, keys_are kind,
                       const lookup_hints& hints)
    : found_type_{hints.wide_rows ? row_type_of<std::int64_t> : index_type(keys.size)} {
  const bool on_gpu = s.device().is_cuda();
  const bool has_choice = keys.type.element != element_type::opaque && keys.size > 0 &&
                          hints.plan != plan::direct && hints.plan != plan::partitioned;
  if (has_choice && on_gpu && keys.size <= most_small_keys) {
    few_ = {keys.data, static_cast<std::uint32_t>(keys.size),
            static_cast<std::uint32_t>(keys.type.bytes()), draw_seed()};
    return;
  }
  // Measuring the range takes a wait on the GPU.
  const bool range_matters = !on_gpu || std::max(keys.size, hints.queries) >= 1 << 22;
  if (has_choice && range_matters && index_densely(s, keys, kind)) return;
  fill_table(s, keys, kind, hints);
}

void key_lookup::fill_table(const stream& s, const column& keys, keys_are kind,
                            const lookup_hints& hints) {
  // A growing table first estimates the number of keys, which costs more than a small one's slots.
  const bool is_small = keys.size <= (s.device().is_cuda() ? 1 << 20 : 1 << 17);
  const bool has_room_for_all = is_small || hints.mostly_distinct || kind == keys_are::distinct;
  table_type type{.key = keys.type, .grows = !has_room_for_all};
  table_options options{.plan = hints.plan};
  // A large table is built and cleared faster for being fuller.
  if (!is_small && keys.type.element != element_type::opaque) options.load_factor = 0.7;
  table_rows rows{keys};
  any_vector numbers;
  if (kind != keys_are::members) {
    numbers = {s, keys.size, found_type_};
    iota(s, numbers.view());
    type.value = found_type_;
    rows.values = numbers.view();
  }
  table_.emplace(s, type, has_room_for_all ? keys.size : 0, options);
  pending<insert_counts> counts = table_->insert(s, rows, {duplicates::any});
  if (kind == keys_are::any) counts_ = std::move(counts);
  // Another core would spend longer fetching the new table from this one's cache than using it.
  stays_on_one_thread_ =
      s.device().is_cpu() && table_->bytes() <= 1 << 20 && hints.queries <= table_->bytes() / 8;
}

void key_lookup::find_in_table(const stream& s, const column& queries,
                               const lookup_options& options) const {
  const auto work = [&] { table_->find(s, queries, options); };
  if (stays_on_one_thread_ && queries.size <= table_->bytes() / 8) return cpu::run_alone(work);
  work();
}

bool key_lookup::index_densely(const stream& s, const column& keys, keys_are kind) {
  if (keys.size > INT32_MAX) return false;
  const std::size_t most = most_dense_slots(s.device(), keys.size);
  const auto measure = keys.type.bytes() == 4 ? range_of<std::int32_t> : range_of<std::int64_t>;
  if (s.device().is_cpu() || keys.size > 1 << 22) {
    if (measure(s, keys, std::min(keys.size, few_keys_to_measure)).extent >= most) return false;
  }
  const key_range range = measure(s, keys, keys.size);
  if (range.extent >= most) return false;

  slots_ = {s, (range.extent + 2) * sizeof(std::int32_t)};
  fill_bytes(s, slots_.data(), 0xff, slots_.size());
  dense_ = {slots_.data<std::int32_t>(), range.low, range.extent + 1};
  const bool must_repeat = keys.size > dense_.range;
  each_row(s, keys.size, dense_insert{dense_, index_array{keys}, must_repeat});
  if (kind != keys_are::any) return true;
  insert_counts* counts = counts_.emplace(s).data();
  fill_bytes(s, counts, must_repeat ? 1 : 0, sizeof *counts);
  each_row(s, must_repeat ? 0 : keys.size,
           dense_find_repeat{dense_, index_array{keys}, &counts->present});
  return true;
}

void key_lookup::copy_keys(const stream& s) {
  if (!few_ || copied_keys_.size() > 0) return;
  copied_keys_ = {s, std::size_t{few_->key_count} * few_->key_bytes};
  copy_bytes(s, copied_keys_.data(), few_->keys, copied_keys_.size());
  few_->keys = copied_keys_.data();
}

void key_lookup::find_among_few(const stream& s, const column& queries, mutable_index_array rows,
                                flag* found, const tally_job* tally) const {
  if (queries.size == 0 && tally == nullptr) return;
  const small_job job{few_->keys, few_->key_count, few_->key_bytes,
                      few_->seed, queries.data,    queries.size,
                      rows,       found,           queries.type.element};
  if (copied_keys_.size() > 0) copied_keys_.owner()->use_on(s);
  if constexpr (has_cuda) gpu::find_small(s, job, tally);
}

template <class Result>
void key_lookup::find_densely(const stream& s, const column& queries, void* results) const {
  slots_.owner()->use_on(s);
  const auto run = [&]<class Key>(Key) {
    each_row(s, queries.size,
             dense_find<Key, Result>{dense_, static_cast<const Key*>(queries.data),
                                     static_cast<Result*>(results)});
  };
  queries.type.bytes() == 4 ? run(std::int32_t{}) : run(std::int64_t{});
}

void key_lookup::find(const stream& s, const column& queries, const mutable_column& rows) const {
  if (few_) return find_among_few(s, queries, mutable_index_array{rows}, nullptr);
  if (!table_) {
    if (rows.type.bytes() == 4) return find_densely<std::int32_t>(s, queries, rows.data);
    return find_densely<std::int64_t>(s, queries, rows.data);
  }
  if (rows.type != found_type_) {
    const any_vector narrow = find(s, queries);
    return each_row(s, queries.size,
                    copy_index{index_array{narrow.view()}, mutable_index_array{rows}});
  }
  constexpr std::int64_t no_row = -1;
  find_in_table(s, queries, {.values = rows, .fallback = &no_row});
}

any_vector key_lookup::find(const stream& s, const column& queries) const {
  any_vector rows{s, queries.size, found_type_};
  find(s, queries, rows.view());
  return rows;
}

void key_lookup::find_and_tally(const stream& s, const column& queries, const mutable_column& rows,
                                tally_job job) const {
  if (few_ && !job.count.has_runs()) {
    return find_among_few(s, queries, mutable_index_array{rows}, nullptr, &job);
  }
  find(s, queries, rows);
  if (counts_) job.repeats = &counts_->data()->present;
  tally_matches(s, job);
}

void key_lookup::contains(const stream& s, const column& queries,
                          const mutable_column& flags) const {
  if (few_) return find_among_few(s, queries, {}, static_cast<flag*>(flags.data));
  if (!table_) return find_densely<flag>(s, queries, flags.data);
  find_in_table(s, queries, {.found = flags});
}

void tally_matches(const stream& s, const tally_job& job) {
  if (s.device().is_cpu()) return cpu::tally(job);
  if constexpr (has_cuda) gpu::tally(s, job);
}

}  // namespace bykey::detail

// Listing a table's items on the CPU. A task gathers its own, and then takes a place for them all.
#include <functional>

#include <bykey/core/table_slots.hpp>
#include <bykey/cpu/parallel.hpp>
#include <bykey/cpu/table_engine.hpp>

#include "core/table_backends.hpp"

namespace bykey::detail::cpu {
namespace {

constexpr std::size_t group_buckets = 4 * listing_run;
constexpr std::size_t group_slots = group_buckets * most_slots;

/// Calls `visit(first, count)` for each run of buckets.
template <class Visit>
void for_each_run(const slot_reader& slots, std::size_t begin, std::size_t end,
                  const Visit& visit) {
  for (std::size_t run = begin; run < end; run += listing_run) {
    visit(slots.listed(run), std::min(listing_run, end - run));
  }
}

template <class Word>
void list_words(const fast_loops& loops, const table_ref& table, const slot_reader& slots,
                std::size_t begin, std::size_t end, const item_listing& out) {
  Word keys[group_slots];
  Word values[group_slots];
  std::size_t count = 0;
  for_each_run(slots, begin, end, [&](std::size_t first, std::size_t buckets) {
    count += loops.gather(table, first, buckets, keys + count, values + count);
  });
  if (count == 0) return;
  if (end == slots.buckets() && slots.occupied(table.bucket_count) != 0) keys[count - 1] = ~Word{0};
  const std::size_t first = atomic_add(out.count, count);
  const auto write = [&](mutable_field to, const Word* words) {
    if (to.bytes != sizeof(Word)) return write_words(to, words, count);
    std::memcpy(to.data, words, count * sizeof(Word));
  };
  write(out.keys.from(first), keys);
  if (table.value_bytes > 0) write(out.values.from(first), values);
}

void list_rows(const fast_loops&, const table_ref& table, const slot_reader& slots,
               std::size_t begin, std::size_t end, const item_listing& out) {
  std::uint64_t used[group_slots];
  std::size_t count = 0;
  for_each_run(slots, begin, end, [&](std::size_t first, std::size_t buckets) {
    for (std::size_t bucket = first; bucket < first + buckets; ++bucket) {
      const std::uint32_t bits = slots.occupied(bucket);
      for (unsigned slot = 0; slot < table.shape.slots; ++slot) {
        used[count] = bucket * table.shape.slots + slot;
        count += bits >> slot & 1;
      }
    }
  });
  const std::size_t first = atomic_add(out.count, count);
  row_pairs pairs{table};
  for (std::size_t done = 0; done < count; done += block_items) {
    pairs.assign(
        std::min(block_items, count - done), [&](std::size_t n) { return used[done + n]; },
        std::identity{});
    pairs.read_keys(out.keys.from(first + done));
    if (table.value_bytes > 0) pairs.read_values(out.values.from(first + done));
  }
}

}  // namespace

void list_items(const table_engine& owner, const table_ref& table, const item_listing& out) {
  if (table.state->size > out.room) {
    out.too_short(static_cast<std::int64_t>(table.state->size),
                  static_cast<std::int64_t>(out.room));
    return;
  }
  const slot_reader slots{table};
  const bucket_shape shape = table.shape;
  const auto list = shape.has_rows          ? list_rows
                    : shape.word_bytes == 4 ? list_words<std::uint32_t>
                                            : list_words<std::uint64_t>;
  const fast_loops& loops = static_cast<const engine&>(owner).loops().fast;
  // A smaller table is mostly in the cache of the one core that filled it.
  const std::size_t grain = table.bucket_bytes() <= 4 << 20 ? slots.buckets() : 64 * group_buckets;
  parallel_ranges(slots.buckets(), grain, [&](std::size_t begin, std::size_t end) {
    for (std::size_t first = begin; first < end; first += group_buckets) {
      list(loops, table, slots, first, std::min(first + group_buckets, end), out);
    }
  });
}

}  // namespace bykey::detail::cpu

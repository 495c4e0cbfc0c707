// Listing a table's items on the CPU. A task gathers its own with no branch on whether a slot is in
// use, and then takes a place for them all.
#include <cstring>

#include <bykey/core/table_slots.hpp>
#include <bykey/cpu/parallel.hpp>

#include "core/table_backends.hpp"

namespace bykey::detail::cpu {
namespace {

constexpr std::size_t group_buckets = 8 * listing_run;
constexpr std::size_t group_slots = group_buckets * most_slots;

template <class Visit>
void for_each_bucket(const slot_reader& slots, std::size_t begin, std::size_t end,
                     const Visit& visit) {
  for (std::size_t run = begin; run < end; run += listing_run) {
    const std::size_t first = slots.listed(run);
    const std::size_t count = std::min(listing_run, end - run);
    for (std::size_t bucket = first; bucket < first + count; ++bucket) visit(bucket);
  }
}

template <class Word>
void write_words(mutable_field to, const Word* words, std::size_t count) {
  if (to.holds<Word>()) {
    std::memcpy(to.data, words, count * sizeof(Word));
  } else {
    for (std::size_t i = 0; i < count; ++i) to[i].set_word(0, words[i]);
  }
}

/// `Slots` is 0 where it is known only at run time.
template <class Word, unsigned Slots>
void list_words(const table_ref& table, const slot_reader& slots, std::size_t begin,
                std::size_t end, const item_listing& out) {
  const unsigned width = Slots != 0 ? Slots : table.shape.slots;
  const unsigned value_offset = table.shape.has_value_words ? width : 0;
  Word keys[group_slots];
  Word values[group_slots];
  std::size_t count = 0;
  for_each_bucket(slots, begin, end, [&](std::size_t bucket) {
    const auto* words = reinterpret_cast<const Word*>(slots.word_at(bucket, 0));
    for (unsigned slot = 0; slot < width; ++slot) {
      keys[count] = words[slot];
      values[count] = words[value_offset + slot];
      count += words[slot] != ~Word{0};
    }
    if (bucket == table.bucket_count && words[0] != ~Word{0}) keys[count - 1] = ~Word{0};
  });
  if (count == 0) return;
  const std::size_t first = atomic_add(out.count, count);
  write_words(out.keys.from(first), keys, count);
  if (table.value_bytes > 0) write_words(out.values.from(first), values, count);
}

void list_rows(const table_ref& table, const slot_reader& slots, std::size_t begin, std::size_t end,
               const item_listing& out) {
  std::uint64_t used[group_slots];
  std::size_t count = 0;
  for_each_bucket(slots, begin, end, [&](std::size_t bucket) {
    const std::uint32_t bits = slots.occupied(bucket);
    for (unsigned slot = 0; slot < table.shape.slots; ++slot) {
      used[count] = bucket * table.shape.slots + slot;
      count += bits >> slot & 1;
    }
  });
  const std::size_t first = atomic_add(out.count, count);
  for (std::size_t i = 0; i < count; ++i) {
    out.keys[first + i].assign(table.row_key(used[i]));
    if (table.value_bytes > 0) out.values[first + i].assign(table.row_value(used[i]));
  }
}

template <class Word>
auto lister_for(unsigned slots) {
  return slots == 4 ? list_words<Word, 4> : slots == 8 ? list_words<Word, 8> : list_words<Word, 0>;
}

}  // namespace

void list_items(const table_ref& table, const item_listing& out) {
  if (table.state->size > out.room) {
    out.too_short(static_cast<std::int64_t>(table.state->size),
                  static_cast<std::int64_t>(out.room));
    return;
  }
  const slot_reader slots{table};
  const bucket_shape shape = table.shape;
  const auto list = shape.has_rows          ? list_rows
                    : shape.word_bytes == 4 ? lister_for<std::uint32_t>(shape.slots)
                                            : lister_for<std::uint64_t>(shape.slots);
  parallel_ranges(slots.buckets(), 32 * group_buckets, [&](std::size_t begin, std::size_t end) {
    for (std::size_t first = begin; first < end; first += group_buckets) {
      list(table, slots, first, std::min(first + group_buckets, end), out);
    }
  });
}

}  // namespace bykey::detail::cpu

// Lookups, erasing and copying on the CPU: threads take ranges of keys or of slots.
#include <bykey/core/table_storage.hpp>
#include <bykey/cpu/parallel.hpp>
#include <bykey/cpu/table_engine.hpp>

namespace bykey::detail::cpu {
namespace {

/// A task of this many keys takes 5 microseconds or more, several times the cost of handing it
/// over.
constexpr std::size_t task_items = 5 * block_items;

}  // namespace

void engine::lookup(call&, const table_ref& table, const lookup_batch& batch) const {
  parallel_ranges(batch.count, task_items, [&](std::size_t begin, std::size_t end) {
    std::size_t hits = 0;
    for (std::size_t first = begin; first < end; first += block_items) {
      hits += loops_.fast.lookup(table, batch.slice(first, block_items));
    }
    if (batch.hits != nullptr) atomic_add(batch.hits, hits);
  });
}

void engine::erase(call&, const table_ref& table, const lookup_batch& batch) const {
  // Threads need atomics, and on a small table they take its lines from each other.
  const std::size_t fewest_threads = table.bucket_bytes() > 16 * near_table_bytes ? 2 : 4;
  const bool alone = batch.count < 16 * task_items || cpu_threads() < fewest_threads;
  const std::size_t size = table.state->size;
  const auto erase_keys = alone ? loops_.fast.erase : loops_.fast.erase_beside_others;
  parallel_ranges(
      batch.count, alone ? batch.count : task_items, [&](std::size_t begin, std::size_t end) {
        std::size_t erased = 0;
        for (std::size_t first = begin; first < end && erased < size; first += block_items) {
          erased += erase_keys(table, batch.keys.from(first), std::min(block_items, end - first));
        }
        atomic_add(batch.hits, erased);
      });
  table.note_erased(*batch.hits);
}

void engine::copy_items(const stream& s, const table_ref& from, const table_ref& to) const {
  const bool keeps_order = to.seed == from.seed;
  clear_table(s, to, keeps_order ? to.bucket_count : 0);
  if (keeps_order) {
    // A task reads up to one old segment that is not its own. It clears its own into its cache.
    const std::size_t each = to.segment_mask + 1;
    const std::size_t bytes_each = each * to.shape.bytes();
    parallel_ranges(
        to.segment_count(), rehash_buckets / each, [&](std::uint32_t begin, std::uint32_t end) {
          std::memset(to.buckets + begin * bytes_each, 0xff, (end - begin) * bytes_each);
          std::memset(to.marks + begin * each, 0, (end - begin) * each);
          atomic_add(&to.state->size, loops_.fast.rehash(from, to, begin, end));
        });
  }
  // One more slot is the side bucket's.
  parallel_ranges(from.slot_count() + 1, 16 * task_items,
                  [&](std::size_t begin, std::size_t end) { loops_.adopt(from, to, begin, end); });
  to.state->size = to.state->reserved = from.state->size;
}

}  // namespace bykey::detail::cpu

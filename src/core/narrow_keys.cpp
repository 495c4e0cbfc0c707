#include "core/narrow_keys.hpp"

#include <mutex>

#include "core/move_job.hpp"
#include "core/ordered_kernels.hpp"
#include "core/scratch.hpp"

namespace bykey::detail {
namespace {

template <class Word>
void mark_present(const masked_keys& batch, flag* present) {
  // Each task marks a copy, as threads would take the cache lines of one from each other.
  static constexpr std::size_t values = std::size_t{1} << 8 * sizeof(Word);
  const std::size_t grain = std::max<std::size_t>(4 * values, 1 << 17);
  std::mutex mutex;
  cpu::parallel_ranges(batch.count, std::max(grain, batch.count / (2 * cpu_threads())),
                       [keys = batch.keys.data, mask = batch.mask, present, &mutex](
                           std::size_t begin, std::size_t end) {
                         flag mine[values] = {};
#pragma GCC unroll 4
                         for (std::size_t i = begin; i < end; ++i) {
                           if (mask == nullptr || mask[i] != 0)
                             mine[load_as<Word>(keys + i * sizeof(Word))] = 1;
                         }
                         const std::scoped_lock lock{mutex};
                         for (std::size_t key = 0; key < values; ++key) present[key] |= mine[key];
                       });
}

}  // namespace

void mark_narrow_keys(const stream& s, const masked_keys& batch, flag* present) {
  const std::uint32_t bytes = batch.keys.bytes;
  fill_bytes(s, present, 0, std::size_t{1} << 8 * bytes);
  if (s.device().is_cpu()) {
    bytes == 1 ? mark_present<std::uint8_t>(batch, present)
               : mark_present<std::uint16_t>(batch, present);
  } else if constexpr (has_cuda) {
    gpu::mark_present(s, batch, present);
  }
}

buffer shorten_narrow_keys(const stream& s, masked_keys& batch) {
  const std::uint32_t bytes = batch.keys.bytes;
  if (!batch.keys.holds<std::uint8_t>() && !batch.keys.holds<std::uint16_t>()) return {};
  const std::size_t values = std::size_t{1} << 8 * bytes;
  // The GPU needs three more launches for it.
  if (batch.count < (s.device().is_cpu() ? 4 * values : 1 << 18)) return {};
  slice_scratch scratch =
      scratch_for_slices(s, 1, 1, [&](std::size_t) { return values * (bytes + 1); });
  if (scratch.items == 0) return {};

  flag* const present = scratch.memory.data<flag>();
  std::byte* const all = scratch.memory.data() + values;
  run_series(s, {values, {.step = 1}, 0, bytes, all});
  mark_narrow_keys(s, batch, present);
  batch = {{all, bytes, bytes}, values, present};
  return std::move(scratch.memory);
}

}  // namespace bykey::detail

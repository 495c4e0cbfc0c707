#include "core/distinct_count.hpp"

#include <mutex>
#include <vector>

#include <bykey/cpu/parallel.hpp>

namespace bykey::detail::cpu {

void add_to_sketch(const sketch_batch& shared_batch, std::uint32_t* registers) {
  const std::size_t size = std::size_t{1} << shared_batch.precision;
  std::mutex mutex;
  // A task is long enough that merging its own sketch costs little.
  parallel_ranges(
      shared_batch.count, 32 * std::max<std::size_t>(size, 4096),
      [&](std::size_t begin, std::size_t end) {
        const sketch_batch batch = shared_batch;
        std::vector<std::uint32_t> mine(size);
        const auto add_all = [&, out = mine.data()](const auto& update_of) {
          for (std::size_t row = begin; row < end; ++row) {
            const auto [index, rank] = update_of(row);
            out[index] = std::max(out[index], batch.wants(row) ? rank : 0);
          }
        };
        const auto add_words = [&]<class Word>(Word) {
          add_all([&](std::size_t row) {
            return update_for(
                hash_cell({batch.keys[row].data, sizeof(Word), sizeof(Word)}, {}, batch.seed),
                batch.precision);
          });
        };
        if (!is_floating(batch.element) && batch.keys.holds<std::uint64_t>()) {
          add_words(std::uint64_t{});
        } else if (!is_floating(batch.element) && batch.keys.holds<std::uint32_t>()) {
          add_words(std::uint32_t{});
        } else {
          add_all([&](std::size_t row) { return batch.update(row); });
        }
        const std::scoped_lock lock{mutex};
        for (std::size_t i = 0; i < size; ++i) registers[i] = std::max(registers[i], mine[i]);
      });
}

}  // namespace bykey::detail::cpu

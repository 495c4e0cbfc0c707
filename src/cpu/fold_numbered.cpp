// Folding rows whose groups are known, on the CPU. While the groups are few, each thread has totals
// of its own. Otherwise each takes some of the groups, and tiles of rows are sorted by their owner.
#include <bykey/core/hash.hpp>
#include <bykey/cpu/partition.hpp>

#include "core/scratch.hpp"
#include "core/value_words.hpp"
#include "cpu/load_then_store.hpp"

namespace bykey::detail::cpu {
namespace {

using as = word_recipe::as;

/// The fewest words that are worth a thread.
constexpr std::size_t task_words = 1 << 17;
constexpr std::size_t tile_rows = 63 << 10;

/// `count` rows from `first` on, or those of them that are `picked`.
struct row_list {
  std::size_t first;
  std::size_t count;
  const std::uint16_t* picked = nullptr;
};

/// A copy whose constants take the branches out of a loop. `Element` is opaque for any type.
template <as What, element_type Element>
[[gnu::always_inline]] inline word_recipe with_constants(const word_recipe& from) {
  numbers values;
  values.cells.data = from.values.cells.data;
  values.cells.bytes = Element == element_type::opaque ? from.values.cells.bytes : size_of(Element);
  values.element = Element == element_type::opaque ? from.values.element : Element;
  return {What, values, from.greatest, from.of_squares, from.known, from.format};
}

template <as What, element_type Element>
void fold_list(const numbered_fold& job, row_list rows, std::uint64_t* totals) {
  const std::size_t width = job.recipe.values.width;
  const std::size_t first_row = job.first_row;
  const index_array groups = job.groups;
  if constexpr (What != as::digits && Element != element_type::opaque) {
    if (width == 1 && rows.picked == nullptr && groups.element == element_type::int32) {
      const std::int32_t* narrow = static_cast<const std::int32_t*>(groups.data) + rows.first;
      return load_then_store(
          rows.count,
          [&](std::size_t i) __attribute__((always_inline)) {
            const word_recipe recipe = with_constants<What, Element>(job.recipe);
            const std::size_t row = first_row + rows.first + i;
            const std::size_t group = narrow[i];
            return std::pair{totals + group, recipe.word(recipe.values.bits(row), row, group)};
          },
          [](std::size_t, auto next) __attribute__((always_inline)) {
            *next.first = combine(word_recipe::op_of(What), *next.first, next.second);
          });
    }
  }
  for (std::size_t i = 0; i < rows.count; ++i) {
    const std::size_t at = rows.first + (rows.picked != nullptr ? rows.picked[i] : i);
    const std::size_t row = first_row + at;
    const std::size_t group = groups[at];
    for (std::size_t element = 0; element < width; ++element) {
      const word_recipe recipe = with_constants<What, Element>(job.recipe);
      const std::uint64_t bits = recipe.values.bits(row * width + element);
      const std::size_t cell = group * width + element;
      if constexpr (What == as::digits) {
        recipe.format.split(recipe.real(bits, cell), cell,
                            [=](unsigned place, std::uint64_t digit) {
                              totals[cell * fixed_point::digits + place] += digit;
                            });
      } else {
        totals[cell] = combine(recipe.op(), totals[cell], recipe.word(bits, row, cell));
      }
    }
  }
}

using list_folder = void (*)(const numbered_fold&, row_list, std::uint64_t*);

template <as What>
list_folder folder_for(element_type element) {
  using enum element_type;
  switch (element) {
    case int32: return fold_list<What, int32>;
    case int64: return fold_list<What, int64>;
    case uint64: return fold_list<What, uint64>;
    case float32: return fold_list<What, float32>;
    case float64: return fold_list<What, float64>;
    default: return fold_list<What, opaque>;
  }
}

list_folder folder_for(const word_recipe& recipe) {
  const element_type element = recipe.values.element;
  switch (recipe.what) {
    case as::word: return folder_for<as::word>(element);
    case as::real: return folder_for<as::real>(element);
    case as::rank: return folder_for<as::rank>(element);
    case as::row_if_extreme: return folder_for<as::row_if_extreme>(element);
    case as::digits: return folder_for<as::digits>(element);
    case as::rank_and_row: return fold_list<as::rank_and_row, element_type::opaque>;
    default: return fold_list<as::magnitude, element_type::opaque>;
  }
}

void fold_privately(const stream& s, const numbered_fold& job, std::size_t tasks) {
  const fold_op op = job.recipe.op();
  const std::size_t words = job.group_count * job.words_each();
  // A cache line lies between the totals of two threads.
  const std::size_t stride = words + 8;
  auto others = new_output<std::uint64_t>(s, (tasks - 1) * stride + 8);
  const auto totals_of = [&](std::size_t task) { return others.data() + task * stride - words; };
  const std::size_t each = divide_up(job.count, tasks);
  parallel_tasks(tasks, [&](std::size_t task) {
    if (task > 0) std::fill_n(totals_of(task), words, identity_of(op));
    const std::size_t first = std::min(task * each, job.count);
    folder_for(job.recipe)(job, {first, std::min(each, job.count - first)},
                           task > 0 ? totals_of(task) : job.totals);
  });
  parallel_ranges(words, divide_up(task_words, tasks), [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = 1; task < tasks; ++task) {
      const std::uint64_t* part = totals_of(task);
      for (std::size_t i = begin; i < end; ++i) job.totals[i] = combine(op, job.totals[i], part[i]);
    }
  });
}

void fold_by_owner(const stream& s, const numbered_fold& job, std::size_t tasks) {
  tile_runs runs{tile_rows, divide_up(job.count, tile_rows), std::min(tasks, most_partitions)};
  auto starts = new_output<std::uint16_t>(s, runs.start_count());
  auto picked = new_output<std::uint16_t>(s, job.count);
  runs.starts = starts.data();
  const auto owners = static_cast<std::uint32_t>(runs.partitions);
  parallel_tasks(runs.tiles, [&](std::size_t tile) {
    const std::size_t first = tile * tile_rows;
    const std::size_t count = std::min(tile_rows, job.count - first);
    std::uint16_t* sorted = picked.data() + first;
    tile_sorter<tile_rows> sorter{owners};
    // Neighbours stay together, so that few cache lines have two owners.
    sorter.count(count, sorted, [&](std::size_t i) {
      return scale(hash_word(static_cast<std::uint32_t>(job.groups[first + i] / 256), 0), owners);
    });
    sorter.finish(runs.starts_of(tile));
    sorter.place(count, [&](std::size_t i, std::size_t place) {
      sorted[place] = static_cast<std::uint16_t>(i);
    });
  });
  parallel_tasks(owners, [&](std::size_t owner) {
    for (std::size_t tile = 0; tile < runs.tiles; ++tile) {
      const tile_runs::run run = runs.run_of(tile, owner);
      folder_for(job.recipe)(job, {tile * tile_rows, run.count, picked.data() + run.first},
                             job.totals);
    }
  });
}

}  // namespace

void fold_numbered(const stream& s, const numbered_fold& job) {
  job.clear(s);
  const std::size_t tasks =
      std::clamp<std::size_t>(job.count * job.words_each() / task_words, 1, cpu_threads());
  if (tasks == 1) return folder_for(job.recipe)(job, {0, job.count}, job.totals);
  2 * tasks* job.group_count <= job.count ? fold_privately(s, job, tasks)
                                          : fold_by_owner(s, job, tasks);
}

}  // namespace bykey::detail::cpu

// Planning the join in no set order.
#include "core/join_partitions.hpp"

#include <bit>
#include <cmath>

#include <bykey/runtime/pending.hpp>

#include "core/scratch.hpp"
#include "cuda/join_partitions.cuh"
#include "matched_rows.hpp"

namespace bykey::detail::gpu {
namespace {

/// With fewer right rows, a table stays in the L2 cache.
constexpr std::size_t fewest_right_rows = 1 << 22;
/// Row numbers and places have 32 bits.
constexpr std::size_t most_rows = std::size_t{1} << 31;

template <class Word>
class partitioned_join {
  using item = keyed_row<Word>;
  using chains = chained_rows<Word>;
  /// Leaves ten standard deviations for distinct keys, and five for keys with four copies.
  static constexpr std::size_t mean_right_rows = chains::capacity * 5 / 6;

 public:
  static std::optional<join_result> run(const stream& s, const column& left, const column& right,
                                        join_kind kind) {
    if (right.size > mean_right_rows * tile_threads * tile_threads) return {};
    const partitioned_join plan{s, left, right};
    std::size_t room = left.size;
    while (true) {
      join_result rows = new_join_result(s, room, kind);
      const partition_totals found = plan.write(rows, kind);
      if (found.overflowed != 0) return {};
      if (found.size <= room) {
        return join_result{trimmed(s, std::move(rows.left), found.size),
                           trimmed(s, std::move(rows.right), lists_matches(kind) ? found.size : 0)};
      }
      room = found.size;
    }
  }

 private:
  partitioned_join(const stream& s, const column& left, const column& right)
      : stream_{s},
        count_{static_cast<std::uint32_t>(divide_up(right.size, mean_right_rows))},
        shift_{count_ <= tile_threads ? 0U : (std::bit_width(count_ - 1) + 1U) / 2},
        groups_{((count_ - 1) >> shift_) + 1},
        totals_{s},
        sizes_{s, 2 * (std::size_t{groups_} + count_)} {
    fill_bytes(s, totals_.data(), 0, sizeof(partition_totals));
    // Left rows mostly share the right side's keys, and come in as many copies as that takes.
    const double copies = 2 + static_cast<double>(left.size) / static_cast<double>(right.size);
    left_ = split(left, copies, capacity_for(left.size, 0, copies), 0);
    right_ = split(right, 4, chains::capacity, 1);
  }

  std::uint32_t capacity_for(std::size_t rows, std::uint32_t shift, double copies) const {
    const double mean = std::ldexp(static_cast<double>(rows) / count_, static_cast<int>(shift));
    const double most = std::min<double>(mean + 7 * std::sqrt(mean * copies), rows);
    return static_cast<std::uint32_t>(most + 32) / 32 * 32;
  }

  partitions split(const column& keys, double copies, std::uint32_t capacity, unsigned side) {
    std::uint32_t* sizes = sizes_.data() + side * (groups_ + count_);
    entries_[side] = buffer{stream_, sizeof(item) * count_ * capacity};
    const partitions fine{entries_[side].data(), nullptr, sizes + groups_, capacity, 0};
    const std::uint32_t group_capacity = shift_ > 0 ? capacity_for(keys.size, shift_, copies) : 0;
    const buffer groups{stream_, sizeof(item) * groups_ * group_capacity};
    const side_job job{
        keys.data, static_cast<std::uint32_t>(keys.size),
        seed_,     count_,
        shift_,    shift_ > 0 ? partitions{groups.data(), nullptr, sizes, group_capacity, 0} : fine,
        fine,      totals_.data()};
    const auto pass = [&](auto kernel, std::size_t parts, std::size_t rows_each) {
      const auto tiles =
          static_cast<std::uint32_t>(divide_up(rows_each, tile_entries<item, false>));
      launch(stream_, {parts * tiles, tile_threads, tile_bytes<item, false>, false, true}, kernel,
             job, tiles);
    };
    pass(split_side_kernel<Word, true>, 1, keys.size);
    pass(split_side_kernel<Word, false>, groups_, group_capacity);
    return fine;
  }

  partition_totals write(join_result& rows, join_kind kind) const {
    fill_bytes(stream_, &totals_.data()->size, 0, sizeof(partition_totals::size));
    launch(stream_, {count_, tile_threads, sizeof(chains)}, join_partitions_kernel<Word>,
           pairs_job{left_, right_, seed_, counter_for(kind), rows.right.data(), rows.left.data(),
                     rows.left.size(), lists_matches(kind), totals_.data()});
    return totals_.get();
  }

  const stream& stream_;
  std::uint64_t seed_ = draw_seed();
  std::uint32_t count_, shift_, groups_;
  mutable pending<partition_totals> totals_;
  vector<std::uint32_t> sizes_;
  buffer entries_[2];
  partitions left_{}, right_{};
};

}  // namespace

bool partitions_pay(row_type packed, std::size_t left_rows, std::size_t right_rows, join_kind kind,
                    plan wanted) {
  return packed.element != element_type::opaque && kind != join_kind::full && left_rows > 0 &&
         right_rows > 0 && left_rows <= most_rows &&
         (wanted == plan::automatic ? right_rows >= fewest_right_rows
                                    : wanted == plan::partitioned);
}

std::optional<join_result> join_by_partitions(const stream& s, const column& left,
                                              const column& right, join_kind kind) {
  if (left.type.bytes() == 4) return partitioned_join<std::uint32_t>::run(s, left, right, kind);
  return partitioned_join<std::uint64_t>::run(s, left, right, kind);
}

}  // namespace bykey::detail::gpu

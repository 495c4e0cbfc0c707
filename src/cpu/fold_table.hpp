// One thread's groups. An index numbers the keys of a block of rows, and then each lane has a loop
// of its own. The keys and each lane's words lie in arrays by that number.
#pragma once

#include <algorithm>

#include <bykey/core/row_source.hpp>

#include "core/fold_job.hpp"
#include "cpu/fold_index.hpp"

namespace bykey::detail::cpu {

template <class Key>
class fold_table {
 public:
  /// For at most `most_rows` of `rows`. Writes the number of each row's group to `numbers`, unless
  /// that is null.
  fold_table(const stream& s, const fold_rows& rows, std::size_t most_rows,
             key_window<Key> window = {}, mutable_index_array numbers = {})
      : stream_{s},
        rows_{rows},
        most_rows_{most_rows},
        numbers_of_rows_{numbers},
        index_{s, most_rows, window},
        groups_{s, rows, std::min<std::size_t>(most_rows, 1024) + ready_step} {}

  std::size_t size() const { return index_.size(); }

  void add(std::size_t begin, std::size_t end) {
    for (; begin < end; begin += block) add_block(begin, end - begin);
  }

  /// Hands the groups over, and starts again with an index of the same size.
  fold_result take() {
    fold_result taken{stream_, rows_, size()};
    copy_groups(groups_, size(), taken, 0);
    index_.clear();
    ready_ = 0;
    return taken;
  }

  fold_result release() && {
    groups_.resize(stream_, size());
    return std::move(groups_);
  }

  static void copy_groups(const fold_result& from, std::size_t count, fold_result& to,
                          std::size_t first) {
    std::copy_n(from.keys.data<Key>(), count, to.keys.data<Key>() + first);
    for (std::size_t i = 0; i < from.lanes.size(); ++i) {
      std::copy_n(from.lanes[i].data<std::uint64_t>(), count,
                  to.lanes[i].data<std::uint64_t>() + first);
    }
  }

 private:
  static constexpr std::size_t block = fold_index<Key>::block;
  static constexpr std::size_t ready_step = 4 * block;

  /// The first block of `left` rows.
  void add_block(std::size_t first, std::size_t left) {
    const std::size_t count = std::min(left, block);
    const Key* keys = static_cast<const Key*>(rows_.keys) + first;
    if (size() + block >= ready_) make_room();
    if (count == block && keys[0] == keys[block - 1] && is_one_run(keys)) return add_run(first);
    std::uint32_t numbers[block];
    const std::uint64_t may_be_first = index_.add(keys, left, groups_.keys.data<Key>(), numbers);
    note_numbers(first, count, numbers);

    for (std::uint32_t index = 0; index < rows_.lane_count; ++index) {
      const lane& current = rows_.lanes[index];
      auto* words = groups_.lanes[index].data<std::uint64_t>();
      current.visit([&](const auto read) {
        if (current.first_wins) {
          return for_each_bit(may_be_first, [&](std::size_t i) {
            words[numbers[i]] = std::min(words[numbers[i]], read(first + i));
          });
        }
        visit_op(current.op, [&](auto op) {
          load_then_store(
              count, [&](std::size_t i) { return words + numbers[i]; },
              [&](std::size_t i, std::uint64_t* word) {
                *word = combine(op, *word, read(first + i));
              });
        });
      });
    }
  }

  static bool is_one_run(const Key* keys) {
    Key differences = 0;
    for (std::size_t i = 0; i < block; ++i) differences |= keys[i] ^ keys[0];
    return differences == 0;
  }

  /// A block of equal keys is folded in a register, where no store waits for the one before.
  void add_run(std::size_t first) {
    std::uint32_t numbers[block];
    index_.add(static_cast<const Key*>(rows_.keys) + first, 1, groups_.keys.data<Key>(), numbers);
    std::fill_n(numbers, block, numbers[0]);
    note_numbers(first, block, numbers);
    for (std::uint32_t index = 0; index < rows_.lane_count; ++index) {
      const lane& current = rows_.lanes[index];
      std::uint64_t& total = groups_.lanes[index].data<std::uint64_t>()[numbers[0]];
      current.visit([&](const auto read) {
        visit_op(current.op, [&](auto op) {
          std::uint64_t word = read(first);
          for (std::size_t i = 1; i < block && !current.first_wins; ++i) {
            word = combine(op, word, read(first + i));
          }
          total = combine(op, total, word);
        });
      });
    }
  }

  void note_numbers(std::size_t first, std::size_t count, const std::uint32_t* numbers) const {
    if (numbers_of_rows_.data == nullptr) return;
    const auto copy_to = [&]<class Index>(Index) {
      Index* to = static_cast<Index*>(numbers_of_rows_.data) + first;
      count == block ? std::copy_n(numbers, block, to) : std::copy_n(numbers, count, to);
    };
    size_of(numbers_of_rows_.element) == 4 ? copy_to(std::uint32_t{}) : copy_to(std::uint64_t{});
  }

  /// For a few blocks of new keys.
  void make_room() {
    if (size() + ready_step > groups_.size()) {
      const std::size_t factor = size() >= 1 << 16 ? 2 : index_.seldom_repeat() ? 16 : 8;
      groups_.resize(stream_, std::min(factor * size(), most_rows_) + ready_step);
    }
    for (std::uint32_t index = 0; index < rows_.lane_count; ++index) {
      std::fill_n(groups_.lanes[index].data<std::uint64_t>() + size(), ready_step,
                  identity_of(rows_.lanes[index].op));
    }
    ready_ = size() + ready_step;
  }

  const stream& stream_;
  const fold_rows rows_;
  const std::size_t most_rows_;
  const mutable_index_array numbers_of_rows_;
  fold_index<Key> index_;
  fold_result groups_;
  /// The words of groups up to here hold their operator's identity.
  std::size_t ready_ = 0;
};

}  // namespace bykey::detail::cpu

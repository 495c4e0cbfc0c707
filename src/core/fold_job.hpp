// The one primitive behind unique and group-by: fold rows by a key of one word.
//
// Each group has a 64-bit word for each *lane*. A lane reads a word from every row and folds it in
// with one of three operators, none of which cares about order. Every aggregate comes down to
// those: a maximum is the least of the complements, and a group's first row is its least row
// number. So the loops and kernels are compiled for two key widths, and for no value type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <bykey/core/key_order.hpp>
#include <bykey/key_columns.hpp>
#include <bykey/runtime/dispatcher.hpp>

namespace bykey::detail {

enum class fold_op : std::uint8_t { add, add_real, least };

BYKEY_INLINE double real_of(std::uint64_t word) { return bit_cast<double>(word); }
BYKEY_INLINE std::uint64_t word_of(double real) { return bit_cast<std::uint64_t>(real); }

/// As a cast does it, but a CPU's cast from `uint64_t` branches on the highest bit.
template <class T>
BYKEY_INLINE double to_real(T value) {
  if constexpr (std::is_same_v<T, std::uint64_t> && !in_gpu_code) {
    return static_cast<std::uint32_t>(value >> 32) * 0x1p32 + static_cast<std::uint32_t>(value);
  } else {
    return static_cast<double>(value);
  }
}

BYKEY_INLINE std::uint64_t identity_of(fold_op op) {
  return op == fold_op::least ? ~std::uint64_t{0} : 0;
}

BYKEY_INLINE std::uint64_t combine(fold_op op, std::uint64_t a, std::uint64_t b) {
  if (op == fold_op::add) return a + b;
  if (op == fold_op::least) return b < a ? b : a;
  return word_of(real_of(a) + real_of(b));
}

/// Calls `function` with the operator as a `std::integral_constant`.
template <class Function>
BYKEY_INLINE void visit_op(fold_op op, const Function& function) {
  using enum fold_op;
  if (op == add) return function(std::integral_constant<fold_op, add>{});
  if (op == least) return function(std::integral_constant<fold_op, least>{});
  function(std::integral_constant<fold_op, add_real>{});
}

/// A word that compares as `real` does, or the other way round if `flip` is all ones. NaN gives 0
/// in both cases, so it wins every `least`.
BYKEY_INLINE std::uint64_t rank_of(double real, std::uint64_t flip) {
  constexpr std::uint64_t sign = sign_bit<std::uint64_t>;
  const std::uint64_t bits = word_of(real);
  return real != real ? 0 : bits ^ ((0 - (bits >> 63)) | sign) ^ flip;
}

BYKEY_INLINE double real_of_rank(std::uint64_t rank, std::uint64_t flip) {
  constexpr std::uint64_t sign = sign_bit<std::uint64_t>;
  rank ^= flip;
  return real_of(rank < sign ? ~rank : rank ^ sign);
}

enum class lane_source : std::uint8_t { one, row, uint32, int32, float32, uint64, int64, float64 };

struct lane {
  fold_op op = fold_op::add;
  lane_source source = lane_source::one;
  /// An array of the source's type; null for `one` and `row`.
  const void* data = nullptr;
  /// The bits to turn over, so that `least` finds a maximum or compares signed integers.
  std::uint64_t flip = 0;
  /// A `least` of words that rise with the row: who takes rows in order need read only the first.
  bool first_wins = false;
  /// The bits of an integer to clear, before `flip`.
  std::uint64_t ignored = 0;

  friend bool operator==(const lane&, const lane&) = default;

  /// What a row takes in `data`.
  BYKEY_INLINE std::uint32_t bytes() const {
    return source <= lane_source::row ? 0 : source < lane_source::uint64 ? 4 : 8;
  }
  /// The type of the words in a result. Only for a sum of integers does it tell what they mean.
  row_type word_type() const {
    const bool is_unsigned = source == lane_source::uint32 || source == lane_source::uint64;
    return {op == fold_op::add && is_unsigned ? element_type::uint64 : element_type::int64};
  }

  /// Calls `function(read)`, where `read(row)` gives the row's word. A loop in `function` thus has
  /// no branch on the type.
  template <class Function>
  BYKEY_INLINE void visit(const Function& function) const {
    switch (source) {
      case lane_source::one: return function([](std::size_t) { return std::uint64_t{1}; });
      case lane_source::row:
        return function([flip = flip](std::size_t row) { return std::uint64_t{row ^ flip}; });
      case lane_source::uint32: return visit_array<std::uint32_t>(function);
      case lane_source::int32: return visit_array<std::int32_t>(function);
      case lane_source::float32: return visit_array<float>(function);
      case lane_source::int64:
        if (op == fold_op::add_real) return visit_reals<std::int64_t>(function);
        [[fallthrough]];
      case lane_source::uint64: return visit_array<std::uint64_t>(function);
      case lane_source::float64: return visit_array<double>(function);
    }
  }

 private:
  template <class T, class Function>
  BYKEY_INLINE void visit_array(const Function& function) const {
    const T* values = static_cast<const T*>(data);
    if (op == fold_op::add_real) return visit_reals<T>(function);
    if constexpr (std::is_integral_v<T>) {
      function([values, flip = flip, ignored = ignored](std::size_t row) {
        return (static_cast<std::uint64_t>(values[row]) & ~ignored) ^ flip;
      });
    } else {
      function([values, flip = flip](std::size_t row) { return rank_of(values[row], flip); });
    }
  }
  template <class T, class Function>
  BYKEY_INLINE void visit_reals(const Function& function) const {
    function([values = static_cast<const T*>(data)](std::size_t row) {
      return word_of(to_real(values[row]));
    });
  }
};

inline constexpr lane count_lane{};
inline constexpr lane first_row_lane{fold_op::least, lane_source::row, nullptr, 0, true};
inline constexpr lane last_row_lane{fold_op::least, lane_source::row, nullptr, ~std::uint64_t{0}};

/// More would leave room for too few groups in shared memory.
inline constexpr std::size_t most_lanes = 6;

/// The rows of a fold.
struct fold_rows {
  const void* keys = nullptr;
  /// Of 4 or 8 bytes. Keys are equal if their bits are.
  row_type key_type;
  std::size_t count = 0;
  std::uint32_t lane_count = 0;
  lane lanes[most_lanes] = {};

  fold_rows(const column& key_words, std::span<const lane> all_lanes);
  std::uint32_t key_bytes() const { return static_cast<std::uint32_t>(key_type.bytes()); }
};

/// What a plan grants if that costs it little. The result tells what it has.
struct fold_wishes {
  /// `order::sorted` is by `fold_rows::key_type`, which must be a number.
  order listed = order::any;
  /// The best element type for `fold_result::groups_of_rows`; opaque for none.
  element_type numbering = element_type::opaque;
  /// The last lane only tells the first-seen order. A result that is in that order may lack it.
  bool last_lane_orders = false;

  bool numbers_rows() const { return numbering != element_type::opaque; }
};

/// A result may keep room for this many groups that it does not have.
inline constexpr std::size_t snug_groups = 4096;

/// The group of each row, as it is known where a partition pass moved the row.
struct moved_numbers {
  /// By row.
  vector<std::uint32_t> places;
  /// By place: the partition, and in the lower 16 bits the number of a group within it.
  vector<std::uint32_t> numbers;
  /// The first group of each partition.
  vector<std::uint32_t> firsts;
};

/// The groups of a fold.
struct fold_result {
  fold_result() = default;
  /// Room for `size` groups of `rows`.
  fold_result(const stream& s, const fold_rows& rows, std::size_t size);
  void resize(const stream& s, std::size_t size);
  std::size_t size() const { return keys.size(); }
  /// Groups of `rows` that may repeat, as rows to be folded again.
  fold_rows as_rows(fold_rows rows) const;

  any_vector keys;
  std::vector<any_vector> lanes;
  /// The most groups that it has had room for.
  std::size_t room = 0;
  order listed = order::any;
  /// Set if it is known that no group is frequent and that equal keys do not lie together.
  bool scattered = false;
  /// Empty, or the group of each row.
  any_vector groups_of_rows;
  /// May take the place of `groups_of_rows`.
  std::optional<moved_numbers> moved;
};

/// The arrays that a partition pass moves: the keys, and then what the lanes read, each once.
class fold_arrays {
 public:
  static constexpr std::size_t most = most_lanes + 1;

  struct array {
    /// Null for the row numbers, which take 32 bits.
    const void* from;
    void* to;
    std::uint32_t bytes;
  };

  /// Takes memory for the moved rows, of which there are fewer than 2^32.
  fold_arrays(const stream& s, const fold_rows& rows);

  std::span<const array> arrays() const { return arrays_; }
  /// The same job on the moved rows.
  const fold_rows& moved() const { return moved_; }

 private:
  std::vector<array> arrays_;
  std::vector<buffer> memory_;
  fold_rows moved_;
};

/// Waits for the stream.
fold_result fold(const stream& s, const fold_rows& rows, const group_tuning& tuning,
                 const fold_wishes& wishes = {});

namespace cpu {
fold_result fold(call& what, const fold_rows& rows, const group_tuning& tuning,
                 const fold_wishes& wishes);
}
namespace gpu {
fold_result fold(call& what, const fold_rows& rows, const group_tuning& tuning,
                 const fold_wishes& wishes);

/// The most rows that the GPU's shared memory holds at once.
std::size_t most_resident_rows(device where);
/// Folds that many in one launch.
fold_result fold_resident(const stream& s, const fold_rows& rows, const fold_wishes& wishes);
/// Queues writing the group of each row, or what `renumbered` has for it if that is not empty.
void move_back(const stream& s, moved_numbers moved, const column& renumbered,
               const mutable_column& output);
/// Sorts distinct integers to `sorted`, which may be the keys, and lists where they were unless
/// `rows` is null. Writes nothing and gives false if they are too many or too crowded. Waits.
bool sort_distinct(const stream& s, const column& keys, void* sorted, std::int32_t* rows);
}  // namespace gpu

}  // namespace bykey::detail

// The scan's loops for rows of several numbers. They go through the rows once, and the compiler's
// vectors span a row's elements.
#pragma once

#include <array>

#include <bykey/cpu/scan.hpp>
#include <bykey/runtime/function_ref.hpp>

namespace bykey::detail::cpu {

template <class T, class Operator>
class row_loops final : public scan_loops {
  using sum = accumulator<T, Operator>;

 public:
  row_loops(const Operator& op, std::size_t width)
      : scan_loops{width * sizeof(sum)}, op_{op}, width_{width} {}

  void fold(const void* values, std::size_t count, void* total) const override {
    const row_loops self = *this;
    self.convert<T, sum>(values, total);
    for (std::size_t row = 1; row < count; ++row) {
      self.combine<sum, T, sum>(total, self.row_of(values, row), total);
    }
  }

  void join(const void* before, void* total) const override {
    combine<sum, sum, sum>(before, total, total);
  }

  void narrow(const void* total, void* value) const override { convert<sum, T>(total, value); }

  void fold_segments(const void* values, const std::size_t* bounds, std::size_t count,
                     const void* initial, void* total, void* results) const override {
    const row_loops self = *this;
    for (std::size_t i = 0; i < count; ++i) {
      self.convert<T, sum>(initial, total);
      for (std::size_t row = bounds[i]; row < bounds[i + 1]; ++row) {
        self.combine<sum, T, sum>(total, self.row_of(values, row), total);
      }
      self.convert<sum, T>(total, self.row_of(results, i));
    }
  }

  void scan(const void* values, const std::uint64_t* heads, std::size_t count, const void* initial,
            void* carry, void* results, const field&) const override {
    const row_loops self = *this;
    for (std::size_t row = 0; row < count; ++row) {
      const bool head = (heads[row / 64] >> (row % 64) & 1) != 0;
      const void* from = self.row_of(values, row);
      void* to = self.row_of(results, row);
      for (std::size_t i = 0; i < self.width_; ++i) {
        const sum before = get<sum>(carry, i);
        const sum with = head ? get<T>(from, i) : self.apply(before, get<T>(from, i));
        put<sum>(carry, i, with);
        if (initial == nullptr) {
          put<T>(to, i, with);
        } else {
          put<T>(to, i, head ? get<T>(initial, i) : self.apply(get<T>(initial, i), before));
        }
      }
    }
  }

 private:
  template <class Stored>
  static sum get(const void* row, std::size_t i) {
    return load_as<Stored>(static_cast<const Stored*>(row) + i);
  }
  template <class Stored>
  static void put(void* row, std::size_t i, const sum& value) {
    store_as(static_cast<Stored*>(row) + i, static_cast<Stored>(value));
  }

  sum apply(const sum& a, const sum& b) const { return static_cast<sum>(op_(a, b)); }
  const T* row_of(const void* rows, std::size_t row) const {
    return static_cast<const T*>(rows) + row * width_;
  }
  T* row_of(void* rows, std::size_t row) const { return static_cast<T*>(rows) + row * width_; }

  template <class From, class To>
  void convert(const void* from, void* to) const {
    for (std::size_t i = 0; i < width_; ++i) put<To>(to, i, get<From>(from, i));
  }
  template <class Left, class Right, class To>
  void combine(const void* left, const void* right, void* to) const {
    for (std::size_t i = 0; i < width_; ++i) {
      put<To>(to, i, apply(get<Left>(left, i), get<Right>(right, i)));
    }
  }

  Operator op_;
  std::size_t width_;
};

/// Short rows of the usual sums get loops of their own, which keep the carry in registers.
template <class T, class Operator>
void with_row_loops(const Operator& op, std::size_t width,
                    function_ref<void(const scan_loops&)> use) {
  if constexpr (std::is_same_v<Operator, plus> && (sizeof(T) == 4 || sizeof(T) == 8)) {
    if (width == 2) return use(scalar_loops<std::array<T, 2>, plus>{op});
    if (width == 3) return use(scalar_loops<std::array<T, 3>, plus>{op});
    if (width == 4) return use(scalar_loops<std::array<T, 4>, plus>{op});
  }
  use(row_loops<T, Operator>{op, width});
}

}  // namespace bykey::detail::cpu

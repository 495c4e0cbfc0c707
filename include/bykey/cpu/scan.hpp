// The inner loops of the CPU's scan: the only part that depends on the type and the operator.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/core/scan_job.hpp>

namespace bykey::detail::cpu {

/// A `total` or `carry` is one accumulator; all else are values. Heads are one bit a row.
class scan_loops {
 public:
  explicit scan_loops(std::size_t accumulator_bytes) : accumulator_bytes_{accumulator_bytes} {}
  virtual ~scan_loops() = default;

  std::size_t accumulator_bytes() const { return accumulator_bytes_; }
  /// Folds one value or more.
  virtual void fold(const void* values, std::size_t count, void* total) const = 0;
  /// Puts the accumulator `before` in front of `total`.
  virtual void join(const void* before, void* total) const = 0;
  /// Turns an accumulator into a value.
  virtual void narrow(const void* total, void* value) const = 0;
  /// Result i, of `count`, becomes the fold of `initial` and the values from `bounds[i]` up to
  /// `bounds[i + 1]`. `total` is scratch.
  virtual void fold_segments(const void* values, const std::size_t* bounds, std::size_t count,
                             const void* initial, void* total, void* results) const = 0;
  /// Scans on from `carry`, and may change it. Exclusive if `initial` is given. `results` may be
  /// `values`. `upcoming` is empty, or has `count` rows to prefetch meanwhile.
  virtual void scan(const void* values, const std::uint64_t* heads, std::size_t count,
                    const void* initial, void* carry, void* results,
                    const field& upcoming) const = 0;

 private:
  std::size_t accumulator_bytes_;
};

/// The loops for any type and operator, one value at a time.
template <class T, class Operator>
class scalar_loops : public scan_loops {
  using sum = accumulator<T, Operator>;

 public:
  explicit scalar_loops(const Operator& op) : scan_loops{sizeof(sum)}, op_{op} {}

  void fold(const void* values, std::size_t count, void* total) const override {
    sum running = get(values, 0);
    for (std::size_t i = 1; i < count; ++i) running = combine(running, get(values, i));
    store_as(total, running);
  }

  void join(const void* before, void* total) const override {
    store_as(total, combine(load_as<sum>(before), load_as<sum>(total)));
  }

  void narrow(const void* total, void* value) const override { put(value, 0, load_as<sum>(total)); }

  void fold_segments(const void* values, const std::size_t* bounds, std::size_t count,
                     const void* initial, void*, void* results) const override {
    const sum first = get(initial, 0);
    for (std::size_t i = 0; i < count; ++i) {
      sum running = first;
      for (std::size_t row = bounds[i]; row < bounds[i + 1]; ++row) {
        running = combine(running, get(values, row));
      }
      put(results, i, running);
    }
  }

  void scan(const void* values, const std::uint64_t* heads, std::size_t count, const void* initial,
            void* carry, void* results, const field&) const override {
    sum running = load_as<sum>(carry);
    const sum first = initial != nullptr ? get(initial, 0) : running;
    for (std::size_t i = 0; i < count; ++i) {
      const bool head = (heads[i / 64] >> (i % 64) & 1) != 0;
      const sum value = get(values, i);
      if (initial != nullptr) put(results, i, head ? first : combine(first, running));
      running = head ? value : combine(running, value);
      if (initial == nullptr) put(results, i, running);
    }
  }

 protected:
  const Operator& op() const { return op_; }

 private:
  sum combine(const sum& a, const sum& b) const { return static_cast<sum>(op_(a, b)); }
  static sum get(const void* values, std::size_t i) {
    return load_as<T>(static_cast<const T*>(values) + i);
  }
  static void put(void* values, std::size_t i, const sum& value) {
    store_as(static_cast<T*>(values) + i, static_cast<T>(value));
  }

  Operator op_;
};

}  // namespace bykey::detail::cpu

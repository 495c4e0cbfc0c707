// Operators and key equalities as run-time values. A built-in one is only a name for code in the
// library. A user's own is compiled in the user's file, and the library calls back into that.
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include <bykey/core/operators.hpp>
#include <bykey/cpu/scan.hpp>
#include <bykey/for_each_index.hpp>
#include <bykey/inputs.hpp>
#include <bykey/table_policy.hpp>

#ifdef __CUDACC__
#include <bykey/cuda/scan.cuh>
#endif

namespace bykey {

/// The operator of a call on columns. Make one from an `operation` or a built-in operator.
struct any_operator {
  any_operator(operation which = operation::plus) : code{which} {}
  template <detail::builtin_operator Operator>
  any_operator(Operator) : code{Operator::code} {}

  operation code;
  /// Set for a user's operator: the second only if nvcc compiled it.
  const detail::cpu::scan_loops* loops = nullptr;
  function_ref<void(const stream&, const detail::scan_job&)> on_gpu = {};
};

/// The key equality of a call on columns. By default keys are equal if their bytes are, with -0.0
/// equal to +0.0 and all NaNs equal.
struct any_equality {
  any_equality(default_equal = {}) {}

  /// Set for a user's equality: flags the first key, and each that differs from the one before.
  function_ref<void(const char* call, const stream&, const column& keys, flag* heads)> mark = {};
};

/// An operator that combines two `T`s. Calls need it to be associative, but not to commute.
template <class Operator, class T>
concept operator_for = std::invocable<const Operator&, const T&, const T&>;

namespace detail {

/// Whether the library has this operator's code for this type.
template <class Operator, class T>
concept precompiled =
    builtin_operator<Operator> && (row_type_of<T>.element != element_type::opaque);

template <class T, class Operator, class Compiler>
class compiled_operator final : cpu::scalar_loops<T, Operator> {
  static_assert(std::is_trivially_copy_constructible_v<T> && std::default_initializable<T>,
                "an operator of your own takes values that can be copied as bytes and have a "
                "default constructor");

 public:
  using cpu::scalar_loops<T, Operator>::scalar_loops;

  operator any_operator() const {
    any_operator erased;
    erased.loops = this;
#ifdef __CUDACC__
    erased.on_gpu = *this;
#endif
    return erased;
  }

#ifdef __CUDACC__
  void operator()(const stream& s, const scan_job& job) const { gpu::scan<T>(s, job, this->op()); }
#endif
};

/// Gives something that converts to `any_operator`, and must outlive it.
template <class T, class Compiler, class Operator>
auto erase_operator(const Operator& op) {
  if constexpr (precompiled<Operator, T>) {
    return op;
  } else {
    return compiled_operator<T, Operator, Compiler>{op};
  }
}

template <class Key, class Equal>
struct mark_head {
  const Key* keys;
  flag* heads;
  Equal equal;

  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    heads[i] = i == 0 || !equal(keys[i - 1], keys[i]);
  }
};

template <class Key, class Equal, class Compiler>
struct compiled_equality {
  const Equal& equal;

  operator any_equality() const {
    any_equality erased;
    erased.mark = *this;
    return erased;
  }

  void operator()(const char* call, const stream& s, const column& keys, flag* heads) const {
    run_for_each_index<Compiler>(
        call, s, keys.size,
        mark_head<Key, Equal>{static_cast<const Key*>(keys.data), heads, equal});
  }
};

/// Gives something that converts to `any_equality`, and must outlive it.
template <class Key, class Compiler, class Equal>
auto erase_equality(const Equal& equal) {
  if constexpr (std::is_same_v<Equal, default_equal>) {
    static_assert(row_type_of<Key>.element != element_type::opaque ||
                      std::has_unique_object_representations_v<Key>,
                  "this key has padding or floating-point members, so equal keys may differ in "
                  "their bytes: pass a key equality");
    return equal;
  } else {
    return compiled_equality<Key, Equal, Compiler>{equal};
  }
}

}  // namespace detail

/// A key equality: `default_equal`, or a predicate that is given each key after the one before it.
template <class Equal, class Key>
concept equality_for =
    std::same_as<Equal, default_equal> || std::predicate<const Equal&, const Key&, const Key&>;

}  // namespace bykey

// From a user's key, value and policy types to a layout and its engine.
#pragma once

#include <type_traits>

#include <bykey/core/combiner.hpp>
#include <bykey/cpu/table_engine.hpp>
#include <bykey/for_each_index.hpp>
#include <bykey/table.hpp>

#ifdef __CUDACC__
#include <bykey/cuda/combine.cuh>
#include <bykey/cuda/table_engine.cuh>
#endif

namespace bykey::detail {

template <class Key, class Hash, class Equal>
struct user_keys {
  static constexpr bool equal_means_identical = std::is_same_v<Equal, default_equal>;

  BYKEY_INLINE static std::uint64_t hash(cell key, const table_ref& table) noexcept {
    Key object = object_from<Key>(key);
    const mutable_cell bytes = cell_of(object);
    for (std::uint32_t index = 0; is_floating(table.key_element) && index < bytes.words();
         ++index) {
      bytes.set_word(index, canonical_bits(bytes.word(index), table.key_element));
    }
    return mix(static_cast<std::uint64_t>(Hash{}(object)) ^ table.seed);
  }
  BYKEY_INLINE static bool equal(cell key, cell stored, const table_ref& table) noexcept {
    if constexpr (equal_means_identical) {
      return bitwise_keys::equal(key, stored, table);
    } else {
      return Equal{}(object_from<Key>(key), object_from<Key>(stored));
    }
  }
};

/// `Value` is void for a set.
template <class Key, class Value, class Policy>
struct table_types {
  using hash = typename Policy::hash;
  using equal = typename Policy::equal;
  static constexpr bool is_map = !std::is_void_v<Value>;
  static constexpr bool own_hash = !std::is_same_v<hash, default_hash>;
  static constexpr bool own_equal = !std::is_same_v<equal, default_equal>;
  using value = std::conditional_t<is_map, Value, std::byte>;

  static_assert(std::is_trivially_copyable_v<Key>, "a key must be trivially copyable");
  static_assert(std::is_trivially_copyable_v<value>, "a value must be trivially copyable");
  static_assert(sizeof(Key) <= most_key_bytes, "a key has at most 64 bytes");
  static_assert(own_equal || row_type_of<Key>.element != element_type::opaque ||
                    std::has_unique_object_representations_v<Key>,
                "equal keys of this type can differ in their bytes (padding or floating-point "
                "members): give its table_policy a hash and a key equality");
  static_assert(own_hash || !own_equal, "a key equality of your own needs a hash that agrees");
  static_assert(std::is_empty_v<hash> && std::is_empty_v<equal>,
                "a policy's hash and key equality hold no state");

  static constexpr table_form form =
      own_hash ? table_form::rows : form_for(sizeof(Key), is_map ? sizeof(value) : 0);
  static constexpr unsigned slots(bool on_gpu) {
    return Policy::slots == best_slots ? default_slots(form, on_gpu) : Policy::slots;
  }
  template <bool OnGpu>
  using layout = std::conditional_t<
      own_hash, row_layout<slots(OnGpu), typename Policy::probing, user_keys<Key, hash, equal>>,
      layout_of<form, slots(OnGpu), typename Policy::probing>>;

  static table_type type(bool grows) {
    return {row_type_of<Key>, is_map ? std::optional{row_type_of<value>} : std::nullopt, grows};
  }

  template <class Compiler>
  static custom_policy policy_on(device where) {
    if constexpr (std::is_same_v<Policy, table_policy<>>) {
      return {};
    } else {
      if (where.is_cpu()) return {&cpu::custom_engine<layout<false>>(), own_equal};
#ifdef __CUDACC__
      return {&gpu::custom_engine<layout<true>>(), own_equal};
#else
      fail_without_nvcc("table", "a policy of your own");
#endif
    }
  }
};

/// `function` must outlive the result.
template <class Value, class Compiler, class Operator>
combiner user_combiner(const Operator& function) {
  combiner erased{&function, 1, combine_on_cpu<Value, Operator>};
#ifdef __CUDACC__
  gpu::complete_combiner<Value, Operator>(erased);
#endif
  return erased;
}

}  // namespace bykey::detail

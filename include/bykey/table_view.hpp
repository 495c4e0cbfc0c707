#pragma once

#include <type_traits>

#include <bykey/core/table_core.hpp>
#include <bykey/core/table_types.hpp>

namespace bykey {

/// A table as one thread sees it, in a kernel or on CPU threads: wherever the table lives. Copy it
/// freely. It is valid until the table grows, is rehashed or is destroyed.
///
/// At any one time, all threads must be inserting, or all looking up, or all erasing. A mix of
/// those is not allowed, nor is a batch call that changes the table meanwhile.
template <class Key, class Value, class Policy, bool Writable>
class table_view {
  using types = detail::table_types<Key, Value, Policy>;
  using value = typename types::value;

 public:
  /// What `find` gives. `value` is `Value{}` for a miss.
  struct result {
    typename types::value value;
    bool found;
  };

  explicit table_view(const detail::table_ref& table) : table_{table} {}

  BYKEY_HOST_DEVICE bool contains(const Key& key) const {
    return with_core(key, [](const auto& core, const auto& query) {
      return detail::is_position(core.find(query));
    });
  }

  BYKEY_HOST_DEVICE result find(const Key& key) const
    requires types::is_map
  {
    return with_core(key, [](const auto& core, const auto& query) {
      const std::uint64_t position = core.find(query);
      if (!detail::is_position(position)) return result{value{}, false};
      const detail::cell stored{core.value_at(position).data, sizeof(value),
                                detail::alignment_in(sizeof(value))};
      return result{detail::object_from<value>(stored), true};
    });
  }

  /// Adds the key if it is absent. A view never grows its table: at `capacity()` keys it rejects.
  /// Of racing inserts of one key, exactly one is `inserted`.
  [[nodiscard]] BYKEY_HOST_DEVICE insert_outcome insert(const Key& key, const value& mapped) const
    requires(Writable && types::is_map)
  {
    return with_core(key, [&](const auto& core, const auto& query) {
      const auto [outcome, position] = core.insert_within_limit(query);
      if (outcome == insert_outcome::inserted) core.set_value(position, detail::cell_of(mapped));
      return outcome;
    });
  }
  [[nodiscard]] BYKEY_HOST_DEVICE insert_outcome insert(const Key& key) const
    requires(Writable && !types::is_map)
  {
    return with_core(key, [](const auto& core, const auto& query) {
      return core.insert_within_limit(query).outcome;
    });
  }

  /// Whether this call removed the key.
  BYKEY_HOST_DEVICE bool erase(const Key& key) const
    requires Writable
  {
    return with_core(key, [](const auto& core, const auto& query) {
      const bool erased = core.erase(query);
      core.ref().note_erased(erased ? 1 : 0);
      return erased;
    });
  }

 private:
  template <class Body>
  BYKEY_INLINE auto with_core(const Key& key, const Body& body) const {
    using layout = typename types::template layout<detail::in_gpu_code>;
    const detail::table_core<layout, detail::racing_reader> core{table_};
    return body(core, core.query_for(detail::cell_of(key)));
  }

  detail::table_ref table_;
};

}  // namespace bykey

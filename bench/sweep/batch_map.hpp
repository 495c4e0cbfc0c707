// A hash map behind calls on columns, so that bykey's and its peers are driven by the same code.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trial.hpp"

namespace sweep {

enum class when_present : std::uint8_t { keep, assign, add };

class batch_map {
 public:
  explicit batch_map(std::string name) : name{std::move(name)} {}
  virtual ~batch_map() = default;

  /// Starts again with room for `capacity` keys, or as a growing table if that is 0. If `shared`, a
  /// peer keeps one map a thread, each for a slice of the rows, and can then only be written.
  virtual void reset(std::size_t capacity, bool shared = false) = 0;
  virtual void insert(const bk::column& keys, const bk::column& values,
                      when_present what = when_present::keep) = 0;
  virtual void insert_and_find(const bk::column& keys, const bk::column& values,
                               const bk::mutable_column& stored) = 0;
  virtual void find(const bk::column& keys, const std::optional<bk::mutable_column>& values,
                    const bk::mutable_column& found) const = 0;
  virtual void erase(const bk::column& keys) = 0;
  virtual void items(const bk::mutable_column& keys, const bk::mutable_column& values) const = 0;
  virtual void rehash(std::size_t capacity) = 0;
  /// Waits.
  virtual std::size_t size() const = 0;

  const std::string name;
};

using batch_maps = std::vector<std::unique_ptr<batch_map>>;
using map_step = std::function<void(batch_map&)>;

/// Boost's and Abseil's, on the CPU and for the widths that they are compiled for.
batch_maps peer_maps(const bk::stream& s, bk::row_type key, bk::row_type value);

inline std::vector<runner> runners_of(
    const batch_maps& maps, const map_step& work, const map_step& prepare = [](batch_map&) {}) {
  std::vector<runner> runners;
  for (const auto& map : maps) {
    runners.push_back({map->name, [=, &map] { work(*map); }, [=, &map] { prepare(*map); }});
  }
  return runners;
}

}  // namespace sweep

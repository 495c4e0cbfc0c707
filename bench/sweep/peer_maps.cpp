// The peers use as many threads as bykey where they can: one map a thread to build, and one shared
// map to look up.
#include "../peer_maps.hpp"

#include "batch_map.hpp"
#include "peer_types.hpp"

namespace sweep {
namespace {

using bk::detail::cpu::parallel_ranges;

/// Fewer rows are not worth a thread.
constexpr std::size_t grain = 1 << 14;

template <class T>
void add_to(T& sum, const T& more) {
  if constexpr (bk::detail::is_std_array<T>) {
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += more[i];
  } else {
    sum += more;
  }
}

template <class Map>
class peer_map final : public batch_map {
  using key = typename Map::key_type;
  using value = typename Map::mapped_type;

 public:
  using batch_map::batch_map;

  void reset(std::size_t capacity, bool shared) override {
    maps_.clear();
    maps_.resize(shared ? std::clamp<std::size_t>(capacity / grain, 1, bk::cpu_threads()) : 1);
    for (Map& map : maps_) map.reserve((capacity + maps_.size() - 1) / maps_.size());
  }

  void insert(const bk::column& keys, const bk::column& values, when_present what) override {
    const std::size_t share = (keys.size + maps_.size() - 1) / maps_.size();
    parallel_ranges(keys.size, share, [&](std::size_t begin, std::size_t end) {
      Map& map = maps_[begin / share];
      const auto* in = static_cast<const key*>(keys.data);
      const auto* given = static_cast<const value*>(values.data);
      for (std::size_t i = begin; i < end; ++i) {
        const auto [entry, is_new] = map.try_emplace(in[i], given[i]);
        if (is_new || what == when_present::keep) continue;
        if (what == when_present::assign) entry->second = given[i];
        if (what == when_present::add) add_to(entry->second, given[i]);
      }
    });
  }

  void insert_and_find(const bk::column& keys, const bk::column& values,
                       const bk::mutable_column& stored) override {
    const auto* in = static_cast<const key*>(keys.data);
    const auto* given = static_cast<const value*>(values.data);
    auto* out = static_cast<value*>(stored.data);
    for (std::size_t i = 0; i < keys.size; ++i) {
      out[i] = maps_[0].try_emplace(in[i], given[i]).first->second;
    }
  }

  void find(const bk::column& keys, const std::optional<bk::mutable_column>& values,
            const bk::mutable_column& found) const override {
    parallel_ranges(keys.size, grain, [&](std::size_t begin, std::size_t end) {
      const Map& map = maps_[0];
      const auto* in = static_cast<const key*>(keys.data);
      auto* out = values ? static_cast<value*>(values->data) : nullptr;
      auto* flags = static_cast<bk::flag*>(found.data);
      for (std::size_t i = begin; i < end; ++i) {
        const auto entry = map.find(in[i]);
        if (out != nullptr) out[i] = entry != map.end() ? entry->second : value{};
        flags[i] = entry != map.end();
      }
    });
  }

  void erase(const bk::column& keys) override {
    const auto* in = static_cast<const key*>(keys.data);
    for (std::size_t i = 0; i < keys.size; ++i) maps_[0].erase(in[i]);
  }

  void items(const bk::mutable_column& keys, const bk::mutable_column& values) const override {
    auto* out_keys = static_cast<key*>(keys.data);
    auto* out_values = static_cast<value*>(values.data);
    for (const auto& entry : maps_[0]) {
      *out_keys++ = entry.first;
      *out_values++ = entry.second;
    }
  }

  void rehash(std::size_t capacity) override { maps_[0].reserve(capacity); }
  std::size_t size() const override { return maps_[0].size(); }

 private:
  std::vector<bk::bench::lone_map<Map>> maps_;
};

}  // namespace

batch_maps peer_maps(const bk::stream& s, bk::row_type key, bk::row_type value) {
  batch_maps maps;
  const auto add = [&]<class Key, class Value>(Key, Value) {
    if (s.device().is_cuda() || key.bytes() != sizeof(Key) || value.bytes() != sizeof(Value))
      return;
    maps.push_back(std::make_unique<peer_map<bk::bench::boost_map<Key, Value>>>("boost"));
    maps.push_back(std::make_unique<peer_map<bk::bench::absl_map<Key, Value>>>("absl"));
  };
  add(std::uint8_t{}, u64{});
  add(std::uint16_t{}, u64{});
  add(u32{}, u32{});
  add(u32{}, u64{});
  add(u64{}, u64{});
  add(u64{}, wide<64>{});
  add(std::array<u32, 3>{}, u64{});
  add(wide<16>{}, u64{});
  add(wide<64>{}, u64{});
  return maps;
}

}  // namespace sweep

// Views against batch calls. g++ compiles this for the CPU, and nvcc for the GPU.
#pragma once

#include "support.hpp"

template <class Key>
struct add_through_views {
  BYKEY_HOST_DEVICE void operator()(std::size_t i) const {
    filter.add(keys[i]);
    sketch.add(keys[i]);
  }
  const Key* keys;
  typename bk::bloom_filter<Key>::view_type filter;
  typename bk::hyperloglog<Key>::view_type sketch;
};

template <class Key>
struct ask_through_view {
  BYKEY_HOST_DEVICE void operator()(std::size_t i) const { found[i] = filter.contains(keys[i]); }
  const Key* keys;
  typename bk::bloom_filter<Key>::const_view_type filter;
  bk::flag* found;
};

template <class Key>
static void check_views(const bk::stream& s) {
  const bk::vector<Key> samples[]{uniform<Key>(s, 100'000, 1), edge_values<Key>(s)};
  for (const bk::vector<Key>& keys : samples) {
    const auto added = keys.slice(0, keys.size() / 2);
    bk::bloom_filter<Key> filter{s, 1 << 16};
    bk::bloom_filter<Key> batch_filter{s, 1 << 16};
    bk::hyperloglog<Key> sketch{s, 10};
    bk::hyperloglog<Key> batch_sketch{s, 10};
    batch_filter.add(s, added);
    batch_sketch.add(s, added);
    bk::for_each_index(s, added.size(),
                       add_through_views<Key>{keys.data(), filter.view(s), sketch.view(s)});
    CHECK((filter.to_bytes(s) == batch_filter.to_bytes(s)));
    CHECK((sketch.to_bytes(s) == batch_sketch.to_bytes(s)));

    bk::vector<bk::flag> found{s, keys.size()};
    bk::for_each_index(
        s, keys.size(),
        ask_through_view<Key>{keys.data(), std::as_const(filter).view(s), found.data()});
    CHECK_THAT(found, equals(s, batch_filter.contains(s, keys)));
  }
}

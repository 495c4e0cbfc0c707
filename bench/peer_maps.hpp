// The hash maps that the CPU's tables are measured against.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <boost/unordered/unordered_flat_map.hpp>

#include "measure.hpp"

namespace bykey::bench {

template <class Key, class Value = Key>
using boost_map = boost::unordered_flat_map<Key, Value, boost::hash<Key>, std::equal_to<>,
                                            heap_allocator<std::pair<const Key, Value>>>;
template <class Key, class Value = Key>
using absl_map = absl::flat_hash_map<Key, Value, absl::Hash<Key>, std::equal_to<>,
                                     heap_allocator<std::pair<const Key, Value>>>;

/// On cache lines of its own, or threads with a map each would fight over their size counters.
template <class Map>
struct alignas(128) lone_map : Map {};

}  // namespace bykey::bench

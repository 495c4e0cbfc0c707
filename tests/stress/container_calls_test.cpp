// The scenarios of containers.
#include "trial.hpp"

namespace {

constexpr std::array plans{bk::plan::automatic, bk::plan::partitioned, bk::plan::sliced};

template <class Map>
auto sorted_items(const bk::stream& s, const Map& map) {
  auto items = map.items(s);
  bk::sort_by_key(s, items.first, items.second);
  return items;
}

template <class Map, class Key>
void map_calls(trial& t, const inputs<Key>& in, std::size_t capacity, bk::plan plan) {
  const std::size_t half = in.keys.size() / 2;
  const auto others = in.others.slice(3, in.keys.size());
  Map map = t.make(CALL(Map{s, capacity, {.plan = plan}}));
  t.change(CALL(map.insert(s, in.keys.slice(0, half), in.values.slice(0, half))));
  t.change(CALL(map.insert_or_apply(s, others, in.values, bk::plus{})));
  t.read(CALL(sorted_items(s, map)));
  t.change(CALL(map.erase(s, in.keys)));
  t.change(CALL(map.insert_if(s, in.keys, in.values, in.mask)));
  t.read([&](const bk::stream& s) {
    auto [values, found] = map.find_if(s, in.keys, in.mask, -7);
    return std::tuple{std::move(values), std::move(found)};
  });
  t.change(CALL(map.insert_or_assign(s, in.keys, in.values)));
  t.read(CALL(map.find(s, in.others).values));
  t.change(CALL(map.reserve(s, 5 * in.distinct_keys)));
  t.read(CALL(map.contains(s, in.others)));
  t.change(CALL(map.erase(s, others.slice(0, half))));
  t.change(CALL(map.rehash(s, capacity)));
  t.change([&](const bk::stream& s) {
    auto [values, inserted, counts] = map.insert_and_find(s, others, in.values);
    return std::tuple{std::move(values), std::move(inserted), counts.get()};
  });
  t.read(CALL(sorted_items(s, map)));
  t.change(CALL(map.clear(s)));
  t.change(CALL(map.insert(s, in.keys, in.values, bk::duplicates::any)));
  t.read(CALL(std::tuple{map.count(s, in.others).get(), map.size(s).get()}));
}

template <class Key>
void maps(trial& t, const inputs<Key>& in) {
  for (const bk::plan plan : plans) map_calls<bk::hash_map<Key, int>>(t, in, 0, plan);
  map_calls<bk::static_map<Key, int>>(t, in, 2 * in.distinct_keys, bk::plan::partitioned);
}
STRESS_SCENARIO(maps);

template <class Key>
void sets(trial& t, const inputs<Key>& in) {
  for (const bk::plan plan : plans) {
    auto set = t.make(CALL(bk::hash_set<Key>{s, 0, {.plan = plan}}));
    t.change(CALL(set.insert_if(s, in.keys, in.mask)));
    t.change(CALL(set.insert_and_find(s, in.others).inserted));
    t.change(CALL(set.erase(s, in.keys)));
    t.read(CALL(set.contains_if(s, in.others.slice(1, in.mask.size()), in.mask)));
    t.change(CALL(set.insert(s, in.keys)));
    t.read([&](const bk::stream& s) {
      auto keys = set.items(s);
      bk::sort(s, keys);
      return keys;
    });
  }
}
STRESS_SCENARIO(sets);

template <class Key>
void indexes(trial& t, const inputs<Key>& in) {
  auto index = t.make(CALL(bk::key_index<Key>{s}));
  t.change(CALL(index.encode(s, in.keys)));
  t.read(CALL(index.lookup(s, in.others)));
  t.change(CALL(index.encode(s, in.others)));
  t.read(CALL(index.decode(s, index.lookup(s, in.keys))));
  t.read(CALL(index.keys(s)));
  t.change(CALL(index.clear(s)));
  t.change(CALL(index.encode(s, in.others)));
}
STRESS_SCENARIO(indexes);

template <class Key>
void multimaps(trial& t, const inputs<Key>& in) {
  const auto retrieved = [&](const bk::stream& s, const auto& container) {
    auto [offsets, values] = container.retrieve(s, in.few_others());
    return std::tuple{std::move(offsets), std::move(values)};
  };
  auto map = t.make(CALL(bk::multimap<Key, int>{s}));
  auto set = t.make(CALL(bk::multiset<Key>{s}));
  for (const auto keys : {in.keys.slice(0, in.keys.size()), in.others.slice(0, in.keys.size())}) {
    t.change(CALL(map.insert(s, keys, in.values)));
    t.read(CALL(retrieved(s, map)));
    t.read(CALL(std::tuple{map.contains(s, in.others), map.count_each(s, in.others)}));
    t.change(CALL(set.insert(s, keys)));
    t.read(CALL(set.count(s, in.others)));
  }
  t.read(CALL(std::tuple{map.items(s), set.items(s), retrieved(s, set)}));
  t.change(CALL(map.clear(s)));
  t.read(CALL(map.count(s, in.keys)));
}
STRESS_SCENARIO(multimaps);

template <class Key>
void accumulators(trial& t, const inputs<Key>& in) {
  using namespace bk::agg;  // NOLINT(google-build-using-namespace)
  for (const bk::order order : {bk::order::first_seen, bk::order::sorted}) {
    auto groups = t.make(CALL(bk::group_accumulator{
        s, in.keys, bk::group_options{order}, sum(in.values), argmax(in.reals), last(in.rows)}));
    t.change(CALL(groups.add(s, in.others.slice(0, in.keys.size()), sum(in.values),
                             argmax(in.reals), last(in.rows))));
    t.change(CALL(groups.add(s, in.keys, sum(in.values), argmax(in.reals), last(in.rows))));
    t.read(CALL(groups.result(s)));
  }
}
STRESS_SCENARIO(accumulators);

template <class Key>
void sketches(trial& t, const inputs<Key>& in) {
  using filter_type = bk::bloom_filter<Key>;
  for (const bk::plan plan : {bk::plan::automatic, bk::plan::sliced}) {
    auto filter = t.make(CALL(filter_type{s, bk::bloom_bytes_for(in.distinct_keys, 0.01), plan}));
    t.change(CALL(filter.add_if(s, in.keys, in.mask)));
    auto other = t.make(CALL(filter_type::from_bytes(s, filter.to_bytes(s))));
    t.change(CALL(filter.add(s, in.others)));
    t.read(CALL(filter.contains(s, in.keys)));
    t.change(CALL(filter.intersect(s, other)));
    t.change(CALL(other.merge(s, filter)));
    t.read(CALL(std::tuple{filter.contains_if(s, in.keys, in.mask), other.to_bytes(s)}));
  }
  for (const int precision : {8, 16}) {
    auto sketch = t.make(CALL(bk::hyperloglog<Key>{s, precision}));
    t.change(CALL(sketch.add_if(s, in.keys, in.mask)));
    auto other = t.make(CALL(bk::hyperloglog<Key>::from_bytes(s, sketch.to_bytes(s))));
    t.change(CALL(other.add(s, in.others)));
    t.change(CALL(sketch.merge(s, other)));
    t.read(CALL(std::tuple{sketch.estimate(s).get(), sketch.to_bytes(s)}));
  }
}
STRESS_SCENARIO(sketches);

template <class Key>
void vectors(trial& t, const inputs<Key>& in) {
  const Key key = t.make(CALL(in.keys.get(s, 0)));
  auto keys = t.make(CALL(bk::vector<Key>{s, in.keys.to_host(s)}));
  t.change(CALL(keys.resize(s, 2 * in.keys.size() + 5, key)));
  t.change(CALL(keys.resize(s, 4 * in.keys.size() + 9)));
  t.change(CALL(keys.set(s, keys.size() - 1, key)));
  t.read(CALL(bk::vector<Key>{s, keys.slice(1, keys.size() - 1)}));
  t.change(CALL(keys.resize(s, 3)));
  t.change(CALL(keys.shrink_to_fit(s)));
  t.read(CALL(std::tuple{keys.to_host(s), bk::vector<Key>{s, 1000, key}}));
}
STRESS_SCENARIO(vectors);

}  // namespace

// Random calls on maps, beside a serial model.
#include "random_rows.hpp"

namespace {

template <class Map>
class modelled_map {
  using key = typename Map::key_type;
  using value = typename Map::mapped_type;
  enum class action : std::uint8_t { insert, masked, assign, add, find_too };

 public:
  modelled_map(const model_run& run, bool is_static)
      : s_{run.where},
        random_{run.seed, run.pool},
        model_(run.pool),
        least_capacity_{is_static ? run.pool : 0},
        map_{s_,
             least_capacity_,
             {.load_factor = 0.3 + 0.065 * random_.below(11),
              .plan = static_cast<bk::plan>(run.seed % 4)}} {}

  /// Makes one call, and returns its number of rows.
  std::size_t step() {
    const ids batch = random_.batch(model_.size());
    const bk::vector keys{s_, random_.keys<key>(batch)};
    const std::uint32_t choice = random_.below(100);
    if (choice < 45) {
      insert(static_cast<action>(choice % 5), batch, keys);
    } else if (choice < 70) {
      erase(batch, keys);
    } else {
      find(batch, keys);
    }
    if (choice == 96) check_all();
    if (choice == 97) map_.rehash(s_, least_capacity_);
    if (choice == 98) map_.reserve(s_, random_.below(2 * model_.size()));
    if (choice == 99) clear();
    expect(map_.size(s_).get() == size_, "the size");
    return batch.size();
  }

  /// With the right number of items, finding every key of the pool covers them all.
  void check_all() {
    ids all(model_.size());
    std::iota(all.begin(), all.end(), 0);
    find(all, {s_, random_.keys<key>(all)});
    const auto [keys, values] = map_.items(s_);
    expect(bk::unique(s_, keys).keys.size() == size_, "the number of items");
    expect(map_.count(s_, keys).get() == size_, "the keys of the items");
    expect(map_.find(s_, keys).values.to_host(s_) == values.to_host(s_), "the items' values");
  }

 private:
  struct slot {
    value mapped;
    bool is_present;
  };

  void insert(action what, const ids& batch, const bk::vector<key>& keys) {
    const auto values = random_.values<value>(batch.size());
    std::vector<bk::flag> mask(batch.size(), 1);
    if (what == action::masked) {
      for (std::size_t i = 0; i < mask.size(); ++i) mask[i] = values[i] % 3;
    }
    bk::insert_counts counts;
    std::vector<value> stored(batch.size());
    std::vector<bk::flag> inserted(batch.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (mask[i] == 0) continue;
      slot& held = model_[batch[i]];
      inserted[i] = !held.is_present;
      ++(held.is_present ? counts.present : counts.inserted);
      if (held.is_present && what == action::add) held.mapped += values[i];
      if (!held.is_present || what == action::assign) held = {values[i], true};
      stored[i] = held.mapped;
    }
    size_ += counts.inserted;

    const bk::vector given{s_, values};
    if (what == action::find_too) {
      const auto result = map_.insert_and_find(s_, keys, given);
      expect(result.values.to_host(s_) == stored, "the values of insert_and_find");
      expect(result.inserted.to_host(s_) == inserted, "the flags of insert_and_find");
      return expect(result.counts.get() == counts, "the counts of insert_and_find");
    }
    const auto result = what == action::insert   ? map_.insert(s_, keys, given)
                        : what == action::assign ? map_.insert_or_assign(s_, keys, given)
                        : what == action::add    ? map_.insert_or_apply(s_, keys, given, bk::plus{})
                                                 : map_.insert_if(s_, keys, given, on(s_, mask));
    expect(result.get() == counts, "the counts of an insert");
  }

  void erase(const ids& batch, const bk::vector<key>& keys) {
    std::size_t erased = 0;
    for (const std::uint32_t id : batch) erased += std::exchange(model_[id].is_present, false);
    size_ -= erased;
    expect(map_.erase(s_, keys).get() == erased, "the count of erase");
  }

  void find(const ids& batch, const bk::vector<key>& keys) {
    const auto fallback = static_cast<value>(random_.next());
    const auto result = map_.find(s_, keys, fallback);
    const std::vector values = result.values.to_host(s_);
    const std::vector found = result.found.to_host(s_);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const slot held = model_[batch[i]];
      wrong += found[i] != held.is_present;
      wrong += values[i] != (held.is_present ? held.mapped : fallback);
    }
    expect(wrong == 0, "find");
    expect(map_.contains(s_, keys).to_host(s_) == found, "contains");
  }

  void clear() {
    map_.clear(s_);
    model_.assign(model_.size(), {});
    size_ = 0;
  }

  bk::stream s_;
  random_rows random_;
  std::vector<slot> model_;
  std::size_t size_ = 0, least_capacity_;
  Map map_;
};

template <class Key, class Value, bool Grows>
void run_map(model_run run) {
  modelled_map<bk::basic_map<Key, Value, bk::table_policy<>, Grows>> map{run, !Grows};
  for (std::size_t done = 0; done < run.operations;) done += map.step();
  map.check_all();
}

/// The seed picks the plan, so each narrow layout meets all four.
void run_maps(model_run run) {
  using std::uint32_t, std::uint64_t;
  run.operations /= 10;
  run_models({run_map<uint32_t, uint32_t, true>, run_map<uint32_t, uint32_t, false>,
              run_map<uint32_t, uint32_t, true>, run_map<uint32_t, std::uint16_t, false>,
              run_map<uint64_t, uint64_t, false>, run_map<uint64_t, uint64_t, true>,
              run_map<uint64_t, uint64_t, false>, run_map<uint64_t, uint32_t, true>,
              run_map<wide_key, uint64_t, true>, run_map<uint32_t, bk::uint128, false>},
             run);
}

}  // namespace

BYKEY_TEST("maps follow their model through random calls", "[random]") {
  const bk::device where = BYKEY_STREAM().device();
  const std::uint64_t seed = BYKEY_SEED(2);
  run_maps({where, seed, 1 << 6, 30'000});
  run_maps({where, seed, 1 << 16, 5'000'000});
}

BYKEY_TEST("maps follow their model through a billion operations", "[random][large]") {
  const bk::device where = BYKEY_STREAM().device();
  const std::uint64_t seed = BYKEY_SEED(1);
  run_maps({where, seed, 1 << 14, 20'000'000});
  run_maps({where, seed + 1, 1 << 19, 300'000'000});
  run_maps({where, seed + 2, 1 << 22, 700'000'000});
}

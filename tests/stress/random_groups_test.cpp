// Group-bys, joins and sorts of random batches, beside a serial model.
#include <algorithm>

#include "random_rows.hpp"

namespace {

using rows = std::vector<std::int64_t>;

/// The groups of a batch, in the order of their first rows.
struct grouped {
  grouped(const ids& batch, std::uint32_t pool) : group_of(pool, -1), inverse(batch.size()) {
    for (std::size_t row = 0; row < batch.size(); ++row) {
      std::int32_t& group = group_of[batch[row]];
      if (group < 0) {
        group = static_cast<std::int32_t>(members.size());
        members.push_back(batch[row]);
        first.push_back(static_cast<std::int64_t>(row));
        counts.push_back(0);
      }
      inverse[row] = group;
      ++counts[group];
    }
  }

  std::vector<std::int32_t> group_of;
  ids members;
  rows inverse, first, counts;
};

template <class Key>
class modelled_calls {
 public:
  explicit modelled_calls(const model_run& run)
      : s_{run.where},
        random_{run.seed, run.pool},
        pool_{run.pool},
        index_{s_},
        known_(pool_, -1) {}

  /// Makes a few calls on one batch, and returns its number of rows.
  std::size_t step() {
    const ids batch = random_.batch(pool_);
    const bk::vector keys{s_, random_.keys<Key>(batch)};
    const grouped model{batch, pool_};
    switch (random_.below(5)) {
      case 0: check_unique(keys, model); break;
      case 1: check_sums(keys, model); break;
      case 2: check_join(batch, keys, model); break;
      case 3: check_encode(batch, keys); break;
      default: check_sort(batch, keys, model);
    }
    return batch.size();
  }

 private:
  bk::group_tuning any_tuning() {
    if (random_.below(2) == 0) return {};
    bk::group_tuning tuning{static_cast<bk::group_plan>(random_.below(4))};
    if (random_.below(2) == 0) tuning.expected_groups = random_.any_scale(pool_);
    return tuning;
  }

  void check_unique(const bk::vector<Key>& keys, const grouped& model) {
    const bk::unique_options options{.first = random_.below(2) == 0,
                                     .inverse = random_.below(2) == 0,
                                     .counts = random_.below(2) == 0,
                                     .tuning = any_tuning()};
    const auto found = bk::unique(s_, keys, options);
    std::vector expected = random_.keys<Key>(model.members);
    expect(found.keys.to_host(s_) == expected, "unique's keys");
    expect(!options.first || found.first.to_host(s_) == model.first, "unique's first");
    expect(!options.inverse || found.inverse.to_host(s_) == model.inverse, "unique's inverse");
    expect(!options.counts || found.counts.to_host(s_) == model.counts, "unique's counts");
    if (expected.size() > 100'000) return;
    std::ranges::sort(expected);
    expect(bk::unique(s_, keys, {.order = bk::order::sorted}).keys.to_host(s_) == expected,
           "sorted unique");
  }

  void check_sums(const bk::vector<Key>& keys, const grouped& model) {
    const auto values = random_.values<int>(keys.size());
    rows expected(model.members.size());
    for (std::size_t i = 0; i < values.size(); ++i) expected[model.inverse[i]] += values[i];
    const bk::vector given{s_, values};
    const auto [groups, sums] =
        bk::group_by(s_, keys, {.tuning = any_tuning()}, bk::agg::sum(given));
    expect(groups.to_host(s_) == random_.keys<Key>(model.members), "group_by's keys");
    expect(sums.to_host(s_) == expected, "group_by's sums");
  }

  void check_join(const ids& right, const bk::vector<Key>& right_keys, const grouped& model) {
    const ids left = random_.batch(pool_);
    const bk::vector left_keys{s_, random_.keys<Key>(left)};
    std::vector<bk::flag> matched(left.size());
    std::size_t pairs = 0;
    for (std::size_t i = 0; i < left.size(); ++i) {
      matched[i] = model.group_of[left[i]] >= 0;
      if (matched[i] != 0) pairs += model.counts[model.group_of[left[i]]];
    }
    expect(bk::isin(s_, left_keys, right_keys).to_host(s_) == matched, "isin");
    expect(bk::join_size(s_, left_keys, right_keys) == pairs, "the size of a join");
    if (pairs > std::size_t{2} * pool_) return;
    // As many matches as there are, in rising order, are all of them.
    const bk::join_result result = bk::inner_join(s_, left_keys, right_keys);
    const rows lefts = result.left.to_host(s_);
    const rows rights = result.right.to_host(s_);
    expect(lefts.size() == pairs && rights.size() == pairs, "the number of pairs");
    for (std::size_t i = 0; i < pairs; ++i) {
      expect(left.at(lefts[i]) == right.at(rights[i]), "a pair");
      expect(i == 0 || std::pair{lefts[i - 1], rights[i - 1]} < std::pair{lefts[i], rights[i]},
             "the order of pairs");
    }
  }

  void check_encode(const ids& batch, const bk::vector<Key>& keys) {
    if (random_.below(8) == 0) {
      index_.clear(s_);
      known_.assign(pool_, -1);
    }
    auto next = static_cast<std::int32_t>(index_.size());
    rows expected(batch.size());
    for (std::size_t i = 0; i < batch.size(); ++i) {
      if (known_[batch[i]] < 0) known_[batch[i]] = next++;
      expected[i] = known_[batch[i]];
    }
    expect(index_.encode(s_, keys).to_host(s_) == expected, "encode");
    expect(index_.size() == static_cast<std::size_t>(next), "the size of an index");
  }

  void check_sort(const ids& batch, const bk::vector<Key>& keys, const grouped& model) {
    const auto order = bk::argsort(s_, keys);
    const rows sorted = order.to_host(s_);
    rows lengths;
    for (std::size_t i = 0; i < sorted.size(); ++i) {
      const std::uint32_t id = batch.at(sorted[i]);
      if (i > 0 && id == batch[sorted[i - 1]]) {
        expect(sorted[i - 1] < sorted[i], "the order of equal keys");
        continue;
      }
      expect(i == 0 || random_.key<Key>(batch[sorted[i - 1]]) < random_.key<Key>(id), "the order");
      lengths.push_back(model.counts[model.group_of[id]]);
    }
    const bk::constant<std::int64_t> ones{1, keys.size()};
    expect(bk::reduce_by_key(s_, bk::gather(s_, keys, order), ones).second.to_host(s_) == lengths,
           "reduce_by_key");
  }

  bk::stream s_;
  random_rows random_;
  std::uint32_t pool_;
  bk::key_index<Key> index_;
  std::vector<std::int32_t> known_;
};

template <class Key>
void run_calls(model_run run) {
  modelled_calls<Key> calls{run};
  for (std::size_t done = 0; done < run.operations;) done += calls.step();
}

void run_all(model_run run) {
  using std::int32_t, std::uint64_t;
  run.operations /= 6;
  run_models({run_calls<int32_t>, run_calls<int32_t>, run_calls<int32_t>, run_calls<uint64_t>,
              run_calls<uint64_t>, run_calls<wide_key>},
             run);
}

}  // namespace

BYKEY_TEST("calls on random batches follow their model", "[random]") {
  const bk::device where = BYKEY_STREAM().device();
  const std::uint64_t seed = BYKEY_SEED(2);
  run_all({where, seed, 1 << 8, 30'000});
  run_all({where, seed, 1 << 16, 3'000'000});
}

BYKEY_TEST("calls on long random batches follow their model", "[random][large]") {
  const bk::device where = BYKEY_STREAM().device();
  const std::uint64_t seed = BYKEY_SEED(1);
  run_all({where, seed, 1 << 18, 60'000'000});
  run_all({where, seed + 6, 1 << 22, 240'000'000});
}

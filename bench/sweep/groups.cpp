// On the CPU the peer is a serial loop over a growing map. On the GPU it is CUB's sort and then its
// reduction by key, which gives sorted groups.
#include "../peer_maps.hpp"
#include "batch_map.hpp"

namespace sweep {
namespace {

/// It sorts 4-byte values if any, and only counts the runs: no more than any group-by must do.
std::vector<runner> sorting_peers(const trial& t, const bk::column& keys, bool with_values) {
  if (t.s.device().is_cpu()) return {};
  struct arrays {
    bk::any_vector keys, values, groups, sums;
  };
  const bk::row_type word = bk::row_type_of<std::uint32_t>;
  const auto a = std::make_shared<arrays>(
      arrays{t.array(t.key), make_values(t.s, word, t.rows), t.array(t.key), t.array(word)});
  const bk::column values = with_values ? bk::column{a->values.view()} : bk::column{};
  const std::vector<runner> sorts = t.host.peers(with_values ? job::sort_by_key : job::sort,
                                                 {keys, values, a->keys.view(), a->values.view()});
  const std::vector<runner> folds =
      t.host.peers(job::run_length_encode, {a->keys.view(), {}, a->groups.view(), a->sums.view()});
  if (sorts.empty() || folds.empty()) return {};
  return {{"cub", [=] { sorts[0].work(), folds[0].work(); },
           [a, keys, &t] { bk::copy(t.s, keys, a->keys.view()); }}};
}

/// One pass, which is quicker than a variance that keeps its digits.
struct spread_of {
  double count = 0, sum = 0, squares = 0;

  void add(std::uint64_t value, std::size_t) {
    const auto real = static_cast<double>(value);
    count += 1;
    sum += real;
    squares += real * real;
  }
  double result() const { return (squares - sum * sum / count) / count; }
};

struct row_of_least {
  std::uint64_t least = UINT64_MAX, row = 0;

  void add(std::uint64_t value, std::size_t at) {
    row = value < least ? at : row;
    least = std::min(least, value);
  }
  std::uint64_t result() const { return row; }
};

/// Maps that keep a `State` for each key. Keys and values have 64 bits.
template <class State>
std::vector<runner> folding_peers(const bk::column& keys, const bk::column& values,
                                  bk::any_vector& out_keys, bk::any_vector& out_values) {
  using word = std::uint64_t;
  const auto fold_with = [&]<class Map>(std::type_identity<Map>) -> action {
    return [&] {
      Map map;
      const auto* in = static_cast<const word*>(keys.data);
      const auto* given = static_cast<const word*>(values.data);
      for (std::size_t i = 0, rows = keys.size; i < rows; ++i) map[in[i]].add(given[i], i);
      auto* groups = out_keys.data<word>();
      auto* results = out_values.data<decltype(State{}.result())>();
      for (const auto& [key, state] : map) {
        *groups++ = key;
        *results++ = state.result();
      }
    };
  };
  return {{"boost", fold_with(std::type_identity<bk::bench::boost_map<word, State>>{})},
          {"absl", fold_with(std::type_identity<bk::bench::absl_map<word, State>>{})}};
}

}  // namespace

void sweep_groups(trial& t) {
  const bk::stream& s = t.s;
  const bk::any_vector key_rows = make_keys(s, t), value_rows = make_values(s, t.value, t.rows);
  const bk::column keys = key_rows.view(), values = value_rows.view();
  const std::size_t groups = bk::unique(s, bk::key_columns{keys}).keys[0].size();
  bk::any_vector out_keys = t.array(t.key), out_values = t.array(t.value);

  const batch_maps maps = peer_maps(s, t.key, t.value);
  const auto peers = [&](bool with_values, const map_step& step) {
    if (maps.empty()) return sorting_peers(t, keys, with_values);
    return runners_of(maps, [&, step](batch_map& map) {
      map.reset(0);
      step(map);
      map.items(out_keys.view(), out_values.view());
      require(map.size() == groups, "the peers find as many groups");
    });
  };
  const auto inserting = [&](when_present what) -> map_step {
    return [&, what](batch_map& map) { map.insert(keys, values, what); };
  };
  const map_step numbering = [&](batch_map& map) {
    map.insert_and_find(keys, values, out_values.view());
  };
  // Few groups fit on the chip, and are then only as slow as reading the rows.
  const auto least = [&](std::size_t row_bytes) {
    return groups < 4096 ? demand{t.rows * row_bytes} : t.hashing(row_bytes, groups, true);
  };
  const std::size_t pair_bytes = t.key.bytes() + t.value.bytes();

  const auto unique = [&](const char* call, const bk::unique_options& options) {
    t.race(call, ours([&] { static_cast<void>(bk::unique(s, bk::key_columns{keys}, options)); }),
           options.inverse ? peers(true, numbering) : peers(false, inserting(when_present::keep)),
           least(t.key.bytes() + (options.inverse ? 8 : 0)));
  };
  const std::vector<runner> summing = peers(true, inserting(when_present::add));
  const auto group_by = [&](const char* call, const std::vector<bk::aggregate>& aggregates,
                            const std::vector<runner>& on_cpu) {
    t.race(call, ours([&] { static_cast<void>(bk::group_by(s, keys, aggregates)); }),
           s.device().is_cpu() ? on_cpu : summing, least(pair_bytes));
  };
  using enum bk::aggregation;
  unique("unique", {});
  unique("unique, inverse", {.inverse = true});
  group_by("group_by, sum", {{sum, values}}, summing);
  if (!t.every_call) return;
  unique("unique, counts", {.counts = true});
  group_by("group_by, max", {{max, values}}, summing);
  group_by("group_by, variance", {{variance, values}},
           folding_peers<spread_of>(keys, values, out_keys, out_values));
  group_by("group_by, argmin", {{argmin, values}},
           folding_peers<row_of_least>(keys, values, out_keys, out_values));
  const std::size_t batch = t.rows / 7 + 1;
  t.race("group_accumulator, 7 batches", ours([&] {
           bk::any_group_accumulator sums{
               s, slice_of(keys, 0, batch), {{sum, slice_of(values, 0, batch)}}};
           for (std::size_t done = batch; done < t.rows; done += batch) {
             const std::size_t count = std::min(batch, t.rows - done);
             sums.add(s, slice_of(keys, done, count), {{sum, slice_of(values, done, count)}});
           }
           require(sums.result(s).keys[0].size() == groups, "batches give as many groups");
         }),
         summing, least(pair_bytes));
}

}  // namespace sweep

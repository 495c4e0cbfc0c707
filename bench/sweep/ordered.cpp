// Scans, runs, sorts and the calls that move rows. Each peer must give the same bytes as bykey.
#include <bit>

#include <bykey/testing/generators.hpp>

#include "trial.hpp"

namespace sweep {
namespace {

constexpr bk::row_type index_type = bk::row_type_of<std::uint32_t>;

bk::input_column zero_of(bk::row_type type) {
  return bk::input_column::constant(type, std::vector<std::byte>(type.bytes()).data(), 1);
}

}  // namespace

void sweep_scans(trial& t) {
  const bk::stream& s = t.s;
  const bk::any_vector value_rows = make_values(s, t.value, t.rows);
  bk::any_vector out_rows = t.array(t.value);
  const bk::column values = value_rows.view();
  const bk::mutable_column out = out_rows.view();
  const bk::input_column zero = zero_of(t.value);
  const auto race = [&](const char* call, job which, std::size_t results, const action& work) {
    t.race_to({slice_of(out, 0, results)}, call, ours(work),
              t.host.peers(which, {.values = values, .out_values = out}),
              {(t.rows + results) * t.value.bytes()});
  };
  race("inclusive_scan", job::inclusive_scan, t.rows, [&] { bk::inclusive_scan(s, values, out); });
  race("reduce", job::reduce, 1, [&] { bk::reduce(s, values, out, zero); });
  if (!t.every_call) return;
  race("exclusive_scan", job::exclusive_scan, t.rows,
       [&] { bk::exclusive_scan(s, values, out, zero); });
}

void sweep_runs(trial& t) {
  const bk::stream& s = t.s;
  const bk::any_vector key_rows = make_runs(s, t), value_rows = make_values(s, t.value, t.rows);
  bk::any_vector out_keys = t.array(t.key), out_values = t.array(t.value);
  bk::any_vector index_rows{s, t.rows + 1, index_type};
  const bk::column keys = key_rows.view(), values = value_rows.view();
  const operands all{keys, values, out_keys.view(), out_values.view()};

  const std::size_t runs = bk::unique_by_key(s, keys, bk::counting<std::uint32_t>{0, t.rows},
                                             all.out_keys, index_rows.view())
                               .get();
  const bk::mutable_column run_keys = slice_of(all.out_keys, 0, runs);
  const bk::mutable_column run_values = slice_of(all.out_values, 0, runs);
  const demand compacting{keys.bytes() + values.bytes() + run_keys.bytes() + run_values.bytes()};
  t.race_to({run_keys, run_values}, "reduce_by_key",
            ours([&] { bk::reduce_by_key(s, keys, values, all.out_keys, all.out_values); }),
            t.host.peers(job::reduce_by_key, all), compacting);
  t.race_to({run_keys, run_values}, "unique_by_key",
            ours([&] { bk::unique_by_key(s, keys, values, all.out_keys, all.out_values); }),
            t.host.peers(job::unique_by_key, all), compacting);
  t.race_to({all.out_values}, "inclusive_scan_by_key",
            ours([&] { bk::inclusive_scan_by_key(s, keys, values, all.out_values); }),
            t.host.peers(job::scan_by_key, all), {keys.bytes() + 2 * values.bytes()});

  if (t.key == index_type) {
    const bk::column offsets = slice_of(index_rows.view(), 0, runs + 1);
    bk::iota(s, slice_of(index_rows.view(), runs, 1), static_cast<std::int64_t>(t.rows));
    const bk::input_column zero = zero_of(t.value);
    t.race_to({run_values}, "segmented_reduce",
              ours([&] { bk::segmented_reduce(s, values, offsets, run_values, zero); }),
              t.host.peers(job::segmented_reduce, {offsets, values, {}, run_values}),
              {offsets.bytes() + values.bytes() + run_values.bytes()});
  }
  const bk::mutable_column lengths = slice_of(index_rows.view(), 0, t.rows);
  t.race_to({run_keys, slice_of(lengths, 0, runs)}, "run_length_encode",
            ours([&] { bk::run_length_encode(s, keys, all.out_keys, lengths); }),
            t.host.peers(job::run_length_encode, {keys, {}, all.out_keys, lengths}),
            {keys.bytes() + run_keys.bytes() + runs * index_type.bytes()});
}

void sweep_sorts(trial& t) {
  const bk::stream& s = t.s;
  const bk::any_vector key_rows = make_keys(s, t);
  bk::any_vector value_rows = t.array(t.value);
  if (t.value == index_type) bk::iota(s, value_rows.view());
  bk::any_vector out_keys = t.array(t.key), out_values = t.array(t.value);
  const operands all{key_rows.view(), value_rows.view(), out_keys.view(), out_values.view()};
  const action unsort = [&] {
    bk::copy(s, all.keys, all.out_keys);
    bk::copy(s, all.values, all.out_values);
  };
  const auto peers = [&](job which, const operands& on) {
    std::vector<runner> found = t.host.peers(which, on);
    for (runner& peer : found) peer.prepare = unsort;
    return found;
  };
  // A pass for each byte that it takes to tell the rows apart, and one move of each value.
  const std::size_t passes = std::min<std::size_t>(t.key.bytes(), std::bit_width(t.rows) / 8 + 1);
  const demand sorting{2 * passes * t.rows * (t.key.bytes() + index_type.bytes()), t.rows,
                       all.values.bytes()};

  t.race_to({all.out_keys, all.out_values}, "sort_by_key",
            ours([&] { bk::sort_by_key(s, all.out_keys, all.out_values); }, unsort),
            peers(job::sort_by_key, all), sorting);
  if (t.value != index_type) return;
  if (t.every_call) {
    t.race_to({all.out_values}, "argsort", ours([&] { bk::argsort(s, all.keys, all.out_values); }),
              peers(job::sort_by_key, all), sorting);
  }
  if (const auto rivals = peers(job::sort, {all.keys, {}, all.out_keys}); !rivals.empty()) {
    t.race_to({all.out_keys}, "sort", ours([&] { bk::sort(s, all.out_keys); }, unsort), rivals,
              {2 * passes * all.keys.bytes()});
  }
  const bk::any_vector queries = make_queries(s, t, all.keys, t.rows);
  const auto rivals =
      t.host.peers(job::lower_bound, {all.out_keys, queries.view(), {}, all.out_values});
  if (rivals.empty()) return;
  unsort();
  bk::sort(s, all.out_keys);
  t.race_to({all.out_values}, "lower_bound",
            ours([&] { bk::lower_bound(s, all.out_keys, queries.view(), all.out_values); }), rivals,
            {all.keys.bytes() + all.values.bytes(), t.rows, all.keys.bytes()});
}

void sweep_moves(trial& t) {
  const bk::stream& s = t.s;
  const bk::any_vector value_rows = make_values(s, t.value, t.rows);
  bk::any_vector out_rows = t.array(t.value);
  const bk::column values = value_rows.view();
  const bk::mutable_column out = out_rows.view();

  const auto choices = bk::testing::uniform<int>(s, t.rows, 1, 0, 99);
  std::vector<bk::flag> chosen(100);
  std::fill_n(chosen.begin(), static_cast<int>(100 * t.hits), 1);
  const auto flags = bk::gather(s, bk::vector<bk::flag>{s, chosen}, choices);
  const bk::mutable_column kept = slice_of(out, 0, bk::detail::count_flags(s, flags));
  t.race_to({kept}, "copy_if", ours([&] { bk::copy_if(s, values, flags, out); }),
            t.host.peers(job::copy_if, {flags, values, {}, out}),
            {values.bytes() + t.rows + kept.bytes()});
  if (t.hits != 0.5) return;

  bk::vector<std::uint32_t> shuffled{s, t.rows};
  bk::argsort(s, make_distinct(s, index_type, t.rows, 0).view(), bk::mutable_column{shuffled});
  const operands moved{shuffled, values, {}, out};
  const demand moving{2 * values.bytes() + moved.keys.bytes(), t.rows, values.bytes()};
  t.race_to({out}, "gather", ours([&] { bk::gather(s, values, moved.keys, out); }),
            t.host.peers(job::gather, moved), moving);
  const auto scatter = [&](const char* call, job which, bk::duplicates repeats) {
    t.race_to({out}, call, ours([&] { bk::scatter(s, values, moved.keys, out, repeats); }),
              t.host.peers(which, moved), moving);
  };
  scatter("scatter", job::scatter, bk::duplicates::ordered);
  scatter("scatter, duplicates::any", job::scatter_any, bk::duplicates::any);

  const bk::any_vector others = copy_of(s, values);
  t.race_to({out}, "transform",
            ours([&] { bk::transform(s, others.view(), values, out, bk::operation::plus); }),
            t.host.peers(job::transform, {others.view(), values, {}, out}), {3 * values.bytes()});
  t.race("copy", ours([&] { bk::copy(s, values, out); }), {}, {2 * values.bytes()});
  std::vector<std::byte> row(t.value.bytes());
  row[0] = std::byte{1};
  t.race("fill", ours([&] { bk::fill(s, out, {row.data(), 1, t.value, bk::device::cpu()}); }), {},
         {values.bytes()});
  if (t.value.width == 1) t.race("iota", ours([&] { bk::iota(s, out); }), {}, {values.bytes()});
}

}  // namespace sweep

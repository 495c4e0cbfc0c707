// The scenarios of the calls on arrays.
#include "trial.hpp"

namespace {

template <class Keys>
auto unique_parts(const bk::stream& s, const Keys& keys, bk::order order, bk::group_plan plan) {
  auto [distinct_keys, first, inverse, counts] = bk::unique(
      s, keys, {.order = order, .first = true, .inverse = true, .counts = true, .tuning = {plan}});
  return std::tuple{std::move(distinct_keys), std::move(first), std::move(inverse),
                    std::move(counts)};
}

template <class Key>
void groups(trial& t, const inputs<Key>& in) {
  using namespace bk::agg;  // NOLINT(google-build-using-namespace)
  using enum bk::group_plan;
  for (const bk::group_plan plan : {automatic, one_pass, two_passes}) {
    t.read(CALL(unique_parts(s, in.keys, bk::order::first_seen, plan)));
    t.read(CALL(bk::group_by(s, in.keys, {.tuning = {plan}}, sum(in.values))));
    t.read(CALL(bk::group_by(s, in.keys, {.order = bk::order::sorted, .tuning = {plan, 1}}, count(),
                             min(in.reals), argmax(in.values), first(in.rows), last(in.keys))));
  }
  t.read(CALL(bk::unique(s, in.keys, {.order = bk::order::sorted}).keys));
  t.read(CALL(unique_parts(s, std::tie(in.keys, in.mask), bk::order::sorted, automatic)));
  t.read(CALL(bk::group_by(s, in.keys, {.reproducible = true}, sum(in.reals), mean(in.reals),
                           variance(in.reals, 0))));
  t.read([&](const bk::stream& s) {
    auto [keys, highest] = bk::group_by(s, in.keys, {.order = bk::order::any}, max(in.values));
    bk::sort_by_key(s, keys, highest);
    return std::tuple{std::move(keys), std::move(highest)};
  });
}
STRESS_SCENARIO(groups);

auto both_sides(bk::join_result rows) {
  return std::tuple{std::move(rows.left), std::move(rows.right)};
}

template <class Key>
void joins(trial& t, const inputs<Key>& in) {
  using enum bk::join_kind;
  const auto right = in.few_others();
  t.read(CALL(bk::isin(s, in.keys, in.others)));
  t.read(CALL(bk::join_size(s, in.keys, in.others)));
  for (const bk::join_kind kind : {inner, left, full, semi, anti}) {
    t.read(CALL(both_sides(bk::join(s, in.keys, right, kind))));
  }
  const auto distinct_keys = t.make(CALL(bk::unique(s, in.others).keys));
  t.read(CALL(both_sides(bk::inner_join(s, in.keys, distinct_keys))));
  t.read(CALL(both_sides(bk::full_join(s, right, in.keys))));
  t.read(CALL(bk::semi_join(s, std::tie(in.keys, in.mask), std::tie(in.keys, in.mask))));

  const auto index = t.make(CALL(bk::join_index{s, right}));
  t.read(CALL(both_sides(index.probe(s, in.keys, full).rows(s))));
  const auto matches = t.make(CALL(index.probe(s, in.keys, left)));
  t.read(CALL(both_sides(matches.rows(s, matches.size() / 3, 1000))));
}
STRESS_SCENARIO(joins);

template <class Key>
void sorts(trial& t, const inputs<Key>& in) {
  auto keys = t.make(CALL(bk::copy(s, in.keys)));
  auto reals = t.make(CALL(bk::copy(s, in.reals)));
  t.change(CALL(bk::sort_by_key(s, reals, keys)));
  t.change(CALL(bk::sort_by_key(s, keys, reals, bk::sort_order::descending)));
  t.read(CALL(std::tie(keys, reals)));
  t.change(CALL(bk::sort(s, keys)));
  t.read(CALL(bk::argsort(s, in.keys)));
  t.read(
      CALL(std::tuple{bk::lower_bound(s, keys, in.others), bk::upper_bound(s, keys, in.others)}));

  t.read(CALL(bk::gather(s, in.keys, in.rows)));
  t.read(CALL(bk::copy_if(s, in.keys, in.mask)));
  t.change(CALL(bk::scatter(s, in.keys, in.rows, bk::into(keys))));
  t.change(CALL(bk::iota(s, reals, 0.5, 2)));
  t.read(CALL(std::tuple{bk::copy(s, keys), bk::transform(s, reals, in.reals, bk::maximum{})}));
  t.change(CALL(bk::fill(s, reals, 1.5)));
  t.read(CALL(std::tie(reals)));
}
STRESS_SCENARIO(sorts);

template <class Key>
void scans(trial& t, const inputs<Key>& in) {
  auto keys = t.make(CALL(bk::copy(s, in.keys)));
  auto offsets =
      t.make(CALL(bk::copy(s, in.rows.slice(0, std::min(in.rows.size(), in.distinct_keys)))));
  t.change(CALL(bk::sort(s, keys)));
  t.change(CALL(bk::sort(s, offsets)));
  t.read(CALL(bk::inclusive_scan(s, in.values)));
  t.read(CALL(bk::exclusive_scan(s, in.keys, Key{}, bk::maximum{})));
  t.read(CALL(bk::inclusive_scan_by_key(s, keys, in.reals, bk::minimum{})));
  t.read(CALL(bk::exclusive_scan_by_key(s, keys, in.rows, 5)));
  t.read(CALL(bk::reduce(s, in.rows)));
  t.read(CALL(bk::segmented_reduce(s, in.values, offsets)));
  t.read(CALL(bk::reduce_by_key(s, keys, in.values)));
  t.read(CALL(bk::run_length_encode(s, keys)));
  t.read(CALL(bk::unique_by_key(s, keys, in.keys)));
}
STRESS_SCENARIO(scans);

}  // namespace

// The CPU's peer builds a map of the right side and looks the left side up. That is a join only
// if the right keys differ, so other joins have no peer. It writes to memory that it already has,
// and lists no left rows.
#include "batch_map.hpp"

namespace sweep {
namespace {

/// What a full join adds to the lookups: a list of the right rows that none found.
void list_unmatched(const std::int64_t* matches, const bk::flag* found, std::size_t left_rows,
                    std::vector<bk::flag>& matched, std::int64_t* unmatched) {
  std::ranges::fill(matched, 0);
  bk::flag* marks = matched.data();
  for (std::size_t i = 0; i < left_rows; ++i) marks[matches[i]] |= found[i];
  for (std::int64_t row = 0, end = std::ssize(matched); row < end; ++row) {
    *unmatched = row;
    unmatched += 1 - marks[row];
  }
}

/// What retrieving adds to the lookups, if no key repeats: the values that were found, and offsets.
void pack_found(std::int64_t* values, const bk::flag* found, std::size_t rows,
                std::int64_t* offsets) {
  std::int64_t size = 0;
  for (std::size_t i = 0; i < rows; ++i) {
    values[offsets[i] = size] = values[i];
    size += found[i];
  }
}

}  // namespace

void sweep_joins(trial& t) {
  const bk::stream& s = t.s;
  scenario right_side = t;
  if (t.held > 0) right_side.rows = t.held;
  const bk::any_vector right_rows = make_keys(s, right_side);
  const bk::column right = right_rows.view();
  const bk::any_vector distinct = std::move(bk::unique(s, bk::key_columns{right}).keys[0]);
  const bk::any_vector left_rows = make_queries(s, t, distinct.view(), t.rows);
  const bk::column left = left_rows.view();
  // So many left rows make about one pair a row.
  const bk::column joined =
      slice_of(left, 0, std::max<std::size_t>(t.rows * distinct.size() / right.size, 1));
  const bk::any_vector payload = make_values(s, t.value, right.size);
  bk::vector<std::int64_t> numbers{s, std::max(t.rows, right.size)};
  bk::vector<bk::flag> found{s, t.rows};

  const batch_maps maps = peer_maps(s, t.key, t.value);
  const map_step build = [&](batch_map& map) {
    map.reset(distinct.size());
    map.insert(right, payload.view());
  };
  const auto probe = [&](const bk::column& keys) -> map_step {
    return [&, keys](batch_map& map) { map.find(keys, numbers, found); };
  };
  const auto both = [&](const bk::column& keys) {
    return runners_of(maps, [&, keys](batch_map& map) { build(map), probe(keys)(map); });
  };
  const demand probing = t.hashing(t.key.bytes() + 8, distinct.size(), false);
  const demand building{right.bytes() + probing.bytes, right.size + joined.size, probing.footprint,
                        true};

  t.race("isin", ours([&] { bk::isin(s, left, right, found); }), both(left), building);
  if (t.hits == 1) require(bk::detail::count_flags(s, found) == t.rows, "all members are found");
  const auto if_distinct = [&](const std::vector<runner>& peers) {
    return right.size == distinct.size() ? peers : std::vector<runner>{};
  };
  const auto join = [&](const char* call, bk::join_kind kind) {
    t.race(call, ours([&] { static_cast<void>(bk::join(s, joined, right, kind)); }),
           if_distinct(both(joined)), building);
  };
  join("inner_join", bk::join_kind::inner);

  const bk::join_index index{s, right};
  t.race("join_index::join", ours([&] { static_cast<void>(index.join(s, joined)); }),
         if_distinct(runners_of(maps, probe(left))), probing);
  if (t.every_call) {
    t.race("join_index::probe", ours([&] { static_cast<void>(index.probe(s, joined).rows(s)); }),
           if_distinct(runners_of(maps, probe(left))), probing);
  }
  if (t.held > 0 || t.hits != 1) return;

  std::optional<bk::any_key_index> ids;
  t.race("key_index::encode",
         ours([&] { ids.emplace(s, std::vector{t.key}).encode(s, right, numbers); }),
         runners_of(maps,
                    [&](batch_map& map) {
                      map.reset(0);
                      map.insert_and_find(right, payload.view(), numbers);
                    }),
         {right.bytes() + 8 * right.size, right.size, probing.footprint, true});
  require(ids->size() == distinct.size(), "each key gets one id");
  if (!t.every_call) return;

  join("left_join", bk::join_kind::left);
  bk::vector<std::int64_t> more{s, maps.empty() ? 0 : numbers.size() + 1};
  const auto right_numbers =
      bk::copy(s, bk::counting{std::uint64_t{0}, maps.empty() ? 0 : right.size});
  std::vector<bk::flag> matched(right_numbers.size());
  t.race("full_join",
         ours([&] { static_cast<void>(bk::join(s, joined, right, bk::join_kind::full)); }),
         if_distinct(runners_of(maps,
                                [&](batch_map& map) {
                                  map.reset(distinct.size());
                                  map.insert(right, right_numbers);
                                  probe(joined)(map);
                                  list_unmatched(numbers.data(), found.data(), joined.size, matched,
                                                 more.data());
                                })),
         building);
  join("semi_join", bk::join_kind::semi);
  join("anti_join", bk::join_kind::anti);
  t.race("key_index::lookup", ours([&] { ids->lookup(s, left, numbers); }),
         runners_of(maps, probe(left)), probing);
  ids->lookup(s, left, numbers);
  t.race("key_index::decode", ours([&] { static_cast<void>(ids->decode(s, numbers)); }), {},
         {probing.bytes, t.rows, right.bytes()});
  bk::any_multimap multimap{s, {t.key}, t.value};
  t.race("multimap::insert, retrieve", ours([&] {
           multimap.clear(s);
           multimap.insert(s, right, payload.view());
           static_cast<void>(multimap.retrieve(s, left));
         }),
         runners_of(maps,
                    [&](batch_map& map) {
                      build(map);
                      probe(left)(map);
                      pack_found(numbers.data(), found.data(), left.size, more.data());
                    }),
         building);
  t.race("multimap::count_each", ours([&] { multimap.count_each(s, left, numbers); }),
         runners_of(maps, probe(left)), probing);
}

}  // namespace sweep

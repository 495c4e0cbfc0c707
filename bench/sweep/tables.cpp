#include <map>

#include "batch_map.hpp"

namespace sweep {
namespace {

class our_map final : public batch_map {
 public:
  explicit our_map(const trial& t) : batch_map{"bykey"}, s_{t.s}, type_{t.key} {
    if (t.value.width > 0) type_.value = t.value;
  }

  void reset(std::size_t capacity, bool) override {
    table_.reset();
    type_.grows = capacity == 0;
    table_.emplace(s_, type_, capacity);
  }
  void insert(const bk::column& keys, const bk::column& values, when_present what) override {
    const bk::table_rows rows = type_.value ? bk::table_rows{keys, values} : bk::table_rows{keys};
    if (what == when_present::keep) table_->insert(s_, rows);
    if (what == when_present::assign) table_->insert_or_assign(s_, rows);
    if (what == when_present::add) table_->insert_or_apply(s_, rows, bk::operation::plus);
  }
  void insert_and_find(const bk::column& keys, const bk::column& values,
                       const bk::mutable_column& stored) override {
    table_->insert_and_find(s_, {keys, values}, stored);
  }
  void find(const bk::column& keys, const std::optional<bk::mutable_column>& values,
            const bk::mutable_column& found) const override {
    table_->find(s_, keys, {.values = type_.value ? values : std::nullopt, .found = found});
  }
  void erase(const bk::column& keys) override { table_->erase(s_, keys); }
  void items(const bk::mutable_column& keys, const bk::mutable_column& values) const override {
    table_->items(s_, keys, values);
  }
  void rehash(std::size_t capacity) override { table_->rehash(s_, capacity); }
  std::size_t size() const override { return table_->size(s_).get(); }

  bk::table& table() { return *table_; }

 private:
  bk::stream s_;
  bk::table_type type_;
  std::optional<bk::table> table_;
};

/// Our table and its peers, taken through the same steps.
class table_trial {
 public:
  explicit table_trial(trial& t) : t_{t}, peers_{peer_maps(t.s, t.key, t.value)} {}

  void build_and_query() {
    const bk::any_vector keys = make_keys(t_.s, t_);
    const std::size_t room = distinct_keys(t_);
    const auto insert = [&](when_present what) -> map_step {
      return [&, what](batch_map& map) { map.insert(keys.view(), values(t_.rows), what); };
    };
    const map_step fill = insert(when_present::keep);
    const map_step empty = [&](batch_map& map) { map.reset(room); };
    const map_step empty_shared = [&](batch_map& map) { map.reset(room, true); };
    const map_step grown = [&](batch_map& map) { map.reset(0), fill(map); };
    const map_step full = [&](batch_map& map) { empty(map), fill(map); };
    const demand writing = t_.hashing(row_bytes_, room, true);

    if (t_.hits == 1) {
      race("insert", writing, fill, empty_shared);
      race("insert, growing", writing, grown);
      if (t_.value.width > 0)
        race("insert_or_apply", writing, insert(when_present::add), empty_shared);
      race("erase", writing, [&](batch_map& map) { map.erase(keys.view()); }, full);
    }
    if (t_.every_call) {
      race("insert, growing by 61 batches", writing, [&](batch_map& map) {
        map.reset(0);
        const std::size_t batch = t_.rows / 61 + 1;
        for (std::size_t done = 0; done < t_.rows; done += batch) {
          const std::size_t count = std::min(batch, t_.rows - done);
          map.insert(slice_of(keys.view(), done, count), values(count));
        }
      });
      race(
          "insert_and_find", writing,
          [&](batch_map& map) { map.insert_and_find(keys.view(), values_.view(), stored_.view()); },
          empty);
      race("rehash", writing, [&](batch_map& map) { map.rehash(2 * room); }, full);
    }
    each(full);
    for (const auto& peer : peers_) require(peer->size() == ours_.size(), "the sizes agree");
    const bk::any_vector queries = make_queries(t_.s, t_, keys.view(), t_.rows);
    find(room, [&](batch_map&) { return queries.view(); });
    if (t_.every_call) query_more(queries.view(), insert(when_present::assign));
  }

  /// Each run takes other keys, so that none finds its buckets in a cache.
  void batches_on_a_large_table() {
    const std::size_t all = most_runs * t_.rows;
    const bk::any_vector held = make_distinct(t_.s, t_.key, t_.held, 0);
    const bk::any_vector held_values = make_values(t_.s, t_.value, t_.held);
    each([&](batch_map& map) { map.reset(t_.held + all); });
    for (std::size_t round = 1; t_.erased && round <= 4; ++round) {
      const bk::any_vector passing = make_distinct(t_.s, t_.key, t_.held, round * t_.held + all);
      each([&](batch_map& map) {
        map.insert(passing.view(), held_values.view());
        map.insert(slice_of(held.view(), 0, round * t_.held / 8),
                   slice_of(held_values.view(), 0, round * t_.held / 8));
        map.erase(passing.view());
      });
    }
    each([&](batch_map& map) { map.insert(held.view(), held_values.view()); });

    std::map<batch_map*, std::size_t> runs;
    const auto next_of = [&](const bk::any_vector& keys, batch_map& map) {
      return slice_of(keys.view(), runs[&map]++ % most_runs * t_.rows, t_.rows);
    };
    const bk::any_vector queries = make_queries(t_.s, t_, held.view(), all);
    find(t_.held, [&](batch_map& map) { return next_of(queries, map); });

    const bk::any_vector fresh = make_distinct(t_.s, t_.key, all, t_.held);
    const map_step insert = [&](batch_map& map) {
      map.insert(next_of(fresh, map), values_.view());
    };
    const demand writing = t_.hashing(row_bytes_, t_.held, true);
    race("insert", writing, insert);
    for (int run = 0; run < most_runs; ++run) each(insert);
    require(ours_.size() == t_.held + all, "every key goes in");
    race("erase", writing, [&](batch_map& map) { map.erase(next_of(fresh, map)); });
  }

 private:
  bk::column values(std::size_t count) const { return slice_of(values_.view(), 0, count); }

  void each(const map_step& step) {
    step(ours_);
    for (const auto& peer : peers_) step(*peer);
  }

  void race(
      const char* call, const demand& least, const map_step& work,
      const map_step& prepare = [](batch_map&) {}) {
    t_.race(call, ours([&] { work(ours_); }, [&] { prepare(ours_); }),
            runners_of(peers_, work, prepare), least);
  }

  void find(std::size_t keys, const std::function<bk::column(batch_map&)>& queries) {
    race("find", t_.hashing(row_bytes_ + 1, keys, false),
         [&](batch_map& map) { map.find(queries(map), stored_.view(), found_); });
    if (t_.hits != 0 && t_.hits != 1) return;
    ours_.find(queries(ours_), {}, found_);
    require(bk::detail::count_flags(t_.s, found_) == (t_.hits == 1 ? t_.rows : 0),
            "hits are found and misses are not");
  }

  void query_more(const bk::column& queries, const map_step& assign) {
    const demand reading = t_.hashing(t_.key.bytes(), t_.rows, false);
    const map_step contains = [&](batch_map& map) { map.find(queries, {}, found_); };
    race("contains", reading, contains);
    t_.race("count", ours([&] { ours_.table().count(t_.s, queries); }),
            runners_of(peers_, contains), reading);
    bk::any_vector listed = t_.array(t_.key);
    race("items", {t_.rows * row_bytes_ + ours_.table().bytes()},
         [&](batch_map& map) { map.items(listed.view(), stored_.view()); });
    race("insert_or_assign, present", t_.hashing(row_bytes_, t_.rows, true), assign);
  }

  trial& t_;
  our_map ours_{t_};
  batch_maps peers_;
  std::size_t row_bytes_ = t_.key.bytes() + t_.value.bytes();
  const bk::any_vector values_ = make_values(t_.s, t_.value, t_.rows);
  bk::any_vector stored_ = t_.array(t_.value);
  bk::vector<bk::flag> found_{t_.s, t_.rows};
};

}  // namespace

void sweep_tables(trial& t) {
  table_trial tables{t};
  if (t.held > 0) return tables.batches_on_a_large_table();
  tables.build_and_query();
}

}  // namespace sweep

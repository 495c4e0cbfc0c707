// A change takes two steps. First every owner receives its rows and makes room for them, and any
// of that may fail. Past a checkpoint, each applies them to its shard, which cannot fail: the shard
// is a static table that only the first step grows.
//
// A team of one has nothing to send or agree on, so its shard is a growing table, called directly.
#include <bykey/mpi/sharded_table.hpp>

#include <algorithm>
#include <cmath>

#include <bykey/runtime/arguments.hpp>
#include <bykey/unique.hpp>

#include "delivery.hpp"
#include "spare_memory.hpp"

namespace bykey::mpi {

using namespace detail;
using bykey::detail::argument_checker;

namespace {

/// A rank's share of `keys` keys, with six standard deviations to spare.
std::size_t share_of(std::size_t keys, int ranks) {
  const std::size_t mean = keys / ranks;
  return ranks == 1 ? keys : mean + static_cast<std::size_t>(6 * std::sqrt(mean));
}

void describe_type(collective& call, const table_type& type) {
  call.describe("keys ", type.key);
  if (type.value) call.describe(", values ", *type.value);
}

std::vector<any_vector> items_of(const stream& s, const table& source) {
  const std::size_t size = source.size(s).get();
  std::vector<any_vector> items;
  const mutable_column keys = items.emplace_back(s, size, source.type().key).view();
  std::optional<mutable_column> values;
  if (source.type().value) values = items.emplace_back(s, size, *source.type().value).view();
  source.items(s, keys, values);
  return items;
}

/// The keys, or each of them once where that pays.
struct fewer_keys {
  fewer_keys(const stream& s, column keys, int ranks, std::size_t copies = copies_worth_combining)
      : rows{keys} {
    if (!combining_pays(s, keys, ranks, copies)) return;
    memory = std::move(bykey::unique(s, key_columns{keys}, {order::any}).keys[0]);
    rows = memory.view();
  }

  any_vector memory;
  column rows;
};

}  // namespace

sharded_table::sharded_table(const stream& s, const team& ranks, table_type type,
                             std::size_t capacity, table_options options)
    : ranks_{ranks}, shard_{collective::run("sharded_table", ranks, [&](collective& call) {
        if (!type.grows) fail(call.name, "the type does not grow, but a sharded table does");
        describe_type(call, type);
        call.checkpoint();
        number_ = call.state.tables_made++;
        type.grows = call.state.size == 1;
        // As full as a growing table gets.
        if (!type.grows) options.load_factor = options.load_factor.value_or(0.7);
        return table{s, type, share_of(capacity, call.state.size), options};
      })} {}

void sharded_table::check(collective& call, const stream& s, const column& keys) const {
  call.describe("table ", number_);
  if (s.device() != shard_.device()) {
    fail(call.name, "the table is on ", shard_.device(), ", but the stream is on ", s.device());
  }
  argument_checker{call.name, s}.array("keys", keys, shard_.type().key);
}

void sharded_table::make_room(const stream& s, const column& keys) {
  const std::size_t size = shard_.size(s).get();
  const std::size_t room = shard_.capacity() - size;
  // Ever tighter bounds on the new keys, at a rising cost. None is an estimate.
  std::size_t more = keys.size;
  if (more > room && size > 0) more -= shard_.count(s, keys).get();
  constexpr std::size_t copies_worth_counting = 2;
  if (more > room) more = std::min(more, fewer_keys{s, keys, 1, copies_worth_counting}.rows.size);
  // Doubling keeps the cost of all the copying linear.
  if (more > room) shard_.reserve(s, std::max(size + more, 2 * shard_.capacity()));
}

pending<insert_counts> sharded_table::run_insert(const char* name, const stream& s,
                                                 const table_rows& rows, std::string_view variant,
                                                 inserter insert) {
  return collective::run(name, ranks_, [&](collective& call) {
    if (rows.value_offset) fail(name, "the rows are pairs, not a column of keys and one of values");
    if (call.state.size == 1) return insert(shard_, s, rows);
    check(call, s, rows.keys);
    call.describe(variant);
    std::vector<column> columns{rows.keys};
    if (rows.values) {
      argument_checker{name, s}.array("values", *rows.values);
      argument_checker{name, s}.same_size("values", *rows.values, "keys", rows.keys);
      columns.push_back(*rows.values);
    }
    // An empty batch finds whatever else the shard would object to.
    table_rows none{slice(rows.keys, 0, 0)};
    if (rows.values) none.values = slice(*rows.values, 0, 0);
    pending<insert_counts> result = insert(shard_, s, none);

    std::vector<any_vector> combined;
    if (combining_pays(s, rows.keys, call.state.size)) {
      table mine{s, {shard_.type().key, shard_.type().value}};
      insert(mine, s, rows);
      combined = items_of(s, mine);
      columns = views_of(combined);
    }
    const delivery got = deliver(call, s, columns[0], std::span{columns}.subspan(1));
    combined.clear();
    table_rows owned{got.keys[0].view()};
    if (rows.values) owned.values = got.values[0].view();
    make_room(s, owned.keys);
    spare_memory spare{s};
    s.wait();

    const std::uint64_t all_rows = call.checkpoint(rows.keys.size).total;
    const insert_counts here = insert(shard_, s.with_memory(spare), owned).get();
    if (here.rejected > 0) fail<error>(name, "a shard had no room for ", here.rejected, " keys");
    const std::uint64_t inserted = call.checkpoint(here.inserted).total;
    return filled(s, std::move(result), {inserted, all_rows - inserted});
  });
}

pending<insert_counts> sharded_table::insert(const stream& s, const table_rows& rows,
                                             duplicates rule) {
  return run_insert("insert", s, rows, "", [=](table& into, const stream& on, const auto& batch) {
    return into.insert(on, batch, {rule});
  });
}

pending<insert_counts> sharded_table::insert_or_assign(const stream& s, const table_rows& rows,
                                                       duplicates rule) {
  return run_insert("insert_or_assign", s, rows, "",
                    [=](table& into, const stream& on, const auto& batch) {
                      return into.insert_or_assign(on, batch, {rule});
                    });
}

pending<insert_counts> sharded_table::insert_or_apply(const stream& s, const table_rows& rows,
                                                      operation which) {
  const char* variant = which == operation::plus      ? ", plus"
                        : which == operation::minimum ? ", minimum"
                                                      : ", maximum";
  return run_insert("insert_or_apply", s, rows, variant,
                    [=](table& into, const stream& on, const auto& batch) {
                      return into.insert_or_apply(on, batch, which);
                    });
}

pending<insert_counts> sharded_table::insert_or_apply(const stream& s, const table_rows& rows,
                                                      const bykey::detail::combiner& function) {
  return run_insert("insert_or_apply", s, rows, ", a function",
                    [&](table& into, const stream& on, const auto& batch) {
                      return into.insert_or_apply(on, batch, function);
                    });
}

pending<std::size_t> sharded_table::erase(const stream& s, column keys) {
  return collective::run("erase", ranks_, [&](collective& call) {
    if (call.state.size == 1) return shard_.erase(s, keys);
    check(call, s, keys);
    pending<std::size_t> result{s};
    const delivery got = deliver(call, s, fewer_keys{s, keys, call.state.size}.rows);
    spare_memory spare{s};
    s.wait();

    call.checkpoint();
    const std::size_t here = shard_.erase(s.with_memory(spare), got.keys[0].view()).get();
    return filled(s, std::move(result), call.checkpoint(here).total);
  });
}

pending<std::size_t> sharded_table::size(const stream& s) const {
  return collective::run("size", ranks_, [&](collective& call) {
    call.describe("table ", number_);
    pending<std::size_t> here = shard_.size(s);
    if (call.state.size == 1) return here;
    const std::size_t total = call.checkpoint(here.get()).total;
    return filled(s, std::move(here), total);
  });
}

void sharded_table::clear(const stream& s) {
  collective::run("clear", ranks_, [&](collective& call) {
    check(call, s, {nullptr, 0, shard_.type().key, s.device()});
    call.checkpoint();
    shard_.clear(s);
  });
}

void sharded_table::reserve(const stream& s, std::size_t capacity) {
  collective::run("reserve", ranks_, [&](collective& call) {
    call.describe("table ", number_);
    shard_.reserve(s, share_of(capacity, call.state.size));
  });
}

}  // namespace bykey::mpi

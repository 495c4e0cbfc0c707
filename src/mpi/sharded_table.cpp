// A change takes two steps. First every owner receives its rows and makes room for them, and any
// of that may fail. Past a checkpoint, each applies them to its shard, which cannot fail: the shard
// is a static table that only the first step grows. Where an owner has no room for its rows, both
// steps run on slices, and the keys travel once for each.
//
// A team of one has nothing to send or agree on, so its shard is a growing table, called directly.
#include <bykey/mpi/sharded_table.hpp>

#include <cmath>
#include <optional>

#include <bykey/runtime/arguments.hpp>

#include "shard_growth.hpp"
#include "spare_memory.hpp"
#include "turns.hpp"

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

/// Runs `apply` on the rows that `prepare` brings. If that lacks memory on any rank, does nothing
/// and gives false on all.
bool change_at_once(const team& ranks, const stream& s, function_ref<delivery()> prepare,
                    row_user apply) {
  delivery got;
  std::optional<spare_memory> spare;
  const bool fits = fits_in_memory(ranks, [&] {
    got = prepare();
    spare.emplace(s);
    s.wait();
  });
  if (fits && spare) apply(s.with_memory(*spare), rows_of(got));
  return fits;
}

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

pending<insert_counts> sharded_table::run_insert(const char* name, const stream& s,
                                                 const table_rows& rows, std::string_view variant,
                                                 inserter insert) {
  return collective::run(name, ranks_, [&](collective& call) {
    if (rows.value_offset) fail(name, "the rows are pairs, not a column of keys and one of values");
    if (call.state.size == 1) return insert(shard_, s, rows);
    check(call, s, rows.keys);
    call.describe(variant);
    if (rows.values) {
      argument_checker{name, s}.array("values", *rows.values);
      argument_checker{name, s}.same_size("values", *rows.values, "keys", rows.keys);
    }
    // An empty batch finds whatever else the shard would object to.
    table_rows none{slice(rows.keys, 0, 0)};
    if (rows.values) none.values = slice(*rows.values, 0, 0);
    pending<insert_counts> result = insert(shard_, s, none);

    const auto prepare = [&] {
      std::vector<column> columns = columns_of(rows);
      std::vector<any_vector> combined;
      if (combining_pays(s, rows.keys, call.state.size)) {
        table mine{s, {shard_.type().key, shard_.type().value}};
        insert(mine, s, rows);
        combined = items_of(s, mine);
        columns = columns_in(combined);
      }
      delivery got = deliver(call, s, columns[0], std::span{columns}.subspan(1));
      combined.clear();
      make_room(s, shard_, got.keys[0].view());
      return got;
    };
    std::uint64_t here = 0;
    const auto apply = [&](const stream& on, const table_rows& owned) {
      const insert_counts counts = insert(shard_, on, owned).get();
      if (counts.rejected > 0) {
        fail<error>(name, "a shard had no room for ", counts.rejected, " keys");
      }
      here += counts.inserted;
    };
    const std::uint64_t all_rows = call.checkpoint(rows.keys.size).total;
    if (!change_at_once(ranks_, s, prepare, apply)) {
      make_room_in_turns(call, ranks_, s, shard_, rows.keys);
      deliver_in_turns(call, ranks_, s, rows, apply);
    }
    const std::uint64_t inserted = call.checkpoint(here).total;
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
    const auto prepare = [&] {
      return deliver(call, s, fewer_keys{s, keys, call.state.size}.rows);
    };
    std::size_t here = 0;
    const auto apply = [&](const stream& on, const table_rows& owned) {
      here += shard_.erase(on, owned.keys).get();
    };
    if (!change_at_once(ranks_, s, prepare, apply)) {
      deliver_in_turns(call, ranks_, s, {keys}, apply);
    }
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

// The sharded table with run-time types. sharded_map.hpp has the typed calls over it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <bykey/mpi/team.hpp>
#include <bykey/table.hpp>

namespace bykey::mpi {

/// A growing map or set in which each rank holds the keys that it owns. Each rank passes a batch of
/// its own, and the effect is that of `table`'s call on all batches, laid end to end in rank order.
/// Counts are those of all ranks. Every call that takes a stream is collective, and may wait.
class sharded_table {
 public:
  /// Has room for about `capacity` keys in all. A `type` that does not grow throws.
  sharded_table(const stream& s, const team& ranks, table_type type, std::size_t capacity = 0,
                table_options options = {});

  /// The rows are a column of keys and, for a map, one of values.
  pending<insert_counts> insert(const stream& s, const table_rows& rows, duplicates rule = {});
  pending<insert_counts> insert_or_assign(const stream& s, const table_rows& rows,
                                          duplicates rule = {});
  pending<insert_counts> insert_or_apply(const stream& s, const table_rows& rows, operation which);
  pending<insert_counts> insert_or_apply(const stream& s, const table_rows& rows,
                                         const bykey::detail::combiner& function);

  /// Answers this rank's keys in their order. The fallback and the mask are this rank's own.
  void find(const stream& s, column keys, const lookup_options& options) const;
  pending<std::size_t> count(const stream& s, column keys) const;
  pending<std::size_t> erase(const stream& s, column keys);
  pending<std::size_t> size(const stream& s) const;

  void clear(const stream& s);
  /// Makes room for about `capacity` keys in all.
  void reserve(const stream& s, std::size_t capacity);

  const team& ranks() const { return ranks_; }
  /// This rank's keys. Calls on it are not collective.
  const table& shard() const { return shard_; }

 private:
  using inserter = function_ref<pending<insert_counts>(table&, const stream&, const table_rows&)>;

  pending<insert_counts> run_insert(const char* name, const stream& s, const table_rows& rows,
                                    std::string_view variant, inserter insert);
  void check(detail::collective& call, const stream& s, const column& keys) const;

  team ranks_;
  /// The same on all ranks: how many tables the team made before this one.
  std::uint64_t number_ = 0;
  table shard_;
};

}  // namespace bykey::mpi

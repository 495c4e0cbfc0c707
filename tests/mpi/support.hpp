// Every rank makes the same seeded input, passes its own piece, and compares what it gets with one
// process's result for the whole.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <bykey/mpi.hpp>
#include <bykey/testing.hpp>

namespace bk = bykey;
namespace mpi = bykey::mpi;
namespace agg = bykey::agg;
using namespace bykey::testing;
using Catch::Matchers::ContainsSubstring;

/// How the rows are dealt out.
enum class deal : std::uint8_t { even, uneven, all_to_the_last };

/// The ranks, with a way to deal out rows and to send them.
class scene {
 public:
  scene(const bk::stream& on, deal how = deal::even, mpi::team_options options = {})
      : s{on}, world{MPI_COMM_WORLD, options}, how_{how}, seed_{options.seed} {}

  /// Scenes 0 to 2 cover every deal, one round and many, and both ways to MPI.
  static scene numbered(const bk::stream& s, int number) {
    if (number == 0) return {s};
    if (number == 1) return {s, deal::uneven, {.seed = 7, .round_bytes = 20'000}};
    return {s, deal::all_to_the_last, {.round_bytes = 50'000, .staging = mpi::staging::always}};
  }

  /// This rank's piece.
  template <class T>
  bk::span<const T> mine(const bk::vector<T>& all) const {
    const std::size_t first = start_of(world.rank(), all.size());
    return all.slice(first, start_of(world.rank() + 1, all.size()) - first);
  }

  /// The rows of `values` whose keys this rank owns.
  template <class T>
  bk::vector<T> owned(const bk::key_columns& keys, const bk::vector<T>& values) const {
    const auto [rows, starts] = by_owner(keys);
    const std::size_t first = starts[world.rank()];
    return bk::gather(s, values, rows.slice(first, starts[world.rank() + 1] - first));
  }

  /// The rows, owner after owner, and where those of each start.
  std::pair<bk::vector<int>, std::vector<int>> by_owner(const bk::key_columns& keys) const {
    bk::vector<int> rows{s, keys.rows()};
    bk::vector<int> starts{s, static_cast<std::size_t>(world.size()) + 1};
    bk::partition_by_key(s, keys, rows, starts, seed_);
    return {std::move(rows), starts.to_host(s)};
  }

  bool is_last() const { return world.rank() == world.size() - 1; }

  bk::stream s;
  mpi::communicator world;

 private:
  std::size_t start_of(std::size_t rank, std::size_t rows) const {
    const std::size_t ranks = world.size();
    if (rank == ranks) return rows;
    if (how_ == deal::even) return rows * rank / ranks;
    if (how_ == deal::all_to_the_last || rank == 0) return 0;
    // Rank 0 has 90%, rank 1 of three or more has none, rank 2 of five has one row.
    return std::min(rows, rows * 9 / 10 + (rank < 3 ? 0 : (rank - 3) * rows / 20 + 1));
  }

  deal how_;
  std::uint64_t seed_;
};

/// Runs the rest of the test on each back end and in each scene.
#define EVERY_SCENE(name)                      \
  const bk::stream name##_on = BYKEY_STREAM(); \
  const int name##_number = GENERATE(0, 1, 2); \
  CAPTURE(name##_number);                      \
  const scene name = scene::numbered(name##_on, name##_number)

inline constexpr std::size_t rows_in_all = 20'000;

/// Keys that are sent as they are, keys that are combined first, and a few, often fewer than ranks.
enum class spread : std::uint8_t { seldom_repeated, skewed, three_rows };

#define EVERY_SPREAD() GENERATE(spread::seldom_repeated, spread::skewed, spread::three_rows)

template <class Key>
bk::vector<Key> keys_of(const bk::stream& s, spread how, std::uint64_t seed) {
  if (how == spread::skewed) return zipf<Key>(s, rows_in_all, seed, 3'000, 1.2);
  return sampled<Key>(s, how == spread::three_rows ? 3 : rows_in_all, seed, 2 * rows_in_all);
}

/// What `work` throws, or nothing.
template <class Error = bk::error, class Work>
std::string message_of(const Work& work) {
  try {
    work();
  } catch (const Error& thrown) {
    return thrown.what();
  }
  return {};
}

inline std::int64_t over_all_ranks(std::int64_t number, MPI_Op op) {
  MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT64_T, op, MPI_COMM_WORLD);
  return number;
}

#include "shard_growth.hpp"

#include <algorithm>
#include <random>

#include <bykey/any_hyperloglog.hpp>

#include "turns.hpp"

namespace bykey::mpi::detail {
namespace {

void grow_to(const stream& s, table& shard, std::size_t size) {
  // Doubling keeps the cost of all the copying linear.
  if (size > shard.capacity()) shard.reserve(s, std::max(size, 2 * shard.capacity()));
}

}  // namespace

void make_room(const stream& s, table& shard, const column& owned) {
  const std::size_t size = shard.size(s).get();
  const std::size_t room = shard.capacity() - size;
  // Ever tighter bounds on the new keys, at a rising cost. None is an estimate.
  std::size_t more = owned.size;
  if (more > room && size > 0) more -= shard.count(s, owned).get();
  constexpr std::size_t copies_worth_counting = 2;
  if (more > room) more = std::min(more, fewer_keys{s, owned, 1, copies_worth_counting}.rows.size);
  grow_to(s, shard, size + more);
}

void make_room_in_turns(collective& call, const team& ranks, const stream& s, table& shard,
                        const column& keys) {
  constexpr int precision = 14;
  constexpr double ten_standard_errors = 1.082;
  any_hyperloglog seen{s, keys.type, precision, std::random_device{}()};
  std::size_t absent = 0;
  deliver_in_turns(call, ranks, s, {keys}, [&](const stream& on, const table_rows& owned) {
    absent += owned.keys.size - shard.count(on, owned.keys).get();
    seen.add(on, owned.keys);
  });
  const auto distinct = static_cast<std::size_t>(seen.estimate(s).get() * ten_standard_errors) + 16;
  grow_to(s, shard, shard.size(s).get() + std::min(absent, distinct));
}

}  // namespace bykey::mpi::detail

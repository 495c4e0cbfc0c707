#include <functional>
#include <stdexcept>

#include "support.hpp"

namespace {

/// `work` throws an `Error` with the same message on all ranks. Returns that.
template <class Error = bk::invalid_argument>
std::string agreed_error(const std::function<void()>& work) {
  const std::string message = message_of<Error>(work);
  const auto hash = static_cast<std::int64_t>(std::hash<std::string>{}(message));
  CAPTURE(message);
  CHECK(over_all_ranks(hash, MPI_MIN) == hash);
  return message;
}

}  // namespace

TEST_CASE("bad input on one rank is thrown on all, and changes nothing") {
  const scene at{BYKEY_STREAM()};
  const bk::stream& s = at.s;
  const bk::vector<int> keys{s, {1, 2, 3}};
  const auto short_here = keys.slice(0, at.is_last() ? 2 : 3);
  mpi::sharded_map<int, int> map{s, at.world};
  const std::string where =
      at.world.size() > 1 ? " (on rank " + std::to_string(at.world.size() - 1) + ")" : "";

  CHECK(agreed_error([&] { map.insert(s, keys, short_here); }) ==
        "insert: values has 2 rows, but keys has 3" + where);
  bk::vector<int> values{s, short_here.size()};
  CHECK_THAT(agreed_error([&] { map.find(s, keys, bk::into(values)); }),
             ContainsSubstring("find: values has 2 rows"));
  CHECK_THAT(agreed_error([&] { (void)mpi::group_by(s, at.world, keys, agg::sum(short_here)); }),
             ContainsSubstring("group_by: values has 2 rows"));
  CHECK_THAT(agreed_error([&] { (void)mpi::unique(s, at.world, std::tie(keys, short_here)); }),
             ContainsSubstring("unique: a key column has 2 rows"));
  const bk::vector<float> reals{s, 3};
  const bk::column odd = at.is_last() ? bk::column{reals} : bk::column{keys};
  CHECK_THAT(agreed_error([&] { (void)mpi::inner_join(s, at.world, keys, odd); }),
             ContainsSubstring("type"));
  CHECK_THAT(agreed_error([&] { map.untyped().insert(s, {keys, odd}); }),
             ContainsSubstring("values has type float32, not int32"));
  CHECK(map.insert(s, keys, keys).get().inserted == 3);
}

TEST_CASE("ranks whose calls, types or options differ are told so") {
  const scene at{BYKEY_STREAM()};
  if (at.world.size() == 1) return;
  const bk::stream& s = at.s;
  const bool odd = at.is_last();
  const bk::vector<int> keys{s, {1, 2, 3}};
  const bk::vector<float> reals{s, 3};
  mpi::sharded_map<int, int> map{s, at.world};
  mpi::sharded_map<int, int> other{s, at.world};
  const auto check_names = [](const std::function<void()>& work, const char* a, const char* b) {
    CHECK_THAT(agreed_error(work), ContainsSubstring("the ranks differ") && ContainsSubstring(a) &&
                                       ContainsSubstring(b));
  };

  check_names([&] { odd ? (void)map.erase(s, keys) : (void)map.insert(s, keys, keys); },
              "calls insert(", "calls erase(");
  check_names([&] { odd ? (void)map.contains(s, keys) : (void)map.find(s, keys); }, "find",
              "contains");
  check_names([&] { (odd ? other : map).insert(s, keys, keys); }, "table 0", "table 1");
  const bk::operation which = odd ? bk::operation::maximum : bk::operation::plus;
  check_names([&] { map.untyped().insert_or_apply(s, {keys, keys}, which); }, "plus", "maximum");
  const bk::column either = odd ? bk::column{reals} : bk::column{keys};
  check_names([&] { mpi::sharded_table(s, at.world, {either.type}); }, "int32", "float32");
  check_names([&] { (void)mpi::unique(s, at.world, either); }, "int32", "float32");
  check_names([&] { (void)mpi::unique(s, at.world, keys, {.counts = odd}); }, "unique", "counts");
  check_names(
      [&] { (void)mpi::group_by(s, at.world, keys, odd ? agg::min(keys) : agg::max(keys)); },
      "max of int32", "min of int32");
  check_names([&] { mpi::communicator(MPI_COMM_WORLD, {.seed = odd}); }, "seed 0", "seed 1");
  CHECK(map.size(s).get() + other.size(s).get() == 0);
}

TEST_CASE("an exception of the caller's reaches ranks that are in a later call") {
  const scene at{BYKEY_STREAM()};
  if (at.world.size() == 1) return;
  const bk::vector<int> keys{at.s, {1, 2, 3}};
  mpi::sharded_set<int> set{at.s, at.world};
  const bool swallows = GENERATE(false, true);
  const auto work = [&] {
    if (at.is_last()) throw std::runtime_error{"no such file"};
    if (swallows) message_of([&] { set.count(at.s, keys); });
    set.insert(at.s, keys);
  };
  CHECK_THAT(agreed_error<bk::error>([&] { at.world.together(work); }),
             ContainsSubstring("no such file (on rank"));
  CHECK(set.insert(at.s, keys).get().inserted == 3);
}

TEST_CASE("memory may run out on one rank at any point") {
  limited_memory memory;
  const scene at{BYKEY_STREAM().with_memory(memory)};
  const bk::stream& s = at.s;
  const bk::vector keys = keys_of<int>(s, GENERATE(spread::seldom_repeated, spread::skewed), 1);
  const bk::vector values = sequence<int>(s, keys.size());
  const auto batch = at.mine(keys);
  mpi::sharded_map<int, int> map{s, at.world};
  map.insert(s, batch.slice(0, 100), at.mine(values).slice(0, 100));

  // Refuses the n-th allocation and all after it, for each n, until `work` gets through.
  struct running_out final : bk::memory_resource {
    bk::memory_resource* upstream = nullptr;
    std::size_t left = SIZE_MAX;

    void* allocate(const bk::stream& on, std::size_t bytes) override {
      if (left == 0) throw bk::out_of_memory{"refused"};
      --left;
      return upstream->allocate(on, bytes);
    }
    void deallocate(const bk::stream& on, void* block) override { upstream->deallocate(on, block); }
  };
  static running_out failing;
  failing.upstream = &memory;
  const auto check_each_point = [&](const std::function<void(const bk::stream&)>& work) {
    const auto before = map.items(s);
    for (std::size_t granted = 0;; ++granted) {
      failing.left = at.is_last() ? granted : SIZE_MAX;
      if (agreed_error<bk::out_of_memory>([&] { work(s.with_memory(failing)); }).empty()) {
        CHECK(granted > 0);
        return;
      }
      CHECK_THAT(map.items(s), equals_as_map(s, before));
    }
  };

  check_each_point([&](auto on) { map.insert_or_apply(on, batch, at.mine(values), bk::plus{}); });
  CHECK(map.size(s).get() == bk::unique(s, keys).keys.size());
  check_each_point([&](auto on) { map.find(on, batch, -1); });
  if (at.world.size() > 1) check_each_point([&](auto on) { map.erase(on, batch); });
  if (at.world.size() > 2) return;
  check_each_point(
      [&](auto on) { (void)mpi::group_by(on, at.world, batch, agg::variance(batch)); });
  check_each_point([&](auto on) { (void)mpi::unique(on, at.world, batch, {.inverse = true}); });
  check_each_point([&](auto on) { (void)mpi::inner_join(on, at.world, batch, batch.slice(0, 9)); });
}

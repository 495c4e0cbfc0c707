#include "custom_cases.hpp"

#include <cuda_runtime.h>

TEST_CASE("a table grows with the keys that a graph has put in", "[table]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const auto keys = distinct<int>(s, 100, 1);
  bk::hash_set<int> set{s, 1000};
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  REQUIRE(cudaStreamBeginCapture(s.native(), cudaStreamCaptureModeGlobal) == cudaSuccess);
  const auto counts = set.insert(s, keys);
  REQUIRE(cudaStreamEndCapture(s.native(), &graph) == cudaSuccess);
  REQUIRE(cudaGraphInstantiate(&replay, graph) == cudaSuccess);
  set.clear(s);
  REQUIRE(cudaGraphLaunch(replay, s.native()) == cudaSuccess);
  set.reserve(s, 10'000);
  CHECK(set.count(s, keys).get() == counts.get().inserted);
  CHECK(set.size(s).get() == keys.size());
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
}

TEST_CASE("captured calls replay on new keys and keep the old ones", "[table]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  constexpr std::size_t count = 200'000;
  bk::static_map<std::uint64_t, std::uint32_t> map{s, 3 * count, EVERY_PLAN()};
  bk::vector<std::uint64_t> keys{s, count};
  bk::vector<std::uint32_t> out{s, count};
  const auto rows = sequence<std::uint32_t>(s, count);
  s.wait();

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  REQUIRE(cudaStreamBeginCapture(s.native(), cudaStreamCaptureModeGlobal) == cudaSuccess);
  const auto counts = map.insert(s, keys, rows);
  const auto added = map.insert_or_apply(s, keys, rows, bk::plus{});
  map.find(s, keys, bk::into(out));
  const auto erased = map.erase(s, keys.slice(0, 10));
  const auto size = map.size(s);
  REQUIRE(cudaStreamEndCapture(s.native(), &graph) == cudaSuccess);
  REQUIRE(cudaGraphInstantiate(&replay, graph) == cudaSuccess);

  for (std::size_t round = 0; round < 3; ++round) {
    const auto fresh = distinct<std::uint64_t>(s, count, 1, round * count);
    REQUIRE(cudaMemcpyAsync(keys.data(), fresh.data(), 8 * count, cudaMemcpyDefault, s.native()) ==
            cudaSuccess);
    REQUIRE(cudaGraphLaunch(replay, s.native()) == cudaSuccess);
    REQUIRE(counts.get() == bk::insert_counts{count, 0, 0});
    REQUIRE(added.get() == bk::insert_counts{0, count, 0});
    REQUIRE(erased.get() == 10);
    REQUIRE(size.get() == (round + 1) * (count - 10));
    REQUIRE_THAT(out, equals(s, sequence<std::uint32_t>(s, count, 0, 2)));
  }
  REQUIRE(map.count(s, distinct<std::uint64_t>(s, 3 * count, 1)).get() == 3 * (count - 10));
  REQUIRE(cudaGraphExecDestroy(replay) == cudaSuccess);
  REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
}

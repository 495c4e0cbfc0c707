#include <cuda_runtime.h>

#include "own_code.hpp"

namespace {

bk::vector<int> running_xor(const bk::stream& s, const bk::vector<int>& values) {
  return bk::inclusive_scan(s, values, [] BYKEY_HOST_DEVICE(int a, int b) { return a ^ b; });
}

/// Sums the values of each distinct key, and scans the sums, without waiting.
struct pipeline {
  pipeline(const bk::stream& s, std::size_t size)
      : keys{s, size}, values{s, size}, run_keys{s, size}, sums{s, size} {}

  bk::pending<std::size_t> queue(const bk::stream& s) {
    bk::fill(s, values, {1, 2, 3});
    bk::fill(s, sums, {});
    bk::sort_by_key(s, keys, values);
    auto runs = bk::reduce_by_key(s, keys, values, bk::into(run_keys, sums));
    bk::exclusive_scan(s, sums, bk::into(sums), {7, 8, 9});
    return runs;
  }

  void load(const bk::stream& s, int distinct) {
    bk::copy(s, bt::uniform<int>(s, keys.size(), distinct, 1, distinct), bk::into(keys));
  }

  void check(const bk::stream& s, int distinct) const {
    const int size = static_cast<int>(keys.size());
    CHECK_THAT(run_keys.slice(0, distinct), bt::equals(s, bt::sequence<int>(s, distinct, 1)));
    CHECK(sums.get(s, distinct) == std::array{7 + size, 8 + 2 * size, 9 + 3 * size});
  }

  bk::vector<int> keys;
  bk::vector<std::array<int, 3>> values;
  bk::vector<int> run_keys;
  bk::vector<std::array<int, 3>> sums;
};

}  // namespace

TEST_CASE("on the GPU, an operator need not commute", "[own]") {
  check_operator_that_does_not_commute(BYKEY_GPU_STREAM());
}

TEST_CASE("on the GPU, an operator never sees padding", "[own]") {
  check_padding_is_never_an_operand(BYKEY_GPU_STREAM());
}

TEST_CASE("on the GPU, calls take an equality, a predicate or a function", "[own]") {
  check_own_equality_and_functions(BYKEY_GPU_STREAM());
}

TEST_CASE("a lambda is an operator on both back ends", "[own]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT(running_xor(s, bk::vector<int>{s, {1, 3, 4}}), bt::equals(s, {1, 2, 6}));
}

TEST_CASE("calls with outputs never wait", "[stream]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  pipeline work{s, 100'000};
  // The first use of a kernel loads it, which may wait for the GPU.
  work.queue(s).get();
  work.load(s, 50);
  bt::stall stalled{s};
  const auto runs = work.queue(s);
  stalled.release();
  CHECK(runs.get() == 50);
  work.check(s, 50);
}

TEST_CASE("calls with outputs can be captured and replayed on other data", "[stream]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  pipeline work{s, 100'000};
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  REQUIRE(cudaStreamBeginCapture(s.native(), cudaStreamCaptureModeGlobal) == cudaSuccess);
  const auto runs = work.queue(s);
  REQUIRE(cudaStreamEndCapture(s.native(), &graph) == cudaSuccess);
  REQUIRE(cudaGraphInstantiate(&replay, graph) == cudaSuccess);
  for (const int distinct : {3, 1'000, 1}) {
    work.load(s, distinct);
    REQUIRE(cudaGraphLaunch(replay, s.native()) == cudaSuccess);
    CHECK(runs.get() == distinct);
    work.check(s, distinct);
  }
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
}

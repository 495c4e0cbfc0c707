// Graph capture and wrapped streams, which take CUDA's own API to set up.
#include <chrono>
#include <optional>
#include <set>
#include <thread>

#include "support.hpp"

namespace {

using bk::detail::fill_bytes;

class graph {
 public:
  graph(const bk::stream& s, bk::function_ref<void()> calls) {
    REQUIRE(cudaStreamBeginCapture(s.native(), cudaStreamCaptureModeGlobal) == cudaSuccess);
    CHECK_NOTHROW(calls());
    cudaGraph_t captured = nullptr;
    REQUIRE(cudaStreamEndCapture(s.native(), &captured) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&program_, captured) == cudaSuccess);
    cudaGraphDestroy(captured);
  }
  graph(const graph&) = delete;
  ~graph() { cudaGraphExecDestroy(program_); }

  void launch(const bk::stream& s) const {
    REQUIRE(cudaGraphLaunch(program_, s.native()) == cudaSuccess);
  }

 private:
  cudaGraphExec_t program_ = nullptr;
};

/// CUDA tells of a graph's end from a thread of its own.
bool empties_soon(bk::binned_heap& heap) {
  for (int tries = 0; tries < 5000 && heap.stats().reserved > 0; ++tries) {
    heap.trim();
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return heap.stats().reserved == 0;
}

struct report_fault {
  bk::detail::fault_reporter report;
  __host__ __device__ void operator()(std::size_t) const { report(7, 5); }
};

void raise_fault(const bk::stream& s) {
  bk::for_each_index(s, 1000, report_fault{{s, "gather", "an index is too large"}});
}

__global__ void trap() { __trap(); }

}  // namespace

TEST_CASE("scratch taken in a capture lives as long as the graph", "[capture]") {
  const bk::stream plain = BYKEY_GPU_STREAM();
  bk::binned_heap heap{plain.device()};
  const bk::stream s = plain.with_memory(heap);
  bk::vector<char> input{plain, 16 * mib};
  bk::vector<char> output{plain, 16 * mib};
  std::optional<graph> program;
  program.emplace(s, [&] {
    for (int call = 0; call < 5; ++call) {
      const bk::vector<char> scratch{s, bk::span<const char>{input}};
      bk::detail::copy_bytes(s, output.data(), scratch.data(), 16 * mib);
    }
  });
  CHECK(heap.trim() == 0);
  CHECK(heap.stats().held_by_graphs == 16 * mib);
  for (const char value : {'x', 'y'}) {
    const bk::vector<char> bystander{s, 16 * mib};
    fill_bytes(s, input.data(), value, 16 * mib);
    program->launch(s);
    CHECK(holds(s, output.data(), 16 * mib, value));
    CHECK(holds(s, bystander.data(), 16 * mib, 0));
  }
  program.reset();
  CHECK(empties_soon(heap));
}

TEST_CASE("a graph keeps memory whose life crosses an end of its capture", "[capture]") {
  const bk::stream plain = BYKEY_GPU_STREAM();
  bk::binned_heap heap{plain.device()};
  const bk::stream s = plain.with_memory(heap);
  const bk::stream home = GENERATE(false, true) ? s : bk::stream{s.device()}.with_memory(heap);
  bk::vector<char> before{home, std::string(kib, 'b')};
  home.wait();
  bk::vector<char> inside;
  bk::vector<char> output{plain, kib};
  std::optional<graph> program;
  program.emplace(s, [&] {
    inside = {s, bk::span<const char>{before}};
    before = {};
    const bk::vector<char> scratch{s, kib};
    bk::detail::copy_bytes(s, output.data(), inside.data(), kib);
  });
  inside = {};
  CHECK(heap.stats().held_by_graphs == 3 * kib);
  for (int replay = 0; replay < 2; ++replay) {
    const bk::vector<char> bystander{s, kib};
    program->launch(s);
    CHECK(holds(s, output.data(), kib, 'b'));
    CHECK(holds(s, bystander.data(), kib, 0));
  }
  program.reset();
  CHECK(empties_soon(heap));
}

TEST_CASE("other work and the layers leave a capture alone", "[capture]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const scratch_file trace;
  bk::vector<char> output{s, kib};
  {
    const bk::trace_guard tracing{trace.path};
    const bk::include_guard checking{bk::dispatch_key::check};
    run({"before", s}, [] {});
    const auto calls = [&] {
      std::vector<bk::stream> many;
      while (many.size() < 300) many.emplace_back(s.device());
      bk::binned_heap heap{s.device()};
      static_cast<void>(bk::vector<char>{many[0].with_memory(heap), mib});
      many[0].wait();
      CHECK(heap.trim() > 0);
      CHECK_THROWS_MATCHES(s.wait(), bk::invalid_argument, says("capturing"));
      run({"fill", s}, [&] { fill_bytes(s, output.data(), 'g', kib); });
    };
    const graph program{s, calls};
    program.launch(s);
    CHECK(holds(s, output.data(), kib, 'g'));
  }
  CHECK_THAT(trace.text(), ContainsSubstring(R"("captured":true)"));
}

TEST_CASE("a wrapper may end within a capture", "[capture]") {
  const bk::device where = BYKEY_GPU_STREAM().device();
  bk::binned_heap heap{where};
  cudaStream_t native = nullptr;
  REQUIRE(cudaStreamCreate(&native) == cudaSuccess);
  std::optional s = bk::stream{where, native}.with_memory(heap);
  static_cast<void>(bk::vector<char>{*s, kib});
  REQUIRE(cudaStreamBeginCapture(native, cudaStreamCaptureModeGlobal) == cudaSuccess);
  static_cast<void>(bk::vector<char>{*s, kib});
  s.reset();
  cudaGraph_t captured = nullptr;
  REQUIRE(cudaStreamEndCapture(native, &captured) == cudaSuccess);
  CHECK(heap.stats().held_by_graphs == kib);
  cudaGraphDestroy(captured);
  cudaStreamDestroy(native);
  CHECK(empties_soon(heap));
}

TEST_CASE("a kernel's fault is thrown once for each run", "[faults]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  raise_fault(s);
  CHECK_THROWS_WITH(s.wait(), "gather: an index is too large (7, but the limit is 5)");
  const graph program{s, [&] { raise_fault(s); }};
  for (int replay = 0; replay < 2; ++replay) {
    CHECK_NOTHROW(s.wait());
    program.launch(s);
    CHECK_THROWS_AS(s.wait(), bk::invalid_argument);
  }
}

TEST_CASE("fault records are reused, but not while work can write them", "[faults]") {
  const bk::stream gate = BYKEY_GPU_STREAM();
  std::optional<bk::stream> queued{gate.device()};
  std::optional<bk::stream> captured{gate.device()};
  const graph program{*captured, [&] { raise_fault(*captured); }};
  const std::set reserved{&queued->faults(), &captured->faults()};
  raise_fault(gate);
  stall held{gate, std::chrono::seconds{30}};
  queued->wait_for(gate);
  raise_fault(*queued);
  queued.reset();
  captured.reset();

  std::set<bk::detail::fault_record*> used;
  for (int i = 0; i < 3000; ++i) used.insert(&bk::stream{gate.device()}.faults());
  CHECK(used.size() < 2500);
  for (bk::detail::fault_record* record : reserved) CHECK(!used.contains(record));
}

TEST_CASE("the default streams can be wrapped", "[stream]") {
  const bk::device where = BYKEY_GPU_STREAM().device();
  CHECK(bk::stream{where, nullptr} == bk::stream{where, cudaStreamLegacy});
  const bk::stream s{where, GENERATE(cudaStream_t{}, cudaStreamPerThread)};
  CHECK(s == bk::stream{where, s.native()});
  const std::vector<int> numbers{1, 2, 3};
  CHECK_THAT((bk::vector<int>{s, numbers}), equals(s, numbers));
}

TEST_CASE("each thread's own default stream is another queue", "[stream]") {
  const bk::device where = BYKEY_GPU_STREAM().device();
  bk::binned_heap heap{where, mib};
  std::optional<bk::stream> theirs;
  bk::vector<char> their_vector;
  std::jthread{[&] {
    theirs = bk::stream{where, cudaStreamPerThread}.with_memory(heap);
    their_vector = {*theirs, mib};
  }}.join();
  const bk::stream mine = bk::stream{where, cudaStreamPerThread}.with_memory(heap);
  CHECK(mine != *theirs);
  CHECK_THROWS_MATCHES(theirs->wait(), bk::invalid_argument, says("another thread"));
  CHECK_THROWS_AS(run({"call", *theirs}, [] {}), bk::invalid_argument);
  their_vector = {};
  CHECK(bk::vector<char>{mine, mib}.size() == mib);
}

TEST_CASE("the check layer names the call whose kernel crashed", "[check][crash]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  if (!is_new_process()) {
    CHECK(passes_in_new_process("[crash]", {"BYKEY_DEVICE=" + s.device().name()}));
    return;
  }
  const bk::include_guard checking{bk::dispatch_key::check};
  CHECK_THROWS_MATCHES(run({"culprit", s, 12}, [&] { bk::detail::gpu::launch(s, {1, 1}, trap); }),
                       bk::device_error, says("culprit: this call failed on cuda"));
}

TEST_CASE("no host address gets into a graph", "[capture]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const bk::stream host{bk::device::cpu()};
  bk::vector<char> output{s, kib};
  const std::string text(kib, 't');
  const auto calls = [&] {
    fill_bytes(s, output.data(), 'g', kib);
    CHECK_THROWS_MATCHES(output.get(s, 0), bk::invalid_argument, says("copy to the host"));
    CHECK_THROWS_MATCHES(bk::copy(s, text, bk::into(output)), bk::invalid_argument,
                         says("copy from the host"));
    CHECK_THROWS_MATCHES(host.wait_for(s), bk::invalid_argument, says("capturing"));
  };
  const graph program{s, calls};
  program.launch(s);
  CHECK(holds(s, output.data(), kib, 'g'));
}

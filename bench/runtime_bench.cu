// What the runtime costs on the host: allocating, and dispatching.
#include <benchmark/benchmark.h>

#include <cstdlib>
#include <limits>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <bykey/bykey.hpp>

namespace {

namespace bk = bykey;
using bk::detail::gpu::check;

struct with_heap {
  void* allocate(std::size_t bytes) const { return heap.allocate(s, bytes); }
  void free(void* block) const { heap.deallocate(s, block); }

  bk::stream s;
  bk::binned_heap& heap = bk::default_heap(s.device());
};

struct with_cuda_pool {
  explicit with_cuda_pool(bk::stream on) : s{std::move(on)} {
    cudaMemPool_t pool = nullptr;
    auto keep_all = std::numeric_limits<std::uint64_t>::max();
    check(cudaDeviceGetDefaultMemPool(&pool, s.device().index()), "pool");
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all), "pool");
  }

  void* allocate(std::size_t bytes) const {
    void* block = nullptr;
    check(cudaMallocAsync(&block, bytes, s.native()), "cudaMallocAsync");
    return block;
  }
  void free(void* block) const { cudaFreeAsync(block, s.native()); }

  bk::stream s;
};

struct with_malloc {
  void* allocate(std::size_t bytes) const { return std::malloc(bytes); }
  void free(void* block) const { std::free(block); }

  bk::stream s;
};

template <class Allocator>
void one_size(benchmark::State& state, bk::device where) {
  const Allocator memory{bk::stream{where}};
  const auto step = [&, bytes = state.range(0)] {
    void* block = memory.allocate(bytes);
    benchmark::DoNotOptimize(block);
    memory.free(block);
  };
  step();
  for (auto _ : state) step();
}

/// Each step frees one of `live` blocks at random, and allocates 256 bytes to 2 MiB in its place.
template <class Allocator>
void mixed_sizes(benchmark::State& state, bk::device where) {
  const Allocator memory{bk::stream{where}};
  std::vector<void*> live(state.range(0));
  std::vector<std::pair<std::size_t, std::size_t>> steps(4096);
  std::mt19937 random{1};
  for (auto& [slot, bytes] : steps) {
    slot = random() % live.size();
    bytes = std::size_t{256} << random() % 14;
  }
  std::size_t next = 0;
  const auto step = [&] {
    const auto [slot, bytes] = steps[next++ % 4096];
    memory.free(live[slot]);
    live[slot] = memory.allocate(bytes);
  };
  for (void*& block : live) block = memory.allocate(256);
  while (next < 4 * steps.size()) step();
  for (auto _ : state) step();
  for (void* block : live) memory.free(block);
}

/// A call that takes scratch, writes all of it and waits.
template <class Allocator>
void fill_scratch(benchmark::State& state, bk::device where) {
  const Allocator memory{bk::stream{where}};
  const std::size_t bytes = state.range(0) << 20;
  const auto call = [&] {
    void* scratch = memory.allocate(bytes);
    bk::detail::fill_bytes(memory.s, scratch, 1, bytes);
    memory.free(scratch);
    memory.s.wait();
  };
  call();
  for (auto _ : state) call();
}

void call_directly(benchmark::State& state) {
  const auto nothing = [] {};
  bk::function_ref<void()> kernel = nothing;
  for (auto _ : state) {
    benchmark::DoNotOptimize(kernel);
    kernel();
  }
}

void dispatch(benchmark::State& state, bk::device where, bk::dispatch_key layer) {
  const bk::stream s{where};
  const bk::include_guard guard{layer};
  for (auto _ : state) {
    bk::call what{"nothing", s};
    bk::dispatch(what, [] {}, [] {});
  }
}

void dispatch_to_file(benchmark::State& state, bk::device where) {
  const bk::trace_guard tracing{"/dev/null"};
  dispatch(state, where, bk::dispatch_key::trace);
}

template <class... Arguments>
auto* add(const std::string& name, Arguments... arguments) {
  return benchmark::RegisterBenchmark(name, arguments...)->UseRealTime();
}

template <class Allocator>
void add_allocator(const std::string& allocator, bk::device where) {
  const std::string name = allocator + "/" + where.name();
  add("one_size/" + name, one_size<Allocator>, where)->ArgName("bytes")->Arg(256)->Arg(2 << 20);
  add("mixed_sizes/" + name, mixed_sizes<Allocator>, where)->ArgName("live")->Arg(1)->Arg(1000);
  add("scratch/" + name, fill_scratch<Allocator>, where)
      ->ArgName("MiB")
      ->Arg(where.is_cuda() ? 4096 : 600)
      ->Unit(benchmark::kMillisecond);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  // Until a process has had a second thread, glibc's locks skip their atomic instructions.
  std::thread{[] {}}.join();
  const bk::dispatch_key empty_layer =
      bk::register_layer("empty", [](bk::call&, const bk::redispatch& next) { next(); });
  add("direct_call", call_directly);
  for (const bk::device where : bk::device::all()) {
    const std::string on = "/" + where.name();
    add_allocator<with_heap>("heap", where);
    if (where.is_cuda()) {
      add_allocator<with_cuda_pool>("cudaMallocAsync", where);
    } else {
      add_allocator<with_malloc>("malloc", where);
    }
    add("dispatch/no_layer" + on, dispatch, where, bk::dispatch_key::undefined);
    add("dispatch/empty_layer" + on, dispatch, where, empty_layer);
    add("dispatch/check" + on, dispatch, where, bk::dispatch_key::check);
    add("dispatch/trace_nvtx" + on, dispatch, where, bk::dispatch_key::trace);
    add("dispatch/trace_file" + on, dispatch_to_file, where);
  }
  benchmark::RunSpecifiedBenchmarks();
}

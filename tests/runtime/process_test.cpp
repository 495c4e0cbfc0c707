#include <tbb/task_group.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>

#include "support.hpp"

namespace {

std::size_t threads_that_ran(std::size_t tasks) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  bk::detail::cpu::parallel_tasks(tasks, [&](std::size_t) {
    std::this_thread::yield();
    const std::scoped_lock lock{mutex};
    threads.insert(std::this_thread::get_id());
  });
  return threads.size();
}

bool does_cpu_work() {
  const bk::stream s{bk::device::cpu()};
  bk::vector<std::size_t> numbers{s, 100'000, bk::uninitialized};
  bk::for_each_index(s, numbers.size(), [out = numbers.data()](std::size_t i) { out[i] = i; });
  return numbers.data()[99'999] == 99'999;
}

}  // namespace

TEST_CASE("loading the library starts no thread and leaves CUDA alone", "[process][load]") {
  if (!is_new_process()) {
    CHECK(passes_in_new_process("[load]"));
    return;
  }
  const bk::vector<int> small{bk::stream{bk::device::cpu()}, 10};
  CHECK(std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {}) == 1);
  std::ostringstream mapped;
  mapped << std::ifstream{"/proc/self/maps"}.rdbuf();
  CHECK(mapped.str().find("libcuda.so") == std::string::npos);
}

TEST_CASE("the caller can cap CPU threads", "[process]") {
  const std::size_t before = bk::cpu_threads();
  for (const std::size_t cap : {1, 2, 64}) {
    bk::set_cpu_threads(cap);
    CHECK(bk::cpu_threads() == cap);
    CHECK(threads_that_ran(500) <= cap);
    CHECK(does_cpu_work());
  }
  CHECK_THROWS_AS(bk::set_cpu_threads(SIZE_MAX), bk::invalid_argument);
  bk::set_cpu_threads(before);
}

TEST_CASE("a call from a cancelled task of oneTBB's does all its work", "[process]") {
  const bk::stream s{bk::device::cpu()};
  constexpr std::size_t size = 1'000'000;
  bk::vector<int> values{s, size};
  tbb::task_group group;
  group.run_and_wait([&] {
    group.cancel();
    bk::fill(s, values, 258);
  });
  CHECK(std::count(values.data(), values.data() + size, 258) == size);
}

TEST_CASE("a forked child goes on with CPU work", "[process][fork]") {
  if (!is_new_process()) {
    CHECK(passes_in_new_process("[fork]", {"BYKEY_HEAP=1"}));
    return;
  }
  const scratch_file trace;
  {
    const bk::trace_guard tracing{trace.path};
    REQUIRE(does_cpu_work());
    // Keeps the heap's lock taken for much of the time.
    const std::jthread busy{[](const std::stop_token& stop) {
      const bk::stream s{bk::device::cpu()};
      bk::binned_heap& heap = bk::default_heap(s.device());
      while (!stop.stop_requested()) heap.deallocate(s, heap.allocate(s, 1));
    }};
    for (int i = 0; i < 10; ++i) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(20);
        _exit(does_cpu_work() ? 0 : 1);
      }
      REQUIRE(exits_cleanly(child));
    }
  }
  CHECK(trace.text().find("for_each_index") == trace.text().rfind("for_each_index"));
}

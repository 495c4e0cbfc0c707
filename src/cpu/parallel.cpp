#include <bykey/cpu/parallel.hpp>

#include <pthread.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <atomic>
#include <future>
#include <memory>
#include <utility>
#include <vector>

#include <bykey/runtime/error.hpp>

#include "cpu/run_alone.hpp"

namespace bykey {
namespace {

constexpr std::size_t most_threads = 4096;

std::atomic<std::size_t> chosen_threads{0};
// A fork copies oneTBB's locks and queues but not its workers, so the child keeps away from them.
std::atomic<bool> lost_workers{false};

thread_local bool in_task = false;

std::size_t core_count() {
  static const auto count = static_cast<std::size_t>(tbb::info::default_concurrency());
  return count;
}

#ifdef __SANITIZE_THREAD__
/// ThreadSanitizer cannot see how a packaged oneTBB orders its threads, and would report each task.
void share_out(std::size_t threads, std::size_t count, function_ref<void(std::size_t)> task) {
  constexpr std::size_t most_started = 4;
  const std::size_t started = std::min({threads, count, most_started});
  std::vector<std::future<void>> workers;
  for (std::size_t first = 0; first < started; ++first) {
    workers.push_back(std::async(std::launch::async, [=] {
      for (std::size_t i = first; i < count; i += started) task(i);
    }));
  }
  for (std::future<void>& worker : workers) worker.get();
}
#else
/// An arena of another size. Each thread has its own, so that callers never queue behind each
/// other.
tbb::task_arena& arena_of(int wanted) {
  struct holder {
    std::unique_ptr<tbb::task_arena> arena;
    ~holder() {
      if (lost_workers) static_cast<void>(arena.release());  // NOLINT(bugprone-unused-return-value)
    }
  };
  thread_local holder mine;
  if (!mine.arena || mine.arena->max_concurrency() != wanted) {
    mine.arena = std::make_unique<tbb::task_arena>(wanted);
  }
  return *mine.arena;
}

void share_out(std::size_t threads, std::size_t count, function_ref<void(std::size_t)> task) {
  const auto wanted = static_cast<int>(std::min(threads, core_count()));
  const auto run = [&] {
    // If the caller is a task of the program's, cancelling that must not drop any of ours.
    tbb::task_group_context context{tbb::task_group_context::isolated};
    tbb::parallel_for(std::size_t{0}, count, task, context);
  };
  // Workers linger in an arena, so the caller's would keep them from a second one. Isolation keeps
  // the program's tasks off this thread while it waits.
  if (tbb::this_task_arena::max_concurrency() == wanted) return tbb::this_task_arena::isolate(run);
  arena_of(wanted).execute(run);
}
#endif

}  // namespace

void set_cpu_threads(std::size_t count) {
  if (count > most_threads) {
    detail::fail("set_cpu_threads", "count is ", count, ", above ", most_threads);
  }
  chosen_threads = count;
}

std::size_t cpu_threads() {
  if (lost_workers) return 1;
  const std::size_t chosen = chosen_threads;
  return chosen > 0 ? chosen : core_count();
}

void detail::cpu::run_alone(function_ref<void()> work) {
  struct task_scope {
    bool before = std::exchange(in_task, true);
    ~task_scope() { in_task = before; }
  };
  const task_scope scope;
  work();
}

void detail::cpu::parallel_tasks(std::size_t count, function_ref<void(std::size_t)> task) {
  const std::size_t threads = count > 1 && !in_task ? cpu_threads() : 1;
  if (threads == 1) {
    for (std::size_t i = 0; i < count; ++i) task(i);
    return;
  }
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { lost_workers = true; });
  share_out(threads, count, [&](std::size_t i) { run_alone([&] { task(i); }); });
}

}  // namespace bykey

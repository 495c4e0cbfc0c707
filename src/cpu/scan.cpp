// The CPU's scan. Threads take chunks in order. Each finds its chunk's heads and folds its last
// run, takes the carry from the chunk before and hands on its own, and then scans the chunk out of
// its cache. So each row leaves memory once. Chunks do not depend on the number of threads, and
// neither do floating-point results.
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "core/ordered_kernels.hpp"
#include "core/scratch.hpp"
#include "cpu/chunk_scanner.hpp"
#include "runtime/backoff_lock.hpp"

namespace bykey::detail::cpu {
namespace {

/// The bytes of a chunk's values. With its keys and results they fit in a core's L2 cache. Small
/// inputs get smaller chunks, so that there are enough to share.
constexpr std::size_t most_chunk_bytes = 128 << 10;
constexpr std::size_t fewest_chunk_bytes = 32 << 10;
constexpr std::size_t wanted_chunks = 16;
/// Less work than this does not repay waking a thread.
constexpr std::size_t chunks_a_thread = 4;
/// A few threads take chunks by turns, so each can prefetch its next. More would often guess wrong,
/// and keep memory busy anyway.
constexpr std::size_t most_prefetching_threads = 4;

/// Hands the carry from chunk to chunk. The thread whose chunk is next also serves those behind
/// it that are open already, so a waiting thread that loses its core holds up nobody.
class relay {
 public:
  relay(std::size_t threads, std::byte* carry) : waiting_(threads), carry_{carry} {}

  /// Returns once the scanner has had its exchange, or with false if it never will.
  bool pass(std::size_t chunk, chunk_scanner& scanner) {
    {
      const std::scoped_lock lock{lock_};
      if (broken_) return false;
      waiting_[chunk % waiting_.size()] = &scanner;
      while (chunk_scanner* next = std::exchange(waiting_[served_ % waiting_.size()], nullptr)) {
        next->exchange(heads_, carry_);
        ++served_;
      }
    }
    // The usual wait is a part of a chunk's time, and far shorter than the time slice that a yield
    // may give away.
    using clock = std::chrono::steady_clock;
    for (const auto patience = clock::now() + std::chrono::microseconds{100}; served_ <= chunk;) {
      if (broken_) return false;
      if (clock::now() > patience) std::this_thread::yield();
    }
    return true;
  }

  /// A user's operator threw.
  void abandon() { broken_ = true; }

 private:
  /// A thread that slept on a mutex would hold up all later chunks.
  backoff_lock lock_;
  /// No more chunks are open than there are threads, so each has its own place here.
  std::vector<chunk_scanner*> waiting_;
  std::size_t heads_ = 0;
  std::byte* carry_;
  alignas(line_bytes) std::atomic<std::size_t> served_{0};
  std::atomic<bool> broken_{false};
};

std::size_t chunk_rows_of(const scan_job& job) {
  const std::size_t row_bytes = job.output == scan_output::lengths
                                    ? job.mark_format.bytes
                                    : std::max<std::size_t>(job.part_bytes, 4);
  if (job.rows <= 64 || job.rows * row_bytes <= fewest_chunk_bytes) return job.rows;
  const std::size_t chunk_bytes =
      std::clamp(job.rows / wanted_chunks * row_bytes, fewest_chunk_bytes, most_chunk_bytes);
  return round_up(std::max<std::size_t>(chunk_bytes / row_bytes, 1), 64);
}

/// With all steps inlined, the compiler drops those that only several chunks need.
[[gnu::flatten, gnu::noinline]] void scan_one_chunk(const stream& s, const scan_job& job,
                                                    const scan_loops& loops) {
  const scratch_sizes sizes{job, loops, job.rows};
  scan_scratch scratch{s, sizes.total()};
  chunk_scanner scanner{job, loops, sizes, scratch.data()};
  scanner.scan_all();
}

[[gnu::noinline]] void scan_chunks(const stream& s, const scan_job& job, const scan_loops& loops,
                                   std::size_t chunk_rows) {
  const std::size_t chunks = divide_up(job.rows, chunk_rows);
  const std::size_t threads =
      chunks < 2 * chunks_a_thread ? 1 : std::min(chunks / chunks_a_thread, cpu_threads());
  const auto open = [&](chunk_scanner& scanner, std::size_t chunk) {
    scanner.open(chunk * chunk_rows, std::min(chunk_rows, job.rows - chunk * chunk_rows));
  };
  const auto close = [&](chunk_scanner& scanner, std::size_t chunk) {
    scanner.close(threads <= most_prefetching_threads ? (chunk + threads) * chunk_rows : job.rows);
  };

  const scratch_sizes sizes{job, loops, chunk_rows};
  scan_scratch scratch{s, sizes.accumulator + threads * sizes.total()};
  std::byte* const carry = scratch.data();
  std::byte* const of_threads = carry + sizes.accumulator;

  if (threads == 1) {
    chunk_scanner scanner{job, loops, sizes, of_threads};
    for (std::size_t chunk = 0, heads = 0; chunk < chunks; ++chunk) {
      open(scanner, chunk);
      scanner.exchange(heads, carry);
      close(scanner, chunk);
    }
    return;
  }

  std::vector<chunk_scanner> scanners;
  scanners.reserve(threads);
  for (std::size_t i = 0; i < threads; ++i)
    scanners.emplace_back(job, loops, sizes, of_threads + i * sizes.total());
  relay chain{threads, carry};
  std::atomic<std::size_t> taken{0};
  parallel_tasks(threads, [&](std::size_t thread) {
    try {
      for (std::size_t chunk = taken++; chunk < chunks; chunk = taken++) {
        open(scanners[thread], chunk);
        if (!chain.pass(chunk, scanners[thread])) return;
        close(scanners[thread], chunk);
      }
    } catch (...) {
      chain.abandon();
      throw;
    }
  });
}

}  // namespace

void scan(const stream& s, const scan_job& job, const scan_loops& loops) {
  if (job.output == scan_output::total || job.output == scan_output::segments) {
    return reduce(s, job, loops);
  }
  const std::size_t chunk_rows = chunk_rows_of(job);
  job.rows <= chunk_rows ? scan_one_chunk(s, job, loops) : scan_chunks(s, job, loops, chunk_rows);
}

}  // namespace bykey::detail::cpu

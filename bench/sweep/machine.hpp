// What the sweep needs from a back end: its clock, its limits and its peers.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <bykey/bykey.hpp>

namespace bk = bykey;

namespace sweep {

using action = std::function<void()>;

/// One way to do a cell's work.
struct runner {
  std::string name;
  action work;
  /// Comes before each run, and is not timed.
  action prepare = [] {};
};

/// No work is run more often than this, the warm-up included.
inline constexpr int most_runs = 16;

// clang-format off
enum class job : std::uint8_t {
  inclusive_scan, exclusive_scan, scan_by_key, reduce, segmented_reduce,
  reduce_by_key, run_length_encode, unique_by_key, copy_if,
  sort, sort_by_key, lower_bound, gather, scatter, scatter_any, transform,
};
// clang-format on

/// The arrays of a job. Flags, offsets and indices take the place of keys, and queries that of
/// values. Sorts work in place, on the outputs.
struct operands {
  bk::column keys = {}, values = {};
  bk::mutable_column out_keys = {}, out_values = {};
};

class machine {
 public:
  explicit machine(bk::device where) : s{where} {}
  virtual ~machine() = default;

  /// The median time of a run.
  virtual double seconds(const runner& what) const = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) const = 0;
  /// Reads `count` random words, or writes them atomically. With no count it is an empty launch.
  virtual void touch(bk::span<std::uint32_t> words, std::size_t count, bool writes) const = 0;
  virtual bool equal(const void* left, const void* right, std::size_t bytes) const = 0;
  /// The packaged libraries that do this job on these types; maybe none.
  virtual std::vector<runner> peers(job which, const operands& on) const = 0;

  const bk::stream s;
};

std::unique_ptr<machine> cpu_machine();
std::unique_ptr<machine> gpu_machine();

}  // namespace sweep

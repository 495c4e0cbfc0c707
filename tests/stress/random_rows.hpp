// Random batches for models that are plain arrays. A key is a function of a small id, so a model
// needs no hashing, and checks a billion operations in seconds.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <future>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "../tables/support.hpp"

using ids = std::vector<std::uint32_t>;

class random_rows {
 public:
  /// Ids are below `pool`, a power of two.
  random_rows(std::uint64_t seed, std::uint32_t pool) : state_{seed}, pool_{pool} {
    const std::uint64_t kind = below(3);
    step_ = kind == 0 ? 1 : kind == 1 ? 0x10001 : next() | 1;
  }

  std::uint64_t next() { return bk::detail::mix(state_ += 0x9E3779B97F4A7C15); }
  std::uint32_t below(std::uint64_t bound) { return (next() >> 32) * bound >> 32; }
  /// From 1 to `most`, with each power of two as likely.
  std::uint32_t any_scale(std::uint32_t most) {
    return static_cast<std::uint32_t>(std::pow(most + 1.0, below(1 << 20) / double{1 << 20}));
  }

  /// Up to `most` ids: distinct, even, skewed, in runs, or distinct but for a few.
  ids batch(std::uint32_t most) {
    ids drawn(below(4) == 0 ? below(most) : any_scale(most) - 1);
    const std::uint32_t first = below(pool_);
    const std::uint32_t range = below(2) == 0 ? pool_ : any_scale(pool_);
    const std::uint32_t stride = below(2) == 0 ? 1 : below(pool_) | 1;
    const std::uint32_t run = any_scale(5000);
    const std::uint32_t kind = below(5);
    for (std::uint32_t i = 0; i < drawn.size(); ++i) {
      const std::uint32_t offset = kind == 0   ? below(range)
                                   : kind == 1 ? below(range) >> below(24)
                                   : kind == 2 ? i / run
                                               : i;
      drawn[i] = (first + offset * stride) & (pool_ - 1);
    }
    for (std::size_t i = 0; kind == 3 && i < drawn.size(); i += 1 + below(drawn.size())) {
      drawn[i] = drawn[below(drawn.size())];
    }
    return drawn;
  }

  /// Different ids give different keys. Id 0 gives all ones, and id 1 all zeros, if the step is 1.
  template <class Key>
  Key key(std::uint32_t id) const {
    const std::uint64_t bits = id * step_ - 1;
    if constexpr (std::is_integral_v<Key>) {
      return static_cast<Key>(bits);
    } else {
      return {static_cast<std::uint32_t>(bits >> 32), id % 3, static_cast<std::uint32_t>(bits)};
    }
  }
  template <class Key>
  std::vector<Key> keys(const ids& of) const {
    std::vector<Key> all(of.size());
    for (std::size_t i = 0; i < of.size(); ++i) all[i] = key<Key>(of[i]);
    return all;
  }
  template <class Value>
  std::vector<Value> values(std::size_t count) {
    std::vector<Value> all(count);
    for (Value& value : all) value = static_cast<Value>(next());
    return all;
  }

 private:
  std::uint64_t state_, step_;
  std::uint32_t pool_;
};

using wide_key = std::array<std::uint32_t, 3>;

/// Catch2's assertions are not for threads.
inline void expect(bool holds, const char* what) {
  if (!holds) throw std::logic_error{std::string{"the model disagrees about "} + what};
}

struct model_run {
  bk::device where;
  std::uint64_t seed;
  /// The number of ids, which also bounds a batch; and the least number of rows in all.
  std::uint32_t pool;
  std::size_t operations;
};

/// Runs all at once, each on a thread and a stream of its own, with seeds that follow the first.
inline void run_models(const std::vector<void (*)(model_run)>& models, model_run first) {
  std::vector<std::future<void>> running;
  for (const auto model : models) {
    running.push_back(std::async(std::launch::async, model, first));
    ++first.seed;
  }
  for (std::size_t model = 0; model < running.size(); ++model) {
    CAPTURE(model, first.pool);
    CHECK_NOTHROW(running[model].get());
  }
}

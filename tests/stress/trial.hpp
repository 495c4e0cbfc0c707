// A scenario is a fixed series of public calls. A trial runs it under some hardship, and keeps a
// digest of each call's result. Since the input decides the result, every trial must give the same.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "../tables/support.hpp"

class digest {
 public:
  explicit digest(const bk::stream& s) : s_{s} {}
  std::size_t value() const { return value_; }

  template <class T>
  void add(const T& result) {
    if constexpr (bk::array_like<const T>) {
      const std::vector host = bk::to_host(s_, result);
      add_bytes(host.data(), host.size() * sizeof(bk::value_of<const T>));
    } else if constexpr (requires { result.get(); }) {
      add(result.get());
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::apply([this](const auto&... part) { (this->add(part), ...); }, result);
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      add_bytes(&result, sizeof result);
    }
  }

 private:
  void add_bytes(const void* data, std::size_t bytes) {
    value_ = 31 * value_ + std::hash<std::string_view>{}({static_cast<const char*>(data), bytes});
  }

  bk::stream s_;
  std::size_t value_ = 0;
};

class trial {
 public:
  /// What a trial does to each call.
  struct hardship {
    /// Comes before each call. After an `out_of_memory`, `relent` comes and the call is made again.
    std::function<void()> oppress = [] {}, relent = [] {};
    /// How many threads make each const call at once, on streams of their own.
    std::size_t readers = 1;
  };
  /// The line of each call, and the digest of its result.
  using record = std::vector<std::pair<unsigned, std::size_t>>;

  trial(const bk::stream& s, hardship terms) : s_{s}, terms_{std::move(terms)} {}
  const record& results() const { return results_; }

  /// Returns what `call(stream)` makes.
  template <class Call>
  auto make(const Call& call) {
    std::optional<decltype(call(s_))> made;
    attempt([&] { made.emplace(call(s_)); });
    return std::move(*made);
  }
  /// For a call that changes something. If it fails it must change nothing, or the next try
  /// differs.
  template <class Call>
  void change(const Call& call, std::source_location where = std::source_location::current()) {
    run(digested(call), 1, where.line());
  }
  /// For a call that changes nothing.
  template <class Call>
  void read(const Call& call, std::source_location where = std::source_location::current()) {
    run(digested(call), terms_.readers, where.line());
  }

 private:
  using step = std::function<std::size_t(const bk::stream&)>;

  template <class Call>
  static step digested(const Call& call) {
    return [&call](const bk::stream& s) {
      digest result{s};
      if constexpr (std::is_void_v<decltype(call(s))>) {
        call(s);
      } else {
        result.add(call(s));
      }
      return result.value();
    };
  }

  void attempt(const std::function<void()>& call) const;
  void run(const step& call, std::size_t threads, unsigned line);

  bk::stream s_;
  hardship terms_;
  record results_;
};

struct input_shape {
  std::size_t rows, distinct_keys;
  /// Whether integer keys are the numbers from 0 on.
  bool dense = false;
};

/// The same on every device.
template <class Key>
struct inputs {
  inputs(const bk::stream& s, input_shape shape)
      : distinct_keys{std::min(shape.distinct_keys, distinct_count<Key>() / 2)},
        keys{draw(s, shape, shape.rows, distinct_keys)},
        others{draw(s, shape, shape.rows + 3, 2 * distinct_keys)},
        values{uniform<int>(s, shape.rows, 2, -1000, 1000)},
        reals{uniform<double>(s, shape.rows, 3, -1, 1)},
        mask{uniform<bk::flag>(s, shape.rows, 4, 0, 1)},
        rows{uniform<std::int64_t>(s, shape.rows, 5, 0,
                                   static_cast<std::int64_t>(shape.rows) - 1)} {}

  /// Few enough that a join with them stays small.
  bk::span<const Key> few_others() const {
    return others.slice(0, std::min(others.size(), 3 * distinct_keys));
  }

  static bk::vector<Key> draw(const bk::stream& s, input_shape shape, std::size_t count,
                              std::size_t pool) {
    if constexpr (std::is_integral_v<Key>) {
      if (shape.dense) return uniform<Key>(s, count, pool, 0, static_cast<Key>(pool - 1));
    }
    return sampled<Key>(s, count, 1, pool);
  }

  std::size_t distinct_keys;
  /// About half of `others` are in the pool of `keys`.
  bk::vector<Key> keys, others;
  bk::vector<int> values;
  bk::vector<double> reals;
  bk::vector<bk::flag> mask;
  bk::vector<std::int64_t> rows;
};

using scenario = std::function<void(trial&)>;
/// Makes a scenario's inputs on a stream.
using scenario_maker = std::function<scenario(const bk::stream&, input_shape)>;

/// Defines a test of the scenario under each hardship.
bool register_scenario(const std::string& name, const scenario_maker& maker);

template <class Key>
bool register_scenario(const std::string& name, void (*calls)(trial&, const inputs<Key>&)) {
  return register_scenario(name + " <" + type_name<Key>() + ">",
                           [calls](const bk::stream& s, input_shape shape) -> scenario {
                             const auto in = std::make_shared<const inputs<Key>>(s, shape);
                             return [calls, in](trial& t) { calls(t, *in); };
                           });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a template.
/// Registers the function template `calls` for keys of each kind of layout.
#define STRESS_SCENARIO(calls)                           \
  [[maybe_unused]] const bool calls##_is_registered =    \
      register_scenario(#calls, calls<std::uint16_t>) && \
      register_scenario(#calls, calls<std::int32_t>) &&  \
      register_scenario(#calls, calls<std::uint64_t>) && \
      register_scenario(#calls, calls<std::array<int, 3>>)
// NOLINTEND(bugprone-macro-parentheses)

/// A call as a function of its stream, `s`.
#define CALL(...) [&]([[maybe_unused]] const bk::stream& s) { return __VA_ARGS__; }

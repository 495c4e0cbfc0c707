// The tests that every scenario gets: each device, little memory, and many threads.
#include <future>
#include <latch>
#include <stdexcept>

#include "trial.hpp"

namespace {

/// Runs `work` on `count` threads that start together, and gives the results.
template <class Work>
auto at_once(std::size_t count, const Work& work) {
  std::latch ready{static_cast<std::ptrdiff_t>(count)};
  std::vector<std::future<decltype(work())>> running;
  for (std::size_t i = 0; i < count; ++i) {
    running.push_back(std::async(std::launch::async, [&] {
      ready.arrive_and_wait();
      return work();
    }));
  }
  std::vector<decltype(work())> results;
  for (auto& each : running) results.push_back(each.get());
  return results;
}

/// Hands out memory full of rubbish, and can refuse every allocation from some point on.
struct hostile_memory final : bk::memory_resource {
  void* allocate(const bk::stream& s, std::size_t bytes) override {
    if (grants_left == 0) {
      ++refusals;
      throw bk::out_of_memory{"hostile_memory: no more"};
    }
    --grants_left;
    auto* block = static_cast<std::uint8_t*>(bk::default_memory(s.device()).allocate(s, bytes));
    bk::detail::fill_bytes(s, block, 0xa5, bytes);
    return block;
  }
  void deallocate(const bk::stream& s, void* block) override {
    bk::default_memory(s.device()).deallocate(s, block);
  }

  std::size_t grants_left = SIZE_MAX, refusals = 0;
};

/// A scenario with its inputs on one device, and what it gives on one CPU thread.
class subject {
 public:
  subject(const scenario_maker& maker, const bk::stream& s, input_shape shape)
      : s_{s}, shape_{shape}, calls_{maker(s, shape)} {
    const thread_count serial{1};
    const bk::stream host{bk::device::cpu()};
    trial reference{host, {}};
    maker(host, shape)(reference);
    expected_ = reference.results();
    s.wait();
  }

  void check_plain() const { compare(run(s_, {})); }

  void check_threads() const {
    compare(run(s_, {.readers = 4}));
    for (const auto& results : at_once(4, [&] { return run(bk::stream{s_.device()}, {}); })) {
      compare(results);
    }
  }

  void check_failing_allocations() const {
    until_unrefused("only allocation", [](auto& memory, auto&, std::size_t round) {
      memory.fail_allocation(round + 1);
    });
    until_unrefused("all allocations from",
                    [](auto&, auto& source, std::size_t round) { source.grants_left = round; });
  }

  void check_caps() const {
    until_unrefused("cap", [&](auto& memory, auto&, std::size_t round) {
      memory.set_limit(memory.stats().bytes_in_use +
                       (shape_.rows << std::min<std::size_t>(round, 32)));
    });
  }

 private:
  trial::record run(const bk::stream& s, const trial::hardship& terms) const {
    trial t{s, terms};
    calls_(t);
    s.wait();
    return t.results();
  }

  void compare(const trial::record& results) const {
    REQUIRE(results.size() == expected_.size());
    for (std::size_t call = 0; call < results.size(); ++call) {
      if (results[call] == expected_[call]) continue;
      FAIL("call " << call << ", at line " << results[call].first << ", gave another result");
    }
  }

  /// Runs round after round, with `oppress` before each call, until no allocation is refused.
  void until_unrefused(
      const char* refused,
      const std::function<void(limited_memory&, hostile_memory&, std::size_t)>& oppress) const {
    // Hundreds of allocations in one call are one for each partition, and alike.
    for (std::size_t round = 0;; round += round < 32 ? 1 : round) {
      CAPTURE(refused, round);
      hostile_memory source;
      limited_memory memory{limited_memory::no_limit, &source};
      const auto relent = [&] {
        memory.set_limit(limited_memory::no_limit);
        memory.fail_allocation(0);
        source.grants_left = SIZE_MAX;
      };
      compare(run(s_.with_memory(memory), {[&] { oppress(memory, source, round); }, relent}));
      if (memory.stats().refusals + source.refusals == 0) return;
    }
  }

  bk::stream s_;
  input_shape shape_;
  scenario calls_;
  trial::record expected_;
};

struct stress_test final : Catch::ITestInvoker {
  void invoke() const override {
    const bk::stream s = BYKEY_STREAM();
    for (const input_shape shape : shapes) {
      CAPTURE(shape.rows, shape.distinct_keys, shape.dense);
      const subject tested{maker, s, shape};
      const thread_count limit{threads};
      for (const auto check : checks) (tested.*check)();
    }
  }

  scenario_maker maker;
  std::vector<input_shape> shapes;
  std::vector<void (subject::*)() const> checks;
  std::size_t threads = 0;
};

}  // namespace

void trial::attempt(const std::function<void()>& call) const {
  terms_.oppress();
  try {
    call();
  } catch (const bk::out_of_memory&) {
    terms_.relent();
    call();
  }
  terms_.relent();
}

void trial::run(const step& call, std::size_t threads, unsigned line) {
  if (threads == 1) return attempt([&] { results_.emplace_back(line, call(s_)); });
  s_.wait();
  const std::vector digests = at_once(threads, [&] { return call(bk::stream{s_.device()}); });
  if (digests != std::vector(threads, digests[0])) {
    throw std::logic_error{"threads disagree about the call at line " + std::to_string(line)};
  }
  results_.emplace_back(line, digests[0]);
}

bool register_scenario(const std::string& name, const scenario_maker& maker) {
  const auto add = [&](const char* claim, const char* tags, std::vector<input_shape> shapes,
                       std::vector<void (subject::*)() const> checks, std::size_t threads = 0) {
    auto test = Catch::Detail::make_unique<stress_test>();
    test->maker = maker;
    test->shapes = std::move(shapes);
    test->checks = std::move(checks);
    test->threads = threads;
    const Catch::AutoReg registered{
        std::move(test), CATCH_INTERNAL_LINEINFO, {}, {name + claim, tags}};
  };
  const std::vector memory{&subject::check_failing_allocations, &subject::check_caps};
  add(" give the same on every device", "[tour]", {{9001, 3000}}, {&subject::check_plain});
  add(" take few keys and few rows", "[few]", {{1, 1}, {33, 100}, {9001, 2}, {9001, 500, true}},
      {&subject::check_plain});
  add(" outlive a lack of memory", "[memory]", {{3001, 1000}}, memory);
  add(" run on many threads", "[threads]", {{70'001, 30'000}}, {&subject::check_threads}, 8);
  add(" outlive a lack of memory on long batches", "[memory][large][.]",
      {{300'001, 200'000}, {300'001, 50, true}}, memory);
  add(" run on many threads with long batches", "[threads][large][.]",
      {{1'200'001, 1'000'000}, {1'200'001, 7}}, {&subject::check_threads});
  return true;
}

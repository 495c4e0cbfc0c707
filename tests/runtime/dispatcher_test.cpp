#include <thread>

#include "support.hpp"

namespace {

using bk::dispatch_key;

thread_local std::string steps;

dispatch_key register_logger(const std::string& name) {
  return bk::register_layer(name, [name](bk::call& what, const bk::redispatch& next) {
    steps += name + "(" + what.name + " ";
    next();
    steps += std::string{" "} + what.plan + ")";
  });
}

const dispatch_key inner = register_logger("inner");
const dispatch_key outer = register_logger("outer");

std::string steps_of_a_call(const bk::stream& s) {
  steps.clear();
  bk::call what{"find", s};
  const auto kernel = [&](const char* name) {
    steps += name;
    what.plan = "sliced";
  };
  bk::dispatch(what, [&] { kernel("cpu"); }, [&] { kernel("cuda"); });
  return steps;
}

}  // namespace

TEST_CASE("the stream alone chooses the back end", "[dispatch]") {
  const bk::stream s = BYKEY_STREAM();
  const std::string expected = s.device().is_cpu() ? "cpu" : "cuda";
  CHECK(steps_of_a_call(s) == expected);
  const bk::include_guard on{{dispatch_key::cpu, dispatch_key::cuda, bk::make_dispatch_key(63)}};
  CHECK(steps_of_a_call(s) == expected);
  const bk::exclude_guard off{bk::dispatch_key_set::full()};
  CHECK(steps_of_a_call(s) == expected);
}

TEST_CASE("guards switch layers for one scope and one thread", "[dispatch]") {
  const bk::stream s{bk::device::cpu()};
  {
    const bk::include_guard both{{inner, outer}};
    CHECK(steps_of_a_call(s) == "outer(find inner(find cpu sliced) sliced)");
    {
      const bk::exclude_guard off{outer};
      const bk::include_guard in_vain{outer};
      CHECK(steps_of_a_call(s) == "inner(find cpu sliced)");
    }
    CHECK(bk::active_layers().has(outer));
    std::string elsewhere;
    std::jthread{[&] { elsewhere = steps_of_a_call(s); }}.join();
    CHECK(elsewhere == "cpu");
  }
  CHECK(steps_of_a_call(s) == "cpu");
}

TEST_CASE("nested calls pass through the layers too", "[dispatch]") {
  const bk::stream s{bk::device::cpu()};
  const bk::include_guard on{inner};
  steps.clear();
  run({"insert", s}, [&] { run({"rehash", s}, [] { steps += "kernel"; }); });
  CHECK(steps == "inner(insert inner(rehash kernel direct) direct)");
  CHECK_THROWS_AS(run({"insert", s}, [] { throw bk::out_of_memory{"none"}; }), bk::out_of_memory);
}

TEST_CASE("layers have names of their own, and keys while they last", "[dispatch][all keys]") {
  const auto pass = [](bk::call&, const bk::redispatch& next) { next(); };
  if (!is_new_process()) {
    CHECK(passes_in_new_process("[all keys]"));
    return;
  }
  CHECK_THROWS_MATCHES(bk::register_layer("trace", pass), bk::invalid_argument, says("key 4"));
  CHECK_THROWS_AS(bk::register_layer("outer", pass), bk::invalid_argument);
  CHECK_THROWS_AS(bk::register_layer("", pass), bk::invalid_argument);
  CHECK_THROWS_AS(bk::register_layer("empty", {}), bk::invalid_argument);
  for (int number = static_cast<int>(outer) + 1; number < bk::dispatch_key_count; ++number) {
    CHECK(bk::register_layer(std::to_string(number), pass) == bk::make_dispatch_key(number));
  }
  CHECK_THROWS_MATCHES(bk::register_layer("more", pass), bk::invalid_argument, says("no key"));
  const bk::include_guard all{bk::dispatch_key_set::full().remove(inner)};
  CHECK(steps_of_a_call(bk::stream{bk::device::cpu()}) == "outer(find cpu sliced)");
}

TEST_CASE("the check layer verifies invariants after the call", "[check]") {
  const bk::stream s = BYKEY_STREAM();
  int size = 0;
  const auto verify = [&] {
    CHECK(bk::active_layers().empty());
    if (size > 1) throw bk::error{"too many keys"};
  };
  const auto insert = [&] { run({"insert", s, 1, verify}, [&] { ++size; }); };
  const bk::include_guard checking{dispatch_key::check};
  CHECK_NOTHROW(insert());
  CHECK_THROWS_WITH(insert(), ContainsSubstring("insert: an invariant is broken") &&
                                  ContainsSubstring("too many keys"));
  const bk::exclude_guard off{dispatch_key::check};
  CHECK_NOTHROW(insert());
}

TEST_CASE("the check layer throws a fault from its own call", "[check]") {
  const bk::stream s{bk::device::cpu()};
  const bk::detail::fault_reporter report{s, "gather", "an index is too large"};
  const bk::include_guard checking{dispatch_key::check};
  CHECK_THROWS_MATCHES(run({"gather", s}, [&] { report(7, 5); }), bk::invalid_argument,
                       says("gather: an index is too large"));
}

TEST_CASE("the check layer poisons fresh and freed memory", "[check]") {
  const bk::stream plain = BYKEY_STREAM();
  bk::binned_heap heap{plain.device(), kib};
  const bk::stream s = plain.with_memory(heap);
  {
    const bk::include_guard checking{dispatch_key::check};
    const bk::vector<char> fresh{s, kib, bk::uninitialized};
    CHECK(holds(s, fresh.data(), kib, bk::fresh_poison));
  }
  CHECK(holds(s, heap.allocate(s, kib), kib, bk::freed_poison));
}

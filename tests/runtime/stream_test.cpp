#include <atomic>
#include <thread>

#include "support.hpp"

TEST_CASE("devices are named, parsed and never made up", "[device]") {
  const std::vector<bk::device> all = bk::device::all();
  CHECK(all.front() == bk::device::cpu());
  CHECK(bk::device::parse("best") == all[all.size() > 1 ? 1 : 0]);
  for (const bk::device each : all) CHECK(bk::device::parse(each.name()) == each);
  CHECK_THROWS_AS(bk::device::cuda(static_cast<int>(all.size()) - 1), bk::device_error);
  CHECK_THROWS_AS(bk::device::cuda(-1), bk::device_error);
  for (const char* name : {"", "gpu", "cuda:", "cuda:0x", "cpu:0"}) {
    CHECK_THROWS_AS(bk::device::parse(name), bk::invalid_argument);
  }
}

TEST_CASE("copies of a stream name one queue", "[stream]") {
  const bk::stream s = BYKEY_STREAM();
  limited_memory mine;
  CHECK(s.with_memory(mine) == s);
  CHECK(&s.with_memory(mine).memory() == &mine);
  CHECK(&s.memory() == &bk::default_memory(s.device()));
  CHECK(bk::stream{s.device()} != s);
  if (s.device().is_cuda()) {
    CHECK(bk::stream{s.device(), s.native()}.native() == s.native());
  } else {
    CHECK_THROWS_AS(bk::stream(s.device(), nullptr), bk::invalid_argument);
  }
}

TEST_CASE("a stream can be ordered after another", "[stream]") {
  const bk::stream writer = BYKEY_STREAM();
  const bk::stream reader{writer.device()};
  bk::vector<char> bytes{writer, kib};
  bk::vector<char> copy{reader, kib};
  stall held{writer};
  bk::detail::fill_bytes(writer, bytes.data(), 'w', kib);
  reader.wait_for(writer);
  bk::detail::copy_bytes(reader, copy.data(), bytes.data(), kib);
  held.release();
  CHECK(holds(reader, copy.data(), kib, 'w'));
}

TEST_CASE("a pending result comes after its stream's faults", "[pending][faults]") {
  const bk::stream s = BYKEY_STREAM();
  bk::pending<std::uint16_t> made{s};
  bk::detail::fill_bytes(s, made.data(), 1, 2);
  const bk::pending<std::uint16_t> count = std::move(made);
  const bk::detail::fault_reporter report{s, "join", "the output is too short"};
  report(9, 4);
  report(10, 4);
  CHECK_THROWS_WITH(count.get(), "join: the output is too short (9, but the limit is 4)");
  CHECK(count.get() == 0x0101);
}

TEST_CASE("of many threads that wait, one gets the whole fault", "[faults]") {
  const bk::stream s = BYKEY_STREAM();
  const bk::detail::fault_reporter report{s, "call", "problem"};
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> whole_faults{0};
    const auto wait = [&] {
      try {
        s.wait();
      } catch (const bk::invalid_argument& fault) {
        const std::string expected = "(" + std::to_string(round) + ", but the limit is -1)";
        whole_faults += fault.what() == "call: problem " + expected ? 1 : 100;
      }
    };
    {
      std::array<std::jthread, 4> threads;
      for (std::jthread& each : threads) each = std::jthread{wait};
      report(round, -1);
    }
    wait();
    REQUIRE(whole_faults == 1);
  }
}

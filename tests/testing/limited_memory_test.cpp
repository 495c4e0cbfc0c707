#include <bykey/testing.hpp>

#include "child_process.hpp"

namespace bk = bykey;
using namespace bykey::testing;

using bytes = bk::vector<char>;

BYKEY_TEST("the limit holds to the byte", "[limited_memory]") {
  limited_memory memory{1000};
  const bk::stream s = BYKEY_STREAM().with_memory(memory);
  bytes first{s, 600};
  CHECK_THROWS_AS(bytes(s, 401), bk::out_of_memory);
  CHECK_THROWS_AS(memory.allocate(s, SIZE_MAX - 7), bk::out_of_memory);
  const bytes second{s, 400};
  first = {};

  const limited_memory::statistics stats = memory.stats();
  CHECK(stats.bytes_in_use == 400);
  CHECK(stats.peak_bytes == 1000);
  CHECK(stats.blocks_in_use == 1);
  CHECK(stats.allocations == 2);
  CHECK(stats.refusals == 2);
  memory.reset_peak();
  CHECK(memory.stats().peak_bytes == 400);

  memory.set_limit(100);
  CHECK_THROWS_AS(bytes(s, 1), bk::out_of_memory);
  CHECK(memory.allocate(s, 0) == nullptr);
}

BYKEY_TEST("the n-th allocation fails, and no other", "[limited_memory]") {
  limited_memory upstream;
  limited_memory memory{limited_memory::no_limit, &upstream};
  const bk::stream s = BYKEY_STREAM().with_memory(memory);
  memory.fail_allocation(2);
  CHECK_NOTHROW(bytes(s, 1));
  CHECK_THROWS_AS(bytes(s, 1), bk::out_of_memory);
  CHECK_NOTHROW(bytes(s, 1));
  CHECK(upstream.stats().allocations == 2);
}

BYKEY_TEST("child: leak and free twice", "[.][misuse_memory]") {
  const bk::stream s = BYKEY_STREAM();
  void* leaked = nullptr;
  {
    limited_memory memory;
    leaked = memory.allocate(s, 24);
    void* freed = memory.allocate(s, 8);
    memory.deallocate(s, freed);
    CHECK_THROWS_AS(memory.deallocate(s, freed), bk::invalid_argument);
  }
  s.memory().deallocate(s, leaked);
}

BYKEY_TEST("a leak and a double free each fail the test", "[limited_memory]") {
  const bk::stream s = BYKEY_STREAM();
  CHECK_THAT(failure_of("[misuse_memory]", s.device()),
             contains("leaked 24 bytes in 1 of 2 blocks") && contains("blocks not held: 1") &&
                 contains("1 passed | 2 failed"));
}

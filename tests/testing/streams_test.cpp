#include <iostream>

#include <bykey/testing.hpp>

#include "child_process.hpp"

namespace bk = bykey;
using namespace bykey::testing;

// ctest hides the output of tests that pass, but it lists this one as skipped.
BYKEY_TEST("the GPU part of the suite runs", "[streams]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  CHECK(s.device().is_cuda());
}

BYKEY_TEST("child: print each device", "[.][print_devices]") {
  const bk::stream s = BYKEY_STREAM();
  std::cout << '<' << s.device() << '>';
}

BYKEY_TEST("a test runs once on each device, or on the one named", "[streams]") {
  std::string all;
  for (const bk::device where : bk::device::all()) all.append("<").append(where.name()) += '>';
  CHECK_THAT(run_child("[print_devices]").output, contains("\n" + all) && !contains(all + "<"));
  CHECK_THAT(run_child("[print_devices]", "BYKEY_DEVICE=cpu").output,
             contains("\n<cpu>") && !contains("><"));
  CHECK_FALSE(run_child("[print_devices]", "BYKEY_DEVICE=abacus").passed);
}

BYKEY_TEST("a missing GPU is announced, and fails where one is required", "[streams]") {
  const child_result tolerant = run_child("[print_devices]", "CUDA_VISIBLE_DEVICES=");
  CHECK(tolerant.passed);
  CHECK_THAT(tolerant.output, contains("GPU part of these tests was SKIPPED"));

  const std::string test = GENERATE("[print_devices]", "'the GPU part of the suite runs'");
  const child_result strict = run_child(test, "CUDA_VISIBLE_DEVICES= BYKEY_REQUIRE_GPU=1");
  CHECK_FALSE(strict.passed);
  CHECK_THAT(strict.output, contains("there is no GPU to test on"));
}

BYKEY_TEST("a stall holds back its own stream and no other", "[streams]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const bk::stream also_stalled{s.device()};
  const bk::stream reader{s.device()};
  bk::vector<std::uint8_t> bytes{s, 2};
  s.wait();

  stall first{also_stalled};
  stall second{s};
  bk::detail::fill_bytes(s, bytes.data(), 1, 1);
  bk::detail::fill_bytes(also_stalled, bytes.data() + 1, 2, 1);
  CHECK_THAT(sequence<int>(reader, 3), equals(reader, {0, 1, 2}));
  CHECK_THAT(bytes, equals(reader, {0, 0}));
  second.release();
  CHECK_THAT(bytes, equals(s, {1, 0}));
  first.release();
  CHECK_THAT(bytes, equals(also_stalled, {1, 2}));
}

BYKEY_TEST("a stall ends with its scope", "[streams]") {
  const bk::stream s = BYKEY_STREAM();
  {
    const stall held{s, std::chrono::hours{1}};
  }
  CHECK_THAT(sequence<int>(s, 2), equals(s, {0, 1}));
}

BYKEY_TEST("child: wait for a stalled stream", "[.][wait_for_stall]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  const stall held{s, std::chrono::milliseconds{10}};
  s.wait();
}

BYKEY_TEST("waiting for a stalled stream fails the test and does not hang", "[streams]") {
  const bk::stream s = BYKEY_GPU_STREAM();
  CHECK_THAT(failure_of("[wait_for_stall]", s.device()), contains("not released in time"));
}

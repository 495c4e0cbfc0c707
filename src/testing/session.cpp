#include "testing/session.hpp"

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <list>

#include <catch2/catch_message.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>

#include <bykey/runtime/error.hpp>

#include "testing/gpu.hpp"

namespace bykey::testing::detail {
namespace {

std::list<Catch::ScopedMessage> notes;
bool gpu_was_skipped = false;

class session_listener final : public Catch::EventListenerBase {
 public:
  using EventListenerBase::EventListenerBase;

  static std::string getDescription() { return "bykey: NVTX ranges, seeds and devices"; }

  void testRunStarting(const Catch::TestRunInfo&) override {
    // A stall must hold back one stream alone. But a kernel that is loaded on first use may wait
    // for all of them, and streams that share a hardware queue may wait for each other.
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  }

  void testCaseStarting(const Catch::TestCaseInfo& test) override {
    gpu::push_range(test.name.c_str());
  }

  void testCasePartialEnded(const Catch::TestCaseStats&, std::uint64_t) override { notes.clear(); }

  void testCaseEnded(const Catch::TestCaseStats&) override { gpu::pop_range(); }

  void testRunEnded(const Catch::TestRunStats&) override {
    if (!gpu_was_skipped) return;
    std::cerr << "No GPU was used: the GPU part of these tests was SKIPPED. "
                 "BYKEY_REQUIRE_GPU=1 makes that a failure.\n";
  }
};

}  // namespace

CATCH_REGISTER_LISTENER(session_listener)

void note(const std::string& text) {
  notes.emplace_back(Catch::MessageBuilder{"INFO", CATCH_INTERNAL_LINEINFO, Catch::ResultWas::Info}
                     << text);
}

void note_skipped_gpu() { gpu_was_skipped = true; }

std::optional<std::string_view> setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::uint64_t> numeric_setting(const char* name) {
  const auto text = setting(name);
  if (!text) return std::nullopt;
  std::uint64_t value = 0;
  const auto [end, status] = std::from_chars(text->begin(), text->end(), value);
  if (status != std::errc{} || end != text->end()) {
    bykey::detail::fail(name, "the value is \"", *text, "\", not a whole number below 2^64");
  }
  return value;
}

}  // namespace bykey::testing::detail

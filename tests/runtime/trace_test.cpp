#include <locale>
#include <thread>

#include "support.hpp"

namespace {

/// The events that hold `text`, one a line.
std::vector<std::string> events_with(const scratch_file& trace, const std::string& text) {
  std::vector<std::string> events;
  std::ifstream in{trace.path};
  for (std::string line; std::getline(in, line);) {
    if (line.find(text) != std::string::npos) events.push_back(line);
  }
  return events;
}

std::string call_named(const scratch_file& trace, const std::string& name) {
  const auto events = events_with(trace, R"("cat":"call","name":")" + name + '"');
  REQUIRE(events.size() == 1);
  return events[0];
}

struct grouped_digits : std::numpunct<char> {
  std::string do_grouping() const override { return "\3"; }
};

}  // namespace

TEST_CASE("a trace has each call's plan, memory and device time", "[trace]") {
  const bk::stream s = BYKEY_STREAM();
  const scratch_file trace;
  bk::vector<char> table{s, 100};
  {
    const std::locale before = std::locale::global({std::locale{}, new grouped_digits});
    const bk::trace_guard tracing{trace.path};
    std::locale::global(before);
    stall held{s};
    bk::call what{"insert", s, 5'000'000'000};
    const auto kernel = [&] {
      what.plan = "partitioned";
      const bk::detail::buffer sorted{s, 1000};
      for (int slice = 0; slice < 3; ++slice) static_cast<void>(bk::detail::buffer{s, 200});
      run({"rehash", s}, [&] {
        const bk::detail::buffer counts{s, 30};
        table = {s, 4000, bk::uninitialized};
      });
    };
    bk::dispatch(what, kernel, kernel);
  }
  CHECK_THAT(call_named(trace, "insert"),
             ContainsSubstring(R"("device":")" + s.device().name()) &&
                 ContainsSubstring(R"("items":5000000000,"plan":"partitioned",)"
                                   R"("scratch_bytes":1200,"kept_bytes":4000,"device_us":)"));
  CHECK_THAT(call_named(trace, "rehash"),
             ContainsSubstring(R"("scratch_bytes":30,"kept_bytes":4000,"device_us":)"));
  CHECK(events_with(trace, R"("cat":"device")").size() == (s.device().is_cuda() ? 1 : 0));
  CHECK(trace.text().starts_with("[\n{"));
  CHECK(trace.text().ends_with("}\n]\n"));
}

TEST_CASE("text in a trace stays text", "[trace]") {
  const bk::stream s{bk::device::cpu()};
  const scratch_file trace;
  {
    const bk::trace_guard tracing{trace.path};
    run({"a\"},{\\\n\x1f", s}, [] {});
    run({"é€😀", s}, [] {});
    run({"\xff|\xc0\xaf|\xed\xa0\x80|\xe2\x82", s}, [] {});
    CHECK_THROWS(run({"failing", s}, [] { throw bk::error{"bad \"key\""}; }));
  }
  call_named(trace, R"(a\"},{\\\u000a\u001f)");
  call_named(trace, "é€😀");
  call_named(trace, R"(\ufffd|\ufffd\ufffd|\ufffd\ufffd\ufffd|\ufffd\ufffd)");
  CHECK_THAT(call_named(trace, "failing"), ContainsSubstring(R"("error":"bad \"key\"")"));
}

TEST_CASE("a trace covers every thread while its guard lives", "[trace]") {
  const bk::device where = BYKEY_STREAM().device();
  const auto make_calls = [&](const char* name) {
    const bk::stream s{where};
    for (int i = 0; i < 50; ++i) run({name, s}, [] {});
  };
  const scratch_file first;
  const scratch_file second;
  {
    const bk::trace_guard tracing{first.path};
    {
      const bk::trace_guard newer{second.path};
      make_calls("second");
    }
    const std::jthread other{make_calls, "first"};
    make_calls("first");
    const bk::exclude_guard quiet{bk::dispatch_key::trace};
    make_calls("hidden");
  }
  make_calls("late");
  CHECK(events_with(first, R"("cat":"call")").size() == 100);
  CHECK(events_with(first, R"("cat":"call","name":"first")").size() == 100);
  CHECK(events_with(second, R"("cat":"call")").size() == 50);
  CHECK_THROWS_MATCHES(bk::trace_guard{first.path + "/trace.json"}, bk::invalid_argument,
                       says(first.path));
}

TEST_CASE("the environment switches the layers and the heap", "[trace][environment]") {
  const bk::stream s = BYKEY_STREAM();
  if (is_new_process()) {
    CHECK(bk::active_layers() ==
          bk::dispatch_key_set{bk::dispatch_key::check, bk::dispatch_key::trace});
    CHECK(&s.memory() == &bk::system_memory(s.device()));
    const bk::exclude_guard no_waiting{bk::dispatch_key::check};
    run({"last", s}, [&] { static_cast<void>(bk::vector<char>{s, 64 * mib}); });
    return;
  }
  const scratch_file trace;
  CHECK(passes_in_new_process("[environment]",
                              {"BYKEY_CHECK=1", "BYKEY_TRACE=" + trace.path, "BYKEY_HEAP=0",
                               "BYKEY_REQUIRE_GPU=0", "BYKEY_DEVICE=" + s.device().name()}));
  CHECK_THAT(call_named(trace, "last"), ContainsSubstring("device_us"));
  CHECK(trace.text().ends_with("]\n"));
}

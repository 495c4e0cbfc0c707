// Times the public calls with default options, varying one thing at a time around a base scenario
// for each family. A cell's ratio is the time of its fastest peer over bykey's, or that of a
// hardware limit measured beside it. --large goes on to 10^9 rows, or 10^8 on the CPU, and
// --benchmark_filter picks scenarios by names such as "cpu runs rows=1031417 run=2".
#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <map>
#include <string_view>

#include "sweep/report.hpp"

namespace {

using namespace sweep;

template <class T, std::size_t Width = 0>
constexpr bk::row_type type =
    bk::row_type_of<std::conditional_t<Width == 0, T, std::array<T, Width>>>;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

/// Near 10^exponent, and no round number. Each is a tenth of the next, rounded down.
constexpr std::size_t about(int exponent) {
  return exponent == 9 ? 1'031'417'393 : about(exponent + 1) / 10;
}

/// Registers the scenarios of one family on one device.
class family {
 public:
  /// The base scenario has 10^`exponent` rows, and sizes go up to 10^`largest`.
  family(const machine& host, std::vector<cell>& cells, const char* name, void (*calls)(trial&),
         scenario base, int exponent, int largest)
      : host_{host}, cells_{cells}, name_{name}, calls_{calls}, base_{base}, largest_{largest} {
    base_.rows = about(exponent);
    at_every_size(base_, exponent + (host.s.device().is_cuda() ? 1 : 0));
  }

  const scenario& base() const { return base_; }

  family& add(const scenario& shape, bool every_call = false) {
    const std::string prefix = host_.s.device().name() + ' ' + name_;
    const std::string variation = describe(shape, base_);
    const auto run = [=, &host = host_, &cells = cells_, calls = calls_](benchmark::State& state) {
      for ([[maybe_unused]] const auto iteration : state) {
        try {
          trial t{host, shape, prefix, variation, every_call, cells};
          calls(t);
        } catch (const bk::out_of_memory&) {
          state.SkipWithMessage("too large for memory");
        } catch (const std::exception& error) {
          state.SkipWithError(error.what());
        }
      }
    };
    benchmark::RegisterBenchmark(prefix + " rows=" + std::to_string(shape.rows) + variation, run)
        ->Iterations(1);
    return *this;
  }

  family& at_every_size(scenario shape, int every_call_up_to = 0) {
    for (int exponent = 2; exponent <= largest_; ++exponent) {
      shape.rows = about(exponent);
      add(shape, exponent <= every_call_up_to);
    }
    return *this;
  }

  /// 10^9 rows of 32-bit keys and values, which fit a GPU where the base scenario does not.
  family& at_most_rows() {
    if (largest_ < 9) return *this;
    return add({.rows = about(9), .key = type<u32>, .value = type<u32>, .pool = base_.pool});
  }

  /// A scenario for each choice, and otherwise like `from` or the base.
  template <class T>
  family& vary(T scenario::* axis, std::initializer_list<std::type_identity_t<T>> choices,
               std::optional<scenario> from = {}) {
    scenario shape = from.value_or(base_);
    for (const T& choice : choices) {
      shape.*axis = choice;
      add(shape);
    }
    return *this;
  }

 private:
  const machine& host_;
  std::vector<cell>& cells_;
  const char* name_;
  void (*calls_)(trial&);
  scenario base_;
  int largest_;
};

void add_families(const machine& host, std::vector<cell>& cells, bool large) {
  const int base = host.s.device().is_cuda() ? 7 : 6;
  const std::size_t rows = about(base);
  const std::size_t many = about(base + 1);
  // The CPU's peers take seconds for a hash table or a sort of 10^7 rows.
  const auto start = [&](const char* name, void (*calls)(trial&), const scenario& shape,
                         bool slow_peers = false) {
    const int more = large ? 2 : slow_peers && host.s.device().is_cpu() ? 0 : 1;
    return family{host, cells, name, calls, shape, base, base + more};
  };
  const auto key_types = {type<u8>,     type<u16>,    type<u32>,   type<double>,
                          type<u32, 3>, type<u64, 2>, type<u64, 8>};
  using enum spread;
  const auto spreads = {consecutive, strided, zipf, equal, kmers};
  const auto batches = {about(3), about(base - 2)};

  start("tables", sweep_tables, {}, true)
      .at_most_rows()
      .vary(&scenario::key, key_types)
      .vary(&scenario::value, {type<u64, 8>, {bk::element_type::uint8, 0}})
      .add({.rows = rows, .key = type<u32>, .value = type<u32>})
      .vary(&scenario::keys, spreads)
      .vary(&scenario::pool, {about(2), about(base - 2)})
      .vary(&scenario::hits, {0, 0.5})
      .vary(&scenario::rows, batches, scenario{.held = many})
      .vary(&scenario::erased, {false, true}, scenario{.rows = rows / 10, .hits = 0, .held = rows});
  start("groups", sweep_groups, {.pool = about(base - 2)}, true)
      .at_most_rows()
      .at_every_size({.pool = 0})
      .vary(&scenario::key, key_types)
      .vary(&scenario::value, {type<double>, type<u64, 8>})
      .vary(&scenario::keys, spreads)
      .vary(&scenario::keys, {sorted})
      .vary(&scenario::pool, {7, about(3), about(base - 1)});
  start("joins", sweep_joins, {}, true)
      .at_most_rows()
      .vary(&scenario::key, key_types)
      .vary(&scenario::keys, spreads)
      .vary(&scenario::hits, {0, 0.5})
      .vary(&scenario::pool, {about(3), about(base - 1)})
      .vary(&scenario::held, {about(2), about(base - 2)})
      .add({.rows = about(3), .held = rows});
  start("sketches", sweep_sketches, {})
      .vary(&scenario::key, key_types)
      .vary(&scenario::keys, spreads)
      .vary(&scenario::hits, {0})
      .vary(&scenario::rows, batches, scenario{.held = many});

  const scenario words{.key = type<u32>, .value = type<u32>};
  const auto value_types = {type<u8>, type<float>, type<float, 3>, type<float, 16>};
  start("scans", sweep_scans, words)
      .at_every_size({.key = type<u32>, .value = type<double>})
      .vary(&scenario::value, value_types);
  start("runs", sweep_runs, words)
      .at_every_size({.value = type<double>})
      .vary(&scenario::key, {type<u8>, type<u16>, type<u32, 3>, type<u64, 2>, type<u64, 8>})
      .vary(&scenario::value, value_types)
      .vary(&scenario::run, {1, 2, about(3), about(5)})
      .vary(&scenario::run, {1, about(3)}, scenario{many, words.key, words.value});
  start("sorts", sweep_sorts, words, true)
      .vary(&scenario::rows, {3'989, 5'003})
      .vary(&scenario::key,
            {type<u8>, type<u16>, type<float>, type<u64>, type<u64, 2>, type<u64, 8>})
      .vary(&scenario::value, {type<float, 16>})
      .vary(&scenario::keys, {consecutive, strided, zipf, equal, sorted})
      .add({.rows = rows, .value = type<u32>, .keys = kmers});
  start("moves", sweep_moves, {.value = type<u32>, .hits = 0.5})
      .vary(&scenario::value, {type<u8>, type<double>, type<float, 3>, type<float, 16>})
      .vary(&scenario::hits, {0.01, 1});
}

/// Shows only what went wrong: the report comes at the end.
struct quiet_reporter : benchmark::BenchmarkReporter {
  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.skip_message.empty()) continue;
      std::cerr << run.run_name.function_name << ": " << run.skip_message << '\n';
      failed |= run.skipped == benchmark::internal::SkippedWithError;
    }
  }
  bool failed = false;
};

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const bool large = argc == 2 && std::string_view{argv[1]} == "--large";
  if (!large && benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;

  std::vector<std::unique_ptr<machine>> machines;
#if BYKEY_HAS_CUDA
  if (bk::device::best().is_cuda()) machines.push_back(gpu_machine());
#endif
  machines.push_back(cpu_machine());
  std::vector<std::vector<cell>> cells(machines.size());
  for (std::size_t i = 0; i < machines.size(); ++i) add_families(*machines[i], cells[i], large);

  quiet_reporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter);
  for (const std::vector<cell>& of_device : cells) {
    if (!of_device.empty()) report(of_device);
  }
  return reporter.failed ? 1 : 0;
}

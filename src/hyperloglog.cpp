#include <bykey/any_hyperloglog.hpp>

#include <cmath>

#include <bykey/runtime/dispatcher.hpp>

#include "core/distinct_count.hpp"
#include "core/narrow_keys.hpp"
#include "runtime/platform.hpp"

namespace bykey {
namespace {

using namespace detail;

std::size_t registers_for(const char* call, int precision) {
  if (precision < lowest_precision || precision > highest_precision) {
    fail(call, "precision is ", precision, ", not ", lowest_precision, " to ", highest_precision);
  }
  return std::size_t{1} << precision;
}

}  // namespace

double hyperloglog_error(int precision) {
  return 1.04 / std::sqrt(static_cast<double>(registers_for("hyperloglog_error", precision)));
}

int hyperloglog_precision_for(double relative_error) {
  for (int precision = lowest_precision; precision <= highest_precision; ++precision) {
    if (hyperloglog_error(precision) <= relative_error) return precision;
  }
  fail("hyperloglog_precision_for", "relative_error is ", relative_error, ", but the least is ",
       hyperloglog_error(highest_precision));
}

any_hyperloglog::any_hyperloglog(const stream& s, row_type key, int precision, std::uint64_t seed)
    : storage_{"hyperloglog", s, key,
               registers_for("hyperloglog", precision) * sizeof(std::uint32_t)},
      precision_{precision},
      seed_{seed} {}

sketch_ref any_hyperloglog::ref(const stream& s, const char* call) const {
  // Unmixed, near seeds would only reorder the hashes of consecutive keys, and 0 would hash to 0.
  return {storage_.words(call, s), static_cast<unsigned>(precision_), key_type().element,
          mix(seed_ + 0x9E3779B97F4A7C15ULL)};
}

void any_hyperloglog::add(const stream& s, column keys, std::optional<column> mask) {
  call what{"hyperloglog::add", s, keys.size};
  const sketch_ref sketch = ref(s, what.name);
  masked_keys rows{field{keys}, keys.size, storage_.check_batch(what.name, s, keys, mask)};
  const auto work = [&] {
    const buffer shortened = shorten_narrow_keys(s, rows);
    const sketch_batch batch{sketch, rows.keys, rows.count, rows.mask};
    if (s.device().is_cpu()) return cpu::add_to_sketch(batch);
    if constexpr (has_cuda) gpu::add_to_sketch(s, batch);
  };
  dispatch(what, work, work);
}

void any_hyperloglog::merge(const stream& s, const any_hyperloglog& other) {
  const char* name = "hyperloglog::merge";
  const sketch_ref sketch = ref(s, name);
  const std::uint32_t* others = storage_.words_of(name, s, other.storage_);
  if (other.precision_ != precision_) {
    fail(name, "other has precision ", other.precision_, ", not ", precision_);
  }
  if (other.seed_ != seed_) fail(name, "other has seed ", other.seed_, ", not ", seed_);
  call what{name, s, sketch.size()};
  dispatch(
      what, [&] { cpu::merge_sketch(sketch, others); },
      [&] {
        if constexpr (has_cuda) gpu::merge_sketch(s, sketch, others);
      });
}

pending_estimate any_hyperloglog::estimate(const stream& s) const {
  const char* name = "hyperloglog::estimate";
  return pending_estimate{count_ranks(name, s, ref(s, name))};
}

}  // namespace bykey

// Every call that the scan primitive carries: each checks its arguments and describes a job.
#include <bykey/scan.hpp>

#include <algorithm>
#include <optional>

#include <bykey/copy.hpp>
#include <bykey/reduce.hpp>
#include <bykey/runs.hpp>

#include "core/elementwise.hpp"
#include "core/ordered_kernels.hpp"
#include "ordered_call.hpp"

namespace bykey {
namespace {

using namespace detail;

/// Gathers and checks the arguments of one job. They must outlive it.
class scan_call : public ordered_call {
 public:
  scan_call(const char* name, const stream& s, scan_output output, const input_column& values,
            const char* results_name, const mutable_column& results, const any_operator& op = {})
      : ordered_call{name, s},
        values_{values},
        results_name_{results_name},
        results_{results},
        code_{op.code},
        own_op_{op.loops != nullptr ? &op : nullptr} {
    job_.output = output;
    job_.rows = values.size();
    job_.results = static_cast<std::byte*>(results.data);
    input("values", values);
    array(results_name, results, values.type());
    if (output == scan_output::inclusive || output == scan_output::exclusive) {
      holds(results_name, results, values.size());
      same_or_apart(results, "values", values.stored());
    } else {
      apart(results_name, results, "values", values.stored());
    }
    choose_parts();
  }

  scan_call& from(const input_column& initial) {
    typed("initial", initial, values_.type());
    if (initial.size() != 1) fail(name, "initial has ", initial.size(), " rows, not 1");
    apart(results_name_, results_, "initial", initial.stored());
    initial_ = &initial;
    return *this;
  }

  scan_call& by_keys(const column& keys, const any_equality& equal) {
    stored("keys", keys);
    as_long_as("values", values_, "keys", keys.size);
    apart(results_name_, results_, "keys", keys);
    job_.heads = head_source::keys;
    job_.keys = field{keys};
    keys_ = &keys;
    equal_ = &equal;
    return *this;
  }

  scan_call& by_flags(const column& marks) {
    flags("flags", marks);
    as_long_as("values", values_, "flags", marks.size);
    apart(results_name_, results_, "flags", marks);
    use_flags(marks.data);
    return *this;
  }

  scan_call& by_offsets(const column& offsets) {
    indices("offsets", offsets);
    holds(results_name_, results_, std::max<std::size_t>(offsets.size, 1) - 1);
    apart(results_name_, results_, "offsets", offsets);
    job_.heads = head_source::offsets;
    job_.offsets = index_array{offsets};
    job_.offset_count = offsets.size;
    job_.fault = {on, name, "an offset is out of order or past the values"};
    return *this;
  }

  /// For an output with a row for each head.
  pending<std::size_t> compact(const mutable_column* run_keys = nullptr) {
    job_.capacity = results_.size;
    if (run_keys != nullptr) {
      array("run_keys", *run_keys, keys_->type);
      apart("run_keys", *run_keys, "keys", *keys_);
      apart("run_keys", *run_keys, "values", values_.stored());
      apart("run_keys", *run_keys, results_name_, results_);
      job_.run_keys = mutable_field{*run_keys};
      job_.capacity = std::min(job_.capacity, run_keys->size);
    }
    if (job_.capacity < job_.rows) job_.fault = {on, name, "an output is too short for the rows"};
    return start_counting();
  }

  /// For a call with no room for results. Waits.
  std::size_t count_only() {
    // That no head fits is reported to a stream that nobody asks.
    const stream unheard{on.device()};
    job_.fault = {unheard, name, "no room"};
    return start_counting().get();
  }

  void start() {
    run(job_.rows, [&] {
      if (job_.rows > 0 || job_.output == scan_output::segments) return scan();
      if (job_.compacts()) fill_bytes(on, job_.count, 0, sizeof *job_.count);
    });
  }

 private:
  pending<std::size_t> start_counting() {
    pending<std::size_t> count{on};
    job_.count = count.data();
    start();
    return count;
  }

  void choose_parts() {
    const row_type type = values_.type();
    job_.part_bytes = type.bytes();
    element_ = type.element;
    if (own_op_ != nullptr) {
      if (on.device().is_cuda() && !own_op_->on_gpu)
        fail_without_nvcc(name, "an operator of your own");
    } else if (job_.output != scan_output::heads) {
      numbers("values", type);
      if (on.device().is_cuda()) job_.part_bytes = size_of(element_);
    } else {
      // A selection never calls its operator, so the sum of a word of the right size serves.
      const std::uint32_t word_bytes = copy_word_bytes(values_, results_.data);
      element_ =
          visit_word<16>(word_bytes, [](auto word) { return row_type_of<decltype(word)>.element; });
      if (on.device().is_cuda()) job_.part_bytes = word_bytes;
    }
    if (on.device().is_cuda()) job_.parts = type.bytes() / job_.part_bytes;
  }

  /// Each part reads whole sectors of the rows, so the GPU adds rows of floats four or three at a
  /// time. It selects any three words as floats too.
  void widen_parts() {
    if (on.device().is_cpu() || own_op_ != nullptr || code_ != operation::plus) return;
    const bool selects_words =
        job_.output == scan_output::heads && job_.part_bytes == sizeof(float);
    if (element_ != element_type::float32 && !selects_words) return;
    constexpr std::uint32_t wide = 4 * sizeof(float);
    const bool is_aligned = copy_word_bytes(values_, results_.data) == wide &&
                            (initial_ == nullptr || copy_word_bytes(*initial_, nullptr) == wide);
    if (!is_aligned && job_.parts % 3 != 0) return;
    const std::uint32_t together = is_aligned ? 4 : 3;
    element_ = element_type::float32;
    job_.part_bytes *= together;
    job_.parts /= together;
  }

  void use_flags(const void* marks) {
    job_.heads = head_source::flags;
    job_.marks = static_cast<const std::byte*>(marks);
    job_.mark_format = key_format{element_type::uint8};
  }

  /// Keys that one aligned word holds are compared by the scan itself; others in a pass before it.
  buffer prepare_keys() {
    const field& keys = job_.keys;
    const bool in_words = keys.bytes <= 8 && keys.alignment == keys.bytes &&
                          (job_.run_keys.data == nullptr || job_.run_keys.alignment == keys.bytes);
    if (!equal_->mark && in_words &&
        (keys_->type.width == 1 || !is_floating(keys_->type.element))) {
      job_.marks = keys.data;
      job_.mark_format.bytes = keys.bytes;
      job_.mark_format.infinity = infinity_bits(keys_->type.element);
      return {};
    }
    buffer heads{on, job_.rows};
    if (equal_->mark) {
      equal_->mark(name, on, *keys_, heads.data<flag>());
    } else if (on.device().is_cpu() && !is_floating(keys_->type.element)) {
      cpu::flag_changes(keys, job_.rows, heads.data<flag>());
    } else {
      run_elementwise(on, head_flags_job{job_.rows, keys, keys_->type.element, heads.data<flag>()});
    }
    use_flags(heads.data());
    return heads;
  }

  [[gnu::noinline]] void scan() {
    const buffer heads = job_.heads == head_source::keys ? prepare_keys() : buffer{};
    widen_parts();
    const open_input values{on, values_, job_.part_bytes, job_.values};
    std::optional<open_input> initial;
    if (initial_ != nullptr) initial.emplace(on, *initial_, job_.part_bytes, job_.initial);

    if (on.device().is_cpu()) {
      if (own_op_ != nullptr) return cpu::scan(on, job_, *own_op_->loops);
      const row_type type{element_, job_.output == scan_output::heads ? 1 : values_.type().width};
      cpu::scan_builtin(on, job_, type, code_);
    } else if (own_op_ != nullptr) {
      own_op_->on_gpu(on, job_);
    } else if constexpr (has_cuda) {
      gpu::scan_builtin(on, job_, element_, code_);
    }
  }

  scan_job job_;
  const input_column& values_;
  const char* results_name_;
  const mutable_column& results_;
  operation code_;
  const any_operator* own_op_;
  element_type element_{};
  const input_column* initial_ = nullptr;
  const column* keys_ = nullptr;
  const any_equality* equal_ = nullptr;
};

/// Counts the heads that `choose` gives a selection of `rows` rows.
std::size_t count_heads(const char* name, const stream& s, std::size_t rows,
                        function_ref<void(scan_call&)> choose) {
  const input_column values = counting<std::uint8_t>{0, rows};
  const mutable_column nowhere{nullptr, 0, values.type(), {}};
  scan_call call{name, s, scan_output::heads, values, "output", nowhere};
  choose(call);
  return call.count_only();
}

}  // namespace

std::size_t detail::count_runs(const stream& s, const column& keys, const any_equality& equal) {
  return count_heads("count_runs", s, keys.size,
                     [&](scan_call& call) { call.by_keys(keys, equal); });
}

std::size_t detail::count_flags(const stream& s, const column& flags) {
  return count_heads("copy_if", s, flags.size, [&](scan_call& call) { call.by_flags(flags); });
}

// Each call is flattened, so that its checks share their loads and drop what it never needs.

[[gnu::flatten]] void inclusive_scan(const stream& s, const input_column& values,
                                     const mutable_column& output, const any_operator& op) {
  scan_call{"inclusive_scan", s, scan_output::inclusive, values, "output", output, op}.start();
}

[[gnu::flatten]] void exclusive_scan(const stream& s, const input_column& values,
                                     const mutable_column& output, const input_column& initial,
                                     const any_operator& op) {
  scan_call call{"exclusive_scan", s, scan_output::exclusive, values, "output", output, op};
  call.from(initial).start();
}

[[gnu::flatten]] void inclusive_scan_by_key(const stream& s, const column& keys,
                                            const input_column& values,
                                            const mutable_column& output, const any_operator& op,
                                            const any_equality& equal) {
  scan_call call{"inclusive_scan_by_key", s, scan_output::inclusive, values, "output", output, op};
  call.by_keys(keys, equal).start();
}

[[gnu::flatten]] void exclusive_scan_by_key(const stream& s, const column& keys,
                                            const input_column& values,
                                            const mutable_column& output,
                                            const input_column& initial, const any_operator& op,
                                            const any_equality& equal) {
  scan_call call{"exclusive_scan_by_key", s, scan_output::exclusive, values, "output", output, op};
  call.by_keys(keys, equal).from(initial).start();
}

[[gnu::flatten]] void reduce(const stream& s, const input_column& values,
                             const mutable_column& output, const input_column& initial,
                             const any_operator& op) {
  scan_call call{"reduce", s, scan_output::total, values, "output", output, op};
  call.holds("output", output, 1);
  call.from(initial).start();
  if (values.size() == 0) copy(s, initial, output);
}

[[gnu::flatten]] void segmented_reduce(const stream& s, const input_column& values,
                                       const column& offsets, const mutable_column& output,
                                       const input_column& initial, const any_operator& op) {
  scan_call call{"segmented_reduce", s, scan_output::segments, values, "output", output, op};
  call.by_offsets(offsets).from(initial).start();
}

[[gnu::flatten]] pending<std::size_t> reduce_by_key(
    const stream& s, const column& keys, const input_column& values, const mutable_column& run_keys,
    const mutable_column& run_values, const any_operator& op, const any_equality& equal) {
  scan_call call{"reduce_by_key", s, scan_output::runs, values, "run_values", run_values, op};
  return call.by_keys(keys, equal).compact(&run_keys);
}

[[gnu::flatten]] pending<std::size_t> run_length_encode(const stream& s, const column& keys,
                                                        const mutable_column& run_keys,
                                                        const mutable_column& lengths,
                                                        const any_equality& equal) {
  constexpr const char* name = "run_length_encode";
  ordered_call{name, s}.indices("lengths", lengths, keys.size);
  const input_column ones = input_column::counting(lengths.type, 1, keys.size, 0);
  scan_call call{name, s, scan_output::lengths, ones, "lengths", lengths};
  return call.by_keys(keys, equal).compact(&run_keys);
}

[[gnu::flatten]] pending<std::size_t> unique_by_key(const stream& s, const column& keys,
                                                    const input_column& values,
                                                    const mutable_column& run_keys,
                                                    const mutable_column& run_values,
                                                    const any_equality& equal) {
  scan_call call{"unique_by_key", s, scan_output::heads, values, "run_values", run_values};
  return call.by_keys(keys, equal).compact(&run_keys);
}

[[gnu::flatten]] pending<std::size_t> copy_if(const stream& s, const input_column& values,
                                              const column& flags, const mutable_column& output) {
  scan_call call{"copy_if", s, scan_output::heads, values, "output", output};
  return call.by_flags(flags).compact();
}

}  // namespace bykey

#include <bykey/copy.hpp>

#include <algorithm>
#include <optional>

#include "core/elementwise.hpp"
#include "core/ordered_kernels.hpp"
#include "core/scratch.hpp"
#include "ordered_call.hpp"

namespace bykey {
namespace detail {
namespace {

/// A random access takes far longer than other element-wise work.
constexpr std::size_t indexed_grain = 1 << 13;

/// Completes `job` with what is read and written. The result must outlive it.
open_input complete(const stream& s, const input_column& values, void* output, move_job& job) {
  job.part_bytes = copy_word_bytes(values, output);
  job.parts = values.type().bytes() >> std::countr_zero(job.part_bytes);
  job.lanes = s.device().is_cuda() ? job.parts : 1;
  job.to = output;
  return {s, values, job.part_bytes, job.from};
}

[[gnu::noinline]] void move_rows(const stream& s, const input_column& values, void* output,
                                 move_job& job, std::size_t cpu_grain = indexed_grain) {
  const open_input input = complete(s, values, output, job);
  if (s.device().is_cpu() && values.is_stored() &&
      (job.reads.data == nullptr) != (job.writes.data == nullptr)) {
    return cpu::move(job, cpu_grain);
  }
  if (job.from.data != nullptr || job.reads.data != nullptr || job.writes.data != nullptr) {
    return run_elementwise(s, job, cpu_grain);
  }
  run_series(s, {job.rows, job.from, 0, job.part_bytes, output});
}

void copy_on_device(const char* name, const stream& s, const input_column& values,
                    const mutable_column& output) {
  const ordered_call call{name, s};
  call.input("values", values);
  call.output("output", output, values.type(), values.size());
  const column stored = values.stored();
  call.same_or_apart(output, "values", stored);
  call.run(values.size(), [&] {
    if (!values.is_stored()) {
      move_job job{.rows = values.size()};
      move_rows(s, values, output.data, job, cpu::piece_bytes / output.type.bytes() + 1);
    } else if (stored.data != output.data) {
      copy_bytes(s, output.data, stored.data, stored.bytes());
    }
  });
}

/// Checks what `gather` and `scatter` both take.
void check_move(const ordered_call& call, const input_column& values, const column& indices,
                const mutable_column& output) {
  call.input("values", values);
  call.indices("indices", indices);
  call.array("output", output, values.type());
  call.apart("output", output, "values", values.stored());
  call.apart("output", output, "indices", indices);
}

/// Scratch in which indices are sorted with their row numbers.
struct sorted_indices {
  sorted_indices(const stream& s, const column& indices)
      : targets{s, indices.bytes()}, sources{s, indices.size} {}

  buffer targets;
  row_numbers sources;
};

/// Scatters the values from `job.first_read` on. Takes all its memory before it writes.
void scatter_slice(const stream& s, const input_column& values, const column& indices, void* output,
                   move_job job, std::optional<sorted_indices>& scratch) {
  job.rows = indices.size;
  job.writes = index_array{indices};
  if (!scratch) scratch.emplace(s, indices);
  sort_words(s, indices, scratch->targets.data(), scratch->sources.rows);
  job.reads = index_array{scratch->sources.rows};
  job.writes.data = scratch->targets.data();
  job.last_write_only = true;
  move_rows(s, values, output, job);
}

/// Rows claim their targets with atomics where those stay in L2 and are not many more
/// than the rows. Returns false if it has done nothing.
bool scatter_by_claims(const stream& s, const input_column& values, void* output, move_job job) {
  constexpr std::size_t always_targets = 1 << 20, most_targets = 1 << 22;
  const std::size_t room = std::clamp(8 * job.rows, always_targets, most_targets);
  if (job.rows == 0 || job.limit > room || job.rows > most_targets) return false;
  const slice_scratch winners = scratch_for_slices(
      s, job.limit, job.limit, [](std::size_t count) { return count * sizeof(std::uint32_t); });
  if (winners.items == 0) return false;
  const open_input input = complete(s, values, output, job);
  if constexpr (has_cuda) gpu::scatter_by_claims(s, job, winners.memory.data<std::uint32_t>());
  return true;
}

/// Sorts the indices, in slices if memory is short. From the first write on it
/// keeps its scratch, and the smallest slices need no more, so it cannot fail half-way.
[[gnu::noinline]] void scatter_by_sorting(const stream& s, const input_column& values,
                                          const column& indices, void* output, move_job job) {
  std::optional<sorted_indices> scratch;
  column slice = indices;
  while (job.first_read < indices.size) {
    slice.data = field{indices}[job.first_read].data;
    slice.size = std::min(slice.size, indices.size - job.first_read);
    try {
      scatter_slice(s, values, slice, output, job, scratch);
      job.first_read += slice.size;
    } catch (const out_of_memory&) {
      if (slice.size <= small_sort_rows) throw;
      if (job.first_read == 0) scratch.reset();
      slice.size /= 2;
    }
  }
}

/// Lets the last of equal indices win.
[[gnu::noinline]] void scatter_in_order(const stream& s, const input_column& values,
                                        const column& indices, void* output, move_job& job) {
  if (s.device().is_cuda()) {
    if (scatter_by_claims(s, values, output, job)) return;
    return scatter_by_sorting(s, values, indices, output, job);
  }
  if (!values.is_stored()) return move_rows(s, values, output, job, job.rows);
  const open_input input = complete(s, values, output, job);
  cpu::scatter_in_order(s, job);
}

}  // namespace

void permute(const stream& s, const column& values, const column& indices, void* output) {
  move_job job{.rows = indices.size, .reads = index_array{indices}};
  move_rows(s, values, output, job);
}

void fill_rows(const stream& s, void* to, std::size_t count, const void* row, std::size_t bytes) {
  const auto* first = static_cast<const unsigned char*>(row);
  if (count == 0 || std::equal(first + 1, first + bytes, first)) {
    return fill_bytes(s, to, *first, count * bytes);
  }
  if (s.device().is_cpu()) {
    return cpu::parallel_ranges(count, cpu::piece_bytes / bytes + 1, [&](auto begin, auto end) {
      repeat_row(static_cast<std::byte*>(to) + begin * bytes, end - begin, row, bytes);
    });
  }
  const row_type type{element_type::opaque, static_cast<std::uint32_t>(bytes)};
  move_job job{.rows = count};
  move_rows(s, input_column::constant(type, row, count), to, job);
}

}  // namespace detail

void fill(const stream& s, const mutable_column& output, const column& row) {
  const detail::ordered_call call{"fill", s};
  call.stored("output", output);
  if (row.size != 1 || row.data == nullptr || row.type != output.type || !row.device.is_cpu()) {
    detail::fail(call.name, "row has ", row.size, " of ", row.type, " on ", row.device,
                 ", not one ", output.type, " on cpu");
  }
  call.run(output.size,
           [&] { detail::fill_rows(s, output.data, output.size, row.data, output.type.bytes()); });
}

void iota(const stream& s, const mutable_column& output, std::int64_t first, std::int64_t step) {
  detail::copy_on_device("iota", s, input_column::counting(output.type, first, output.size, step),
                         output);
}

void copy(const stream& s, const input_column& values, const mutable_column& output) {
  const column from = values.stored();
  const bool from_host = from.device.is_cpu();
  if (s.device().is_cpu() || from.size == 0 || from_host == output.device.is_cpu()) {
    return detail::copy_on_device("copy", s, values, output);
  }
  const detail::ordered_call call{"copy", s};
  const stream host{device::cpu()};
  detail::ordered_call{"copy", from_host ? host : s}.input("values", from);
  detail::ordered_call{"copy", from_host ? s : host}.output("output", output, from.type, from.size);
  call.run(from.size, [&] {
    (from_host ? detail::copy_from_host : detail::copy_to_host)(s, output.data, from.data,
                                                                from.bytes());
  });
}

[[gnu::flatten]] void gather(const stream& s, const input_column& values, const column& indices,
                             const mutable_column& output) {
  const detail::ordered_call call{"gather", s};
  detail::check_move(call, values, indices, output);
  call.holds("output", output, indices.size);
  detail::move_job job{.rows = indices.size,
                       .reads = detail::index_array{indices},
                       .limit = values.size(),
                       .fault = {s, call.name, "an index is out of range"}};
  call.run(indices.size, [&] { detail::move_rows(s, values, output.data, job); });
}

[[gnu::flatten]] void scatter(const stream& s, const input_column& values, const column& indices,
                              const mutable_column& output, duplicates repeats) {
  const detail::ordered_call call{"scatter", s};
  detail::check_move(call, values, indices, output);
  call.as_long_as("values", values, "indices", indices.size);
  detail::move_job job{.rows = indices.size,
                       .writes = detail::index_array{indices},
                       .limit = output.size,
                       .fault = {s, call.name, "an index is out of range"}};
  call.run(indices.size, [&] {
    // Threads that write to a small output would take its cache lines from each other.
    const bool is_small = s.device().is_cpu() && output.bytes() <= 4 * detail::cpu::piece_bytes;
    if (!is_small && (repeats == duplicates::any || values.is_constant())) {
      return detail::move_rows(s, values, output.data, job);
    }
    detail::scatter_in_order(s, values, indices, output.data, job);
  });
}

}  // namespace bykey

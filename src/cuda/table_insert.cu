// Planning an insert on the GPU.
#include <bit>
#include <cmath>

#include "cuda/table_partitioned.cuh"

namespace bykey::detail::gpu {
namespace {

/// Long enough that the blocks' meetings cost little. It bounds an election's scratch to 96 MiB.
constexpr std::size_t election_rows = 1 << 22;
/// An operator takes a second kernel for each slice, so its slices are longer.
constexpr std::size_t apply_rows = 1 << 25;
/// Below this, the partitioned build's launches cost more than it saves.
constexpr std::size_t fewest_partitioned_rows = 1 << 19;
/// A survey takes 10 microseconds or more, which a smaller batch without repeats would feel.
constexpr std::size_t fewest_surveyed_rows = 1 << 22;
/// A survey that looks for repeats reads one tile in so many, and remembers so many of their keys.
/// Where 1% of 10^8 rows repeat, it finds about ten.
constexpr std::uint32_t survey_tile_step = 32;
constexpr std::uint32_t survey_keys = 1 << 15;
/// Far more rows than slots are mostly duplicates, whose partitions would overflow.
constexpr std::size_t most_rows_a_slot = 8;
/// What two passes can tell apart.
constexpr std::size_t most_span_segments = std::size_t{tile_threads} * tile_threads;
/// Row numbers have 32 bits in the kernels.
constexpr std::size_t most_rows = std::size_t{1} << 31;

__global__ void zero_kernel(uint4* chunks, std::size_t count) {
  wait_for_earlier_kernel();
  if (thread_in_grid() < count) chunks[thread_in_grid()] = {};
}

/// The direct insert of one batch, or of what a partitioned build leaves of it.
class direct_plan {
 public:
  direct_plan(const table_kernels& kernels, const table_ref& table, const insert_batch& batch)
      : kernels_{kernels}, applies_{batch.action == on_present::apply} {
    const bool keeps_a_value = batch.action == on_present::keep && table.value_bytes > 0;
    elect_first_ = batch.inserted != nullptr ||
                   (batch.ordered && (keeps_a_value || !kernels.equal_means_identical));
    // Racing writers would tear a value that is more than one word.
    elect_last_ = batch.action == on_present::assign && (batch.ordered || table.shape.has_rows);
    lock_count_ = applies_ && batch.combine.needs_locks ? combine_batch::lock_count : 0;
  }

  bool elects() const { return elect_first_ || elect_last_; }
  std::size_t best_slice_rows(std::size_t count) const {
    return std::min(count, elects() ? election_rows : applies_ ? apply_rows : most_rows);
  }
  std::size_t scratch_bytes(std::size_t slice_rows) const {
    return lay_out(nullptr, slice_rows).bytes;
  }

  void run(const stream& s, const table_ref& table, const insert_batch& batch, std::byte* memory,
           std::size_t slice_rows, const segment_status* segments = nullptr,
           const std::uint32_t* any_left = nullptr) const {
    const scratch parts = lay_out(memory, slice_rows);
    direct_insert job{batch,         slice_rows, elect_first_, elect_last_, parts.outcomes,
                      parts.ballots, segments,   any_left,     batch.count};
    if (!applies_ || batch.count == 0) return kernels_.insert(s, table, job);
    fill_bytes(s, parts.locks, 0, lock_count_ * sizeof *parts.locks);
    for (std::size_t first = 0; first < batch.count; first += slice_rows) {
      job.batch = batch.slice(first, slice_rows);
      kernels_.insert(s, table, job);
      batch.combine.on_gpu(
          batch.combine, s,
          {job.batch.count, parts.outcomes, job.batch.values, any_left, parts.locks});
    }
  }

 private:
  struct scratch {
    std::uint64_t *outcomes, *ballots;
    std::uint32_t* locks;
    std::size_t bytes;
  };

  scratch lay_out(std::byte* memory, std::size_t slice_rows) const {
    if (!elects() && !applies_) return {};
    scratch_layout layout{memory};
    return {layout.take<std::uint64_t>(slice_rows),
            layout.take<std::uint64_t>(elects() ? 2 * slice_rows : 0),
            layout.take<std::uint32_t>(lock_count_), layout.bytes()};
  }

  const table_kernels& kernels_;
  bool applies_, elect_first_, elect_last_;
  std::size_t lock_count_;
};

/// The partitioned build of slices of up to `rows` rows.
class build_plan {
 public:
  build_plan(const direct_plan& direct, const table_ref& table, const insert_batch& batch,
             std::size_t rows, std::byte* memory)
      : direct_{direct},
        segments_{table.segment_count()},
        direct_rows_{direct.best_slice_rows(direct.elects() ? divide_up(rows, 2) : rows)} {
    const bool forces_spans = batch.plan == plan::sliced && segments_ > 2 * tile_threads;
    const std::uint32_t spans =
        std::max<std::uint32_t>(divide_up(segments_, most_span_segments), forces_spans ? 2 : 1);
    const std::uint32_t span = divide_up(segments_, spans);
    shift_ = span <= tile_threads ? 0 : (std::bit_width(span - 1) + 1) / 2;
    groups_ = ((segments_ - 1) >> shift_) + 1;
    span_groups_ = ((span - 1) >> shift_) + 1;
    order_matters_ =
        batch.ordered && table.shape.has_value_words && batch.action != on_present::apply;
    entry_bytes_ = table.shape.bytes() / table.shape.slots;
    const double for_segment = static_cast<double>(rows) / segments_;
    fine_capacity_ = capacity_for(for_segment);
    coarse_capacity_ = capacity_for(std::ldexp(for_segment, static_cast<int>(shift_)));

    // Tags make entries larger, so their second pass takes a part of the groups at a time, and
    // scratch stays within 2.5 times the input.
    while (tagged_parts_ < 4 && lay_out(nullptr, true).bytes > rows * entry_bytes_ * 49 / 20)
      ++tagged_parts_;

    scratch_layout layout{memory};
    flags_ = layout.take<build_flags>(1);
    statuses_ = layout.take<segment_status>(segments_);
    sizes_ = layout.take<std::uint32_t>(2 * (std::size_t{groups_} + segments_));
    surveys_ = rows >= fewest_surveyed_rows || batch.plan == plan::partitioned;
    if (surveys_) {
      const auto keys =
          static_cast<std::uint32_t>(std::min<std::size_t>(rows / 128 + 1, survey_keys));
      const double share = std::min(1.0, static_cast<double>(keys) * survey_tile_step / rows);
      survey_ = {survey_tile_step, static_cast<std::uint32_t>(share * ~0U),
                 layout.take<std::uint64_t>(2 * std::size_t{keys}), 2 * keys};
    }
    zeroed_bytes_ = layout.bytes();
    // The plain run, the tagged run and the direct insert use the same memory in turn.
    shared_ = layout.take<std::byte>(
        std::max({lay_out(nullptr, false).bytes, order_matters_ ? lay_out(nullptr, true).bytes : 0,
                  direct.scratch_bytes(direct_rows_)}));
    bytes_ = layout.bytes();
  }

  std::size_t scratch_bytes() const { return bytes_; }

  void run(const stream& s, const partitioned_kernels& kernels, const table_ref& table,
           const insert_batch& batch) const {
    // Unlike a memset, a kernel lets the next one be set up while it runs.
    const std::size_t chunks = zeroed_bytes_ / sizeof(uint4);
    launch(s, {divide_up(chunks, tile_threads), tile_threads}, zero_kernel,
           reinterpret_cast<uint4*>(flags_), chunks);
    // Cards with 99 KiB of shared memory a block cannot hold the tagged build of 32-bit maps.
    const bool tagged =
        order_matters_ && kernels.tagged.shared_bytes <=
                              attribute(s.device(), cudaDevAttrMaxSharedMemoryPerBlockOptin);
    // With one pass the batch is small, and carrying tags costs less than two more launches.
    const bool plain_first = !tagged || shift_ > 0;
    build_job job{table,     batch,          {},   {},    shift_, 0, 0, flags_,
                  statuses_, order_matters_, true, tagged};
    if (surveys_) kernels.survey(s, job, survey_);
    if (plain_first) run_once(s, kernels.plain, job, false);
    job.first_run = !plain_first;
    if (tagged) run_once(s, kernels.tagged, job, true);
    direct_.run(s, table, batch, shared_, direct_rows_, statuses_, &flags_->any_left);
  }

 private:
  struct buffers {
    partitions coarse, fine;
    std::uint32_t segments_at_once;
    std::size_t bytes;
  };

  /// Ten standard deviations hold the rows of distinct keys, and of keys with a few copies.
  static std::uint32_t capacity_for(double mean) {
    return static_cast<std::uint32_t>(mean + 10 * std::sqrt(mean) + 32) / 32 * 32;
  }

  buffers lay_out(std::byte* memory, bool tagged) const {
    scratch_layout layout{memory};
    std::uint32_t* sizes =
        memory != nullptr ? sizes_ + (tagged ? groups_ + segments_ : 0) : nullptr;
    const auto take = [&](std::size_t count, std::uint32_t capacity) {
      return partitions{layout.take<std::byte>(count * capacity * entry_bytes_),
                        layout.take<std::uint32_t>(tagged ? count * capacity : 0), sizes, capacity,
                        0};
    };
    const partitions coarse = take(span_groups_, coarse_capacity_);
    if (shift_ == 0) return {coarse, coarse, segments_, layout.bytes()};
    const std::uint32_t at_once = std::min<std::uint32_t>(
        divide_up(span_groups_, tagged ? tagged_parts_ : 1) << shift_, segments_);
    if (memory != nullptr) sizes += groups_;
    return {coarse, take(at_once, fine_capacity_), at_once, layout.bytes()};
  }

  void run_once(const stream& s, const build_kernels& kernels, build_job job, bool tagged) const {
    const buffers parts = lay_out(shared_, tagged);
    job.coarse = parts.coarse;
    job.fine = parts.fine;
    for (job.coarse.first = 0; job.coarse.first < groups_; job.coarse.first += span_groups_) {
      const std::uint32_t end = std::min((job.coarse.first + span_groups_) << shift_, segments_);
      job.first_segment = job.coarse.first << shift_;
      job.end_segment = end;
      kernels.split_batch(s, job);
      for (; job.first_segment < end; job.first_segment = job.end_segment) {
        job.fine.first = job.first_segment;
        job.end_segment = std::min(job.first_segment + parts.segments_at_once, end);
        kernels.build(s, job);
      }
    }
  }

  const direct_plan& direct_;
  std::uint32_t segments_, shift_, groups_, span_groups_, coarse_capacity_, fine_capacity_;
  std::size_t direct_rows_, entry_bytes_, zeroed_bytes_, bytes_;
  std::size_t tagged_parts_ = 1;
  bool order_matters_, surveys_;
  survey_job survey_{};
  build_flags* flags_;
  segment_status* statuses_;
  std::uint32_t* sizes_;
  std::byte* shared_;
};

bool can_partition(const insert_batch& batch) {
  const bool operator_fits = batch.combine.native != word_operation::none;
  return batch.count > 0 && batch.inserted == nullptr &&
         (batch.action != on_present::apply || operator_fits);
}

/// The build reads and writes the whole table, which costs as much as one random atomic for every
/// 64 bytes of it.
std::size_t fewest_rows_that_pay(const table_ref& table) {
  return std::max(fewest_partitioned_rows, table.bucket_bytes() / 64);
}

/// A table with too few segments to keep the GPU busy takes a long batch faster directly.
bool partitioning_pays(device where, const table_ref& table, std::size_t count) {
  return count >= fewest_rows_that_pay(table) &&
         (count <= table.slot_count() ||
          table.segment_count() >= attribute(where, cudaDevAttrMultiProcessorCount));
}

}  // namespace

void engine::insert(call& what, const table_ref& table, const insert_batch& batch) const {
  const stream& s = what.on;
  const direct_plan direct{kernels_, table, batch};
  if (kernels_.partitioned != nullptr && can_partition(batch) &&
      (batch.plan == plan::automatic ? partitioning_pays(s.device(), table, batch.count)
                                     : batch.plan != plan::direct)) {
    const std::size_t at_once =
        std::clamp(most_rows_a_slot * table.slot_count(), fewest_surveyed_rows * 2, most_rows);
    const std::size_t slices = batch.plan == plan::sliced ? 3 : divide_up(batch.count, at_once);
    const slice_scratch scratch = scratch_for_slices(
        s, divide_up(batch.count, slices), fewest_rows_that_pay(table), [&](std::size_t rows) {
          return build_plan{direct, table, batch, rows, nullptr}.scratch_bytes();
        });
    if (scratch.items > 0) {
      what.plan = scratch.items < batch.count ? "sliced" : "partitioned";
      const build_plan build{direct, table, batch, scratch.items, scratch.memory.data()};
      for (std::size_t first = 0; first < batch.count; first += scratch.items) {
        build.run(s, *kernels_.partitioned, table, batch.slice(first, scratch.items));
      }
      return;
    }
  }

  const std::size_t rows =
      direct.best_slice_rows(batch.plan == plan::sliced ? divide_up(batch.count, 3) : batch.count);
  const slice_scratch scratch = scratch_for_slices(
      s, rows, insert_threads, [&](std::size_t slice) { return direct.scratch_bytes(slice); });
  if (scratch.items == 0 && rows > 0) {
    fail<out_of_memory>(what.name, "no memory for the scratch of even ", insert_threads, " rows");
  }
  direct.run(s, table, batch, scratch.memory.data(), scratch.items);
}

}  // namespace bykey::detail::gpu

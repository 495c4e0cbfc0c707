// The direct insert on the GPU: one thread a row, in one launch.
//
// Rows race for their slots. Where it matters which of several equal keys won, the blocks meet
// after each slice of rows, and if any row found its key present they hold an election: the rows
// that lost enter a small scratch table under their slot's position, which keeps the first or last
// of them. Distinct keys pay only for the meeting.
#pragma once

#include <cuda/std/utility>

#include <bykey/core/table_core.hpp>
#include <bykey/core/table_engine.hpp>
#include <bykey/cuda/ballot_box.cuh>
#include <bykey/cuda/collectives.cuh>
#include <bykey/cuda/copy_cells.cuh>

namespace bykey::detail::gpu {

/// A batch of 1,024 rows is one block, which needs no cooperative launch.
inline constexpr unsigned insert_threads = 1024;

/// What the partitioned build has made of a segment.
enum class segment_status : std::uint8_t { left, built, has_duplicates };

struct direct_insert {
  insert_batch batch;
  /// The most rows between two meetings: up to 2^31, or `1 << row_bits` if there are elections.
  std::size_t slice_rows;
  bool elect_first, elect_last;
  /// If not null, a word for each row of a slice. After `on_present::apply` it holds the targets
  /// of a `combine_batch`.
  std::uint64_t* outcomes;
  /// Twice `slice_rows` words.
  std::uint64_t* ballots;
  /// If not null, a partitioned build came first. It left the rows of some segments, and set
  /// `*any_left` if there are any.
  const segment_status* segments;
  const std::uint32_t* any_left;
  /// The rows that the build was given, of which `batch` may be a slice.
  std::size_t offered_rows;
};

__device__ inline void prefetch_to_l1(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

template <class Layout>
class direct_inserter {
 public:
  __device__ direct_inserter(const table_ref& table, const direct_insert& job,
                             table_state::totals& work)
      : core_{table}, job_{job}, work_{work} {}

  __device__ void run() {
    const table_ref& table = core_.ref();
    const insert_batch& batch = job_.batch;
    // No block changes what these two depend on in a way that could flip them for another.
    const std::uint64_t unbuilt =
        min(batch.count, job_.offered_rows - work_.built_inserted - work_.built_present);
    const bool near_limit = atomic_load(&table.state->size) + unbuilt > table.size_limit;
    const bool refresh = table.marks_are_stale();
    const bool has_rows = job_.any_left == nullptr || *job_.any_left != 0;
    if (!refresh && !has_rows) {
      if (thread_in_grid() == 0) publish(near_limit, false, false);
      return;
    }
    if (refresh) refresh_marks();

    if (has_rows) {
      std::uint32_t present_before[2] = {0, 0};
      std::uint32_t inserted_before[2] = {0, 0};
      // Slices count by turns in two totals, so that none is read and added to at once.
      for (first_ = 0; first_ < batch.count; first_ += rows_) {
        rows_ = min(job_.slice_rows, leads() ? lead_rows() : batch.count - first_);
        place_rows(near_limit);
        if (job_.elect_first || job_.elect_last || leads()) meet();
        if (job_.elect_first || job_.elect_last) {
          const std::uint32_t present = atomic_load(work_.present + turn_) - present_before[0];
          const std::uint32_t inserted = atomic_load(work_.inserted + turn_) - inserted_before[0];
          const std::uint64_t most_contested = min(std::uint64_t{present}, table.slot_count() + 1);
          const ballot_box box{job_.ballots, static_cast<std::uint32_t>(2 * most_contested)};
          if (present > 0 && inserted > 0 && job_.elect_first) elect_first(box);
          if (present > 0 && job_.elect_last) elect_last(box);
          present_before[0] = ::cuda::std::exchange(present_before[1], present_before[0] + present);
          inserted_before[0] =
              ::cuda::std::exchange(inserted_before[1], inserted_before[0] + inserted);
        }
        if (batch.action == on_present::apply && job_.elect_first) list_targets();
        turn_ ^= 1;
      }
    }
    if (is_last_to_finish()) publish(near_limit, refresh, has_rows);
  }

 private:
  // An outcome word is a position above one of these.
  static constexpr std::uint64_t skipped = 0, won = 1, lost = 2;

  /// Far more rows than slots bring most of their keys early. A short first slice puts those in, so
  /// that the whole grid does not queue for a few slots, and the long slices need no election.
  __device__ bool leads() const { return first_ == 0 && 4 * lead_rows() < job_.batch.count; }
  __device__ std::size_t lead_rows() const {
    return max(4 * core_.ref().slot_count(), std::size_t{insert_threads});
  }

  /// An operator needs the outcomes of all slices.
  __device__ std::uint64_t& outcome_of(std::uint32_t row) const {
    return job_.outcomes[row + (job_.batch.action == on_present::apply ? first_ : 0)];
  }

  __device__ void refresh_marks() const {
    const table_ref& table = core_.ref();
    for (std::size_t i = thread_in_grid(); i < table.bucket_count; i += threads_in_grid()) {
      table.marks[i] = 0;
    }
    meet();
    for_each_in_step(table.slot_count(), [&](std::uint64_t i) { core_.mark_path_to(i); });
    meet();
  }

  __device__ bool is_built(std::uint32_t bucket) const {
    const table_ref& table = core_.ref();
    return job_.segments != nullptr && bucket != table.bucket_count &&
           job_.segments[bucket >> __popc(table.segment_mask)] == segment_status::built;
  }

  __device__ void place_rows(bool near_limit) const {
    const insert_batch& batch = job_.batch;
    const bool overwrite = batch.action == on_present::assign && !job_.elect_last;
    const bool lists_targets = batch.action == on_present::apply && !job_.elect_first;
    std::uint32_t inserted = 0;
    std::uint32_t present = 0;
    std::uint32_t rejected = 0;
    std::uint32_t masked = 0;
    cell_copier copy = value_copier();
    const auto place = [&](std::uint32_t row) {
      const std::size_t at = first_ + row;
      // Where the table is in the cache, these two reads are the longest waits.
      if (const std::size_t next = at + threads_in_grid();
          !Layout::has_rows && next < batch.count) {
        prefetch_to_l1(batch.keys[next].data);
        if (Layout::has_value_words) prefetch_to_l1(batch.values[next].data);
      }
      // Read now, the value does not wait for the probe.
      const std::uint64_t value = Layout::has_value_words ? batch.values[at].word(0) : 0;
      const auto key = core_.query_for(batch.keys[at]);
      std::uint64_t outcome = skipped;
      if (batch.mask != nullptr && batch.mask[at] == 0) {
        ++masked;
      } else if (!is_built(key.home)) {
        // Written any later than its key, a value would send their sector to memory a second time.
        const auto claimed = [&](std::uint64_t position) {
          if (!copy.is_wide()) core_.set_value(position, batch.values[at]);
        };
        const placement result =
            near_limit ? core_.insert_within_limit(key, claimed) : core_.insert(key, claimed);
        const bool is_new = result.outcome == insert_outcome::inserted;
        if (result.outcome == insert_outcome::rejected) {
          ++rejected;
        } else {
          inserted += is_new;
          present += !is_new;
          outcome = result.position << 2 | (is_new ? won : lost);
          if constexpr (Layout::has_value_words) {
            if (is_new || overwrite) *core_.value_word(result.position) = value;
          }
        }
      }
      if (copy.is_wide() && (outcome & won) != 0) write_value(copy, outcome >> 2, row);
      if (job_.outcomes != nullptr) outcome_of(row) = lists_targets ? target_of(outcome) : outcome;
      if (batch.inserted != nullptr) batch.inserted[at] = (outcome & won) != 0;
    };
    for_each_in_step(rows_, place, [&] { copy.finish(); });
    add_block_sum(work_.inserted + turn_, inserted);
    add_block_sum(work_.present + turn_, present);
    if (near_limit) add_block_sum(&work_.rejected, rejected);
    if (batch.mask != nullptr) add_block_sum(&work_.masked, masked);
  }

  __device__ cell_copier value_copier() const {
    return {Layout::has_rows ? core_.ref().value_bytes : 0, job_.batch.values.alignment};
  }

  __device__ void write_value(cell_copier& copy, std::uint64_t position, std::uint32_t row) const {
    if (core_.ref().value_bytes == 0) return;
    const cell value = job_.batch.values[first_ + row];
    if (Layout::has_rows) return copy(core_.value_at(position), value);
    core_.set_value(position, value);
  }

  /// Has the losers enter, each under `number_of(row)`.
  template <class NumberOf>
  __device__ void enter_losers(const ballot_box& box, const NumberOf& number_of) const {
    box.clear();
    meet();
    // Going by number, a hot key's best row comes early and the rest need no atomic.
    for_each_in_step(rows_, [&](std::uint32_t number) {
      const std::uint64_t outcome = atomic_load(&outcome_of(number_of(number)));
      const bool follows_twin =
          number > 0 && atomic_load(&outcome_of(number_of(number - 1))) == outcome;
      if ((outcome & lost) != 0 && !follows_twin) box.enter(outcome >> 2, number, false);
    });
    meet();
  }

  /// Makes the first row of each new key its winner.
  __device__ void elect_first(const ballot_box& box) const {
    enter_losers(box, [](std::uint32_t row) { return row; });
    cell_copier copy = value_copier();
    const auto stand = [&](std::uint32_t row) {
      const std::uint64_t outcome = atomic_load(&outcome_of(row));
      if ((outcome & won) == 0) return;
      const std::uint64_t position = outcome >> 2;
      const std::uint32_t earliest = box.enter(position, row, true);
      if (earliest == row) return;
      write_value(copy, position, earliest);
      if constexpr (!Layout::keys::equal_means_identical) {
        core_.set_row_key(position, job_.batch.keys[first_ + earliest]);
      }
      outcome_of(row) = position << 2 | lost;
      outcome_of(earliest) = outcome;
      if (job_.batch.inserted != nullptr) {
        job_.batch.inserted[first_ + row] = 0;
        job_.batch.inserted[first_ + earliest] = 1;
      }
    };
    for_each_in_step(rows_, stand, [&] { copy.finish(); });
    meet();
  }

  /// Writes the value of each key's last row.
  __device__ void elect_last(const ballot_box& box) const {
    const auto reversed = [&](std::uint32_t row) { return rows_ - 1 - row; };
    enter_losers(box, reversed);
    for_each_in_step(rows_, [&](std::uint32_t row) {
      const std::uint64_t outcome = atomic_load(&outcome_of(row));
      if ((outcome & won) != 0) box.enter(outcome >> 2, reversed(row), true);
    });
    meet();
    cell_copier copy = value_copier();
    const auto write = [&](std::uint64_t position, std::uint32_t number) {
      write_value(copy, position, reversed(number));
    };
    box.for_each_winner(write, [&] { copy.finish(); });
    meet();
  }

  __device__ std::uint64_t target_of(std::uint64_t outcome) const {
    if ((outcome & lost) == 0) return 0;
    return reinterpret_cast<std::uintptr_t>(core_.value_at(outcome >> 2).data);
  }

  __device__ void list_targets() const {
    for_each_in_step(rows_, [&](std::uint32_t row) {
      outcome_of(row) = target_of(atomic_load(&outcome_of(row)));
    });
  }

  /// True for one thread, once all blocks have got here.
  __device__ bool is_last_to_finish() const {
    __syncthreads();
    if (threadIdx.x != 0 || gridDim.x == 1) return threadIdx.x == 0;
    __threadfence();
    if (atomic_add(&work_.blocks_done, 1) != gridDim.x - 1) return false;
    __threadfence();
    return true;
  }

  __device__ void publish(bool near_limit, bool refreshed, bool had_rows) const {
    table_state& state = *core_.ref().state;
    const std::uint64_t inserted = atomic_load(work_.inserted) + atomic_load(work_.inserted + 1);
    const std::uint64_t rejected = atomic_load(&work_.rejected);
    // The build does not know the segments of the rows that it merged. Where it left any segment,
    // the rows have been counted here afresh.
    const std::uint64_t accepted = had_rows
                                       ? job_.batch.count - atomic_load(&work_.masked) - rejected
                                       : work_.built_inserted + work_.built_present + work_.merged;
    const std::uint64_t size_before = atomic_load(&state.size);
    insert_counts counts = job_.batch.continues ? *job_.batch.counts : insert_counts{};
    counts.inserted += inserted + work_.built_inserted;
    counts.present += accepted - inserted - work_.built_inserted;
    counts.rejected += rejected;
    *job_.batch.counts = counts;
    state.size = state.reserved = size_before + (near_limit ? 0 : inserted);
    if (refreshed) state.erased = 0;
    if (refreshed && state.size == inserted + work_.built_inserted) state.has_holes = 0;
    state.work = {};
  }

  table_core<Layout, racing_reader> core_;
  const direct_insert& job_;
  table_state::totals& work_;
  std::size_t first_ = 0;
  std::uint32_t rows_ = 0;
  unsigned turn_ = 0;
};

/// Left to choose, ptxas may fit two blocks on a multiprocessor, and spill most of the loop.
template <class Layout>
__global__ void __launch_bounds__(insert_threads, 1)
    insert_kernel(const __grid_constant__ table_ref table,
                  const __grid_constant__ direct_insert job) {
  wait_for_earlier_kernel();
  // One block alone keeps its totals near by, which saves a small call two trips to memory.
  __shared__ table_state::totals own_totals;
  const bool alone = gridDim.x == 1 && job.segments == nullptr;
  if (threadIdx.x == 0) own_totals = {};
  __syncthreads();
  direct_inserter<Layout>{table, job, alone ? own_totals : table.state->work}.run();
}

}  // namespace bykey::detail::gpu

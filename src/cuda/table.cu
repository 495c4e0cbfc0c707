// Lookups, erasing, copying and listing on the GPU.
#include <bykey/core/table_slots.hpp>
#include <bykey/core/table_storage.hpp>

#include "core/table_backends.hpp"
#include "cuda/table_partitioned.cuh"

namespace bykey::detail::gpu {
namespace {

/// The region kernels number their queries and runs in 32 bits.
constexpr std::size_t most_lookup_rows = std::size_t{1} << 31;

/// A region takes a quarter of the L2 cache, which has two halves that may each hold a copy. Where
/// that would make runs shorter than two rounds of a warp, it takes up to two fifths.
std::uint32_t regions_for(device where, const table_ref& table) {
  const std::size_t cache = attribute(where, cudaDevAttrL2CacheSize);
  const std::size_t regions = std::clamp<std::size_t>(
      tile_queries / (2 * warp_size), divide_up(table.bucket_bytes(), cache * 2 / 5),
      divide_up(table.bucket_bytes(), cache / 4));
  return std::clamp<std::size_t>(regions, 2, most_regions);
}

/// Sorting the queries pays once there is one for each 64 bytes of the table, and enough to hide
/// three launches.
std::size_t fewest_rows_that_pay(const table_ref& table) {
  return std::max<std::size_t>(table.bucket_bytes() / 64, 1 << 23);
}

bool partitioning_pays(device where, const table_ref& table, std::size_t count) {
  return count >= fewest_rows_that_pay(table) &&
         table.bucket_bytes() > attribute(where, cudaDevAttrL2CacheSize) * 5 / 4;
}

/// Returns the bytes that the job's arrays take.
std::size_t lay_out(region_job& job, std::byte* memory, std::size_t rows, bool erases) {
  scratch_layout layout{memory};
  const std::size_t places = job.lay_out_runs(layout, rows);
  job.sorted = layout.take<std::byte>(places * job.table.shape.word_bytes);
  if (erases) {
    job.erased = layout.take<std::uint64_t>(erase_counters);
  } else {
    job.sorted_found = layout.take<std::uint32_t>(places / 32);
    job.ranks = layout.take<std::uint16_t>(places);
  }
  return layout.bytes();
}

__global__ void count_erased_kernel(const __grid_constant__ region_job job) {
  with_block_sum(static_cast<std::uint32_t>(job.erased[threadIdx.x]), [&](std::uint32_t sum) {
    job.table.note_erased(sum);
    atomic_add(job.batch.hits, sum);
  });
}

/// Looks up or erases the batch region by region, and returns true, if that is the best plan.
bool run_by_region(call& what, const partitioned_kernels* kernels, const table_ref& table,
                   const lookup_batch& batch, bool erases) {
  const stream& s = what.on;
  if (kernels == nullptr || batch.count == 0 || batch.plan == plan::direct) return false;
  if (batch.plan == plan::automatic && !partitioning_pays(s.device(), table, batch.count)) {
    return false;
  }
  region_job job{};
  job.table = table;
  job.regions = regions_for(s.device(), table);
  const std::size_t slices =
      batch.plan == plan::sliced ? 3 : divide_up(batch.count, most_lookup_rows);
  const slice_scratch scratch =
      scratch_for_slices(s, divide_up(batch.count, slices), fewest_rows_that_pay(table),
                         [&](std::size_t rows) { return lay_out(job, nullptr, rows, erases); });
  if (scratch.items == 0) return false;
  what.plan = scratch.items < batch.count ? "sliced" : "partitioned";
  lay_out(job, scratch.memory.data(), scratch.items, erases);
  for (std::size_t first = 0; first < batch.count; first += scratch.items) {
    job.batch = batch.slice(first, scratch.items);
    job.tiles = divide_up(job.batch.count, tile_queries);
    (erases ? kernels->erase : kernels->lookup)(s, job);
    if (erases) launch(s, {1, erase_counters}, count_erased_kernel, job);
  }
  return true;
}

__global__ void __launch_bounds__(tile_threads)
    list_items_kernel(slot_reader slots, const table_state* state, item_listing out) {
  using scan = cub::BlockScan<std::uint32_t, tile_threads>;
  __shared__ scan::TempStorage storage;
  __shared__ std::uint64_t block_first;
  __shared__ std::uint32_t buckets[tile_threads];
  __shared__ std::uint16_t used[tile_threads * most_slots];
  if (state->size > out.room) {
    if (thread_in_grid() > 0) return;
    return out.too_short(static_cast<std::int64_t>(state->size),
                         static_cast<std::int64_t>(out.room));
  }
  const std::size_t bucket = slots.listed(thread_in_grid());
  std::uint32_t occupied = bucket < slots.buckets() ? slots.occupied(bucket) : 0;
  std::uint32_t before = 0;
  std::uint32_t total = 0;
  scan{storage}.ExclusiveSum(__popc(occupied), before, total);
  if (threadIdx.x == 0 && total > 0) block_first = atomic_add(out.count, total);
  buckets[threadIdx.x] = bucket;
  for (; occupied != 0; occupied &= occupied - 1) {
    used[before++] = threadIdx.x * most_slots + lowest_bit(occupied);
  }
  __syncthreads();
  cell_copier copy{out.values.bytes, out.values.alignment};
  for (std::uint32_t first = 0; first < total; first += tile_threads) {
    if (const std::uint32_t i = first + threadIdx.x; i < total) {
      const std::uint32_t holder = buckets[used[i] / most_slots];
      const unsigned slot = used[i] % most_slots;
      slots.read_key(holder, slot, out.keys[block_first + i]);
      if (out.values.data != nullptr)
        copy(out.values[block_first + i], slots.value_at(holder, slot));
    }
    copy.finish();
  }
}

struct byte_parcel {
  std::byte bytes[1024];
};

__global__ void write_bytes_kernel(std::byte* to, const __grid_constant__ byte_parcel from) {
  to[threadIdx.x] = from.bytes[threadIdx.x];
}

}  // namespace

void engine::lookup(call& what, const table_ref& table, const lookup_batch& batch) const {
  if (run_by_region(what, kernels_.partitioned, table, batch, false)) return;
  kernels_.lookup(what.on, table, batch);
}

void engine::erase(call& what, const table_ref& table, const lookup_batch& batch) const {
  if (run_by_region(what, kernels_.partitioned, table, batch, true)) return;
  kernels_.erase(what.on, table, batch.keys, batch.count, batch.hits);
}

void engine::copy_items(const stream& s, const table_ref& from, const table_ref& to) const {
  // Building by segment writes all of `to`, which costs more than inserting a few keys.
  constexpr std::size_t most_growth = 32;
  // A small table is copied in less time than one more launch takes.
  constexpr std::size_t fewest_slots = 1 << 17;
  const bool by_segment = kernels_.partitioned != nullptr && to.seed == from.seed &&
                          from.slot_count() >= fewest_slots &&
                          to.slot_count() <= most_growth * from.slot_count();
  clear_table(s, to, by_segment ? to.bucket_count : 0);
  if (by_segment) kernels_.partitioned->rehash(s, from, to);
  kernels_.copy_items(s, from, to);
  static_assert(offsetof(table_state, reserved) == sizeof(table_state::size));
  copy_bytes(s, to.state, from.state, 2 * sizeof(table_state::size));
}

void list_items(const stream& s, const table_ref& table, const item_listing& out) {
  const slot_reader slots{table};
  launch(s, {divide_up(slots.buckets(), tile_threads), tile_threads}, list_items_kernel, slots,
         table.state, out);
}

void write_bytes(const stream& s, std::byte* to, const std::byte* from, std::size_t bytes) {
  byte_parcel parcel{};
  for (std::size_t at = 0; at < bytes; at += sizeof parcel) {
    const std::size_t size = std::min(sizeof parcel, bytes - at);
    std::copy_n(from + at, size, parcel.bytes);
    launch(s, {1, static_cast<unsigned>(size)}, write_bytes_kernel, to + at, parcel);
  }
}

}  // namespace bykey::detail::gpu

// The GPU back end of tables: one compiled driver over the kernels of a layout.
#pragma once

#include <bykey/cuda/table_lookup.cuh>

namespace bykey::detail::gpu {

struct partitioned_kernels;

struct table_kernels {
  bucket_shape shape;
  bool equal_means_identical;
  // Kernels are launched by the file that defines them, whose CUDA runtime knows them.
  void (*insert)(const stream&, const table_ref&, const direct_insert&);
  void (*lookup)(const stream&, const table_ref&, const lookup_batch&);
  void (*erase)(const stream&, const table_ref&, field keys, std::size_t count, std::uint64_t*);
  void (*copy_items)(const stream&, const table_ref& from, const table_ref& to);
  /// Null for a layout that has only the direct path.
  const partitioned_kernels* partitioned;
};

/// Launches a kernel whose threads share `count` keys. A wide key is read twice, and with more
/// threads it would leave the L1 cache in between.
template <class Layout, class Kernel, class... Arguments>
void launch_probes(const stream& s, std::size_t count, Kernel kernel,
                   const Arguments&... arguments) {
  if (Layout::has_rows)
    count = std::min(count, 1024 * attribute(s.device(), cudaDevAttrMultiProcessorCount));
  launch(s, {blocks_for(s, kernel, lookup_threads, count), lookup_threads}, kernel, arguments...);
}

template <class Layout>
table_kernels kernels_for(const partitioned_kernels* partitioned = nullptr) {
  const auto insert = [](const stream& s, const table_ref& table, const direct_insert& job) {
    // Refreshing the marks of a large table must not fall to the few blocks of a small batch.
    const std::size_t threads = std::max(job.batch.count, table.slot_count() / 1024);
    const std::size_t blocks = blocks_for(s, insert_kernel<Layout>, insert_threads, threads);
    launch(s, {blocks, insert_threads, 0, blocks > 1, job.segments != nullptr},
           insert_kernel<Layout>, table, job);
  };
  const auto lookup = [](const stream& s, const table_ref& table, const lookup_batch& batch) {
    if constexpr (Layout::has_rows) {
      launch_probes<Layout>(s, batch.count, lookup_rows_kernel<Layout>, table, batch);
    } else {
      constexpr std::size_t each = lookup_threads * lookups_per_thread;
      launch(s, {(batch.count + each - 1) / each, lookup_threads},
             batch.values.data != nullptr ? lookup_kernel<Layout, Layout::has_value_words>
                                          : lookup_kernel<Layout, false>,
             table, batch);
    }
  };
  const auto erase = [](const stream& s, const table_ref& table, field keys, std::size_t count,
                        std::uint64_t* erased) {
    launch_probes<Layout>(s, count, erase_kernel<Layout>, table, keys, count, erased);
  };
  const auto copy_items = [](const stream& s, const table_ref& from, const table_ref& to) {
    launch_probes<Layout>(s, from.slot_count(), copy_items_kernel<Layout>, from, to);
  };
  return {shape_of<Layout>, Layout::keys::equal_means_identical, insert, lookup, erase, copy_items,
          partitioned};
}

class engine final : public table_engine {
 public:
  explicit engine(const table_kernels& kernels) : kernels_{kernels} {}

  bucket_shape shape() const override { return kernels_.shape; }
  void insert(call& what, const table_ref& table, const insert_batch& batch) const override;
  void lookup(call& what, const table_ref& table, const lookup_batch& batch) const override;
  void erase(call& what, const table_ref& table, const lookup_batch& batch) const override;
  void copy_items(const stream& s, const table_ref& from, const table_ref& to) const override;

 private:
  table_kernels kernels_;
};

/// The engine of a user's policy.
template <class Layout>
const table_engine& custom_engine() {
  static const engine instance{kernels_for<Layout>()};
  return instance;
}

}  // namespace bykey::detail::gpu

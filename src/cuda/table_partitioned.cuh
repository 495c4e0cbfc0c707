// Launching the partitioned kernels of the default word layouts.
#pragma once

#include <bykey/cuda/table_engine.cuh>

#include "core/scratch.hpp"
#include "cuda/table_regions.cuh"
#include "cuda/table_rehash.cuh"
#include "cuda/table_segment.cuh"

namespace bykey::detail::gpu {

struct build_kernels {
  void (*split_batch)(const stream&, const build_job&);
  /// The second pass if there is one, and the build, for the job's segments.
  void (*build)(const stream&, const build_job&);
  std::size_t shared_bytes;
};

struct partitioned_kernels {
  void (*survey)(const stream&, const build_job&, survey_job);
  build_kernels plain, tagged;
  void (*lookup)(const stream&, const region_job&);
  void (*erase)(const stream&, const region_job&);
  void (*rehash)(const stream&, const table_ref& from, const table_ref& to);
};

template <class Layout, bool Tagged>
build_kernels build_kernels_for() {
  using item = entry_of<Layout>;
  // The tagged run mostly has nothing to do, and few blocks find that out soonest.
  static constexpr auto run = [](const stream& s, void (*kernel)(build_job), std::size_t blocks,
                                 std::size_t shared_bytes, const build_job& job) {
    if (Tagged)
      blocks = std::min(blocks, 2 * attribute(s.device(), cudaDevAttrMultiProcessorCount));
    launch(s, {blocks, tile_threads, shared_bytes, false, true}, kernel, job);
  };
  const auto split_batch = [](const stream& s, const build_job& job) {
    run(s, split_batch_kernel<Layout, Tagged>,
        divide_up(job.batch.count, tile_entries<item, Tagged>), tile_bytes<item, Tagged>, job);
  };
  const auto build = [](const stream& s, const build_job& job) {
    const std::size_t segments = job.end_segment - job.first_segment;
    if (job.shift > 0) {
      const std::size_t tiles = divide_up(segments, std::size_t{1} << job.shift) *
                                divide_up(job.coarse.capacity, tile_entries<item, Tagged>);
      run(s, split_groups_kernel<Layout, Tagged>, tiles, tile_bytes<item, Tagged>, job);
    }
    run(s, build_segments_kernel<Layout, Tagged>, segments,
        sizeof(typename segment_builder<Layout, Tagged>::storage), job);
  };
  return {split_batch, build, sizeof(typename segment_builder<Layout, Tagged>::storage)};
}

template <class Layout>
void survey_batch(const stream& s, const build_job& job, survey_job survey) {
  using item = entry_of<Layout>;
  const std::size_t tiles = divide_up(job.batch.count, tile_entries<item, false>);
  launch(s,
         {divide_up(tiles, survey.tile_step), tile_threads, tile_bytes<item, false>, false, true},
         survey_kernel<Layout>, job, survey);
}

template <class Layout>
void lookup_by_region(const stream& s, const region_job& job) {
  using word = typename Layout::word;
  launch(s, job.sort_shape<word>(), sort_queries_kernel<word>, job);
  const auto answer = job.batch.values.data != nullptr
                          ? answer_queries_kernel<Layout, Layout::has_value_words>
                          : answer_queries_kernel<Layout, false>;
  const auto early = [](launch_shape shape) { return shape.early = true, shape; };
  launch(s, early(job.answer_shape()), answer, job);
  launch(s, early(job.sort_shape<word>()), unsort_answers_kernel<word>, job);
}

template <class Layout>
void erase_by_region(const stream& s, const region_job& job) {
  using word = typename Layout::word;
  launch(s, job.sort_shape<word>(), sort_queries_kernel<word>, job);
  launch(s, job.answer_shape(), erase_queries_kernel<Layout>, job);
}

template <class Layout>
void rehash_segments(const stream& s, const table_ref& from, const table_ref& to) {
  launch(s, {to.segment_count(), tile_threads, sizeof(rehash_storage<Layout>)},
         rehash_segments_kernel<Layout>, from, to);
}

template <table_form Form>
const table_engine& make_engine() {
  using layout = default_layout<Form, true>;
  static const partitioned_kernels partitioned{survey_batch<layout>,
                                               build_kernels_for<layout, false>(),
                                               build_kernels_for<layout, layout::has_value_words>(),
                                               lookup_by_region<layout>,
                                               erase_by_region<layout>,
                                               rehash_segments<layout>};
  static const engine instance{kernels_for<layout>(&partitioned)};
  return instance;
}

}  // namespace bykey::detail::gpu

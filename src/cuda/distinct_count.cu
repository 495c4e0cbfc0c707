#include "core/distinct_count.hpp"

#include <bykey/cuda/launch.cuh>

namespace bykey::detail::gpu {
namespace {

constexpr unsigned sketch_threads = 1024;

__global__ void __launch_bounds__(sketch_threads, 2)
    sketch_kernel(sketch_batch batch, std::uint32_t* registers) {
  extern __shared__ std::uint32_t mine[];
  const unsigned size = 1U << batch.precision;
  for (unsigned i = threadIdx.x; i < size; i += blockDim.x) mine[i] = 0;
  __syncthreads();
  for (std::size_t row = thread_in_grid(); row < batch.count; row += threads_in_grid()) {
    const auto [index, rank] = batch.update(row);
    if (batch.wants(row)) atomicMax(mine + index, rank);
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < size; i += blockDim.x) {
    if (mine[i] > atomic_load(registers + i)) atomicMax(registers + i, mine[i]);
  }
}

}  // namespace

void add_to_sketch(const stream& s, const sketch_batch& batch, std::uint32_t* registers) {
  const std::size_t size = std::size_t{1} << batch.precision;
  const std::size_t bytes = size * sizeof *registers;
  const std::size_t blocks = std::min((batch.count + size - 1) / size,
                                      resident_blocks(s, sketch_kernel, sketch_threads, bytes));
  launch(s, {blocks, sketch_threads, bytes}, sketch_kernel, batch, registers);
}

}  // namespace bykey::detail::gpu

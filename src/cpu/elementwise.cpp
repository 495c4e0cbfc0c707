// The element-wise jobs that gain from loops of their own on the CPU.
#include "core/elementwise.hpp"

#include "core/ordered_kernels.hpp"
#include "cpu/each_cell.hpp"
#include "cpu/scan_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {
namespace {

void write_series(const series_job& job) {
  job.visit([]<class Body>(std::size_t count, const Body body) {
    if constexpr (requires { body.exact; }) {
      // 32-bit numbers turn into doubles in every target's vectors.
      if (body.exact && body.first_row + count <= INT32_MAX) {
        const auto first = static_cast<int>(body.first_row);
        using number = decltype(body.at(0));
        for (int i = 0; i < static_cast<int>(count); ++i)
          store_as(body.to + i, static_cast<number>((first + i) * body.step + body.first));
        return;
      }
      for (std::size_t i = 0; i < count; ++i) store_as(body.to + i, body.at(i));
    } else {
      auto next = body.first;
      for (std::size_t i = 0; i < count; ++i, next += body.step) store_as(body.to + i, next);
    }
  });
}

void combine_arrays(const combine_job& job, std::size_t begin, std::size_t end) {
  visit_operator(job.type.element, job.code, [&]<class T>(T, const auto op) {
    const auto loop = [=, results = static_cast<T*>(job.results)](auto left, auto right) {
      for (std::size_t i = begin; i < end; ++i) store_as(results + i, op(left(i), right(i)));
    };
    const auto array = [](const row_source& input) {
      return [data = input.data](std::size_t i) { return load_as<T>(data + i * sizeof(T)); };
    };
    if (job.right.data != nullptr) return loop(array(job.left), array(job.right));
    loop(array(job.left), [number = job.right.computed<T>(0)](std::size_t) { return number; });
  });
}

}  // namespace
}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {

HWY_EXPORT(write_series);
HWY_EXPORT(combine_arrays);

void run_series(const series_job& job) {
  parallel_ranges(job.rows, even_grain(job.rows, piece_bytes >> std::countr_zero(job.row_bytes)),
                  [&](std::size_t begin, std::size_t end) {
                    HWY_DYNAMIC_DISPATCH(write_series)(
                        {end - begin, job.from, job.first_row + begin, job.row_bytes,
                         static_cast<std::byte*>(job.to) + begin * job.row_bytes});
                  });
}

void combine(const stream& s, const combine_job& job) {
  const bool is_number = job.right.data == nullptr && job.right.step == 0;
  const std::size_t bytes = job.type.bytes();
  if (!job.left.is_array_of(bytes) || !(is_number || job.right.is_array_of(bytes))) {
    return run_elementwise(s, job);
  }
  const std::size_t count = job.rows * job.type.width;
  const std::size_t most = piece_bytes / 2 >> std::countr_zero(size_of(job.type.element));
  parallel_ranges(count, even_grain(count, most), [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(combine_arrays)(job, begin, end);
  });
}

void flag_changes(const field& keys, std::size_t rows, flag* heads) {
  heads[0] = 1;
  parallel_ranges(rows - 1, default_grain, [&](std::size_t begin, std::size_t end) {
    each_cell(keys.from(begin), end - begin, [after = heads + begin + 1](std::size_t i, cell key) {
      const cell next{key.data + key.bytes, key.bytes, key.alignment};
      std::uint64_t changes = 0;
      for (std::uint32_t word = 0; word < key.words(); ++word)
        changes |= key.word(word) ^ next.word(word);
      after[i] = changes != 0;
    });
  });
}

}  // namespace bykey::detail::cpu
#endif

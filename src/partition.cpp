#include <bykey/partition.hpp>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include <bykey/sort.hpp>

#include "core/ordered_kernels.hpp"
#include "core/part_of_key.hpp"
#include "packed_keys.hpp"

namespace bykey {

using namespace detail;

namespace {

/// Lists rows by their parts, on the CPU. With few parts, each row of a sort would wait for the
/// counter of the row before it. So a thread walks several lanes of rows at once, and each lane has
/// its own counters.
template <class Index>
void list_in_lanes(const std::uint8_t* parts, std::size_t count, std::size_t part_count,
                   Index* rows, mutable_index_array offsets) {
  constexpr std::size_t lanes = 4;
  constexpr std::size_t piece_rows = 1 << 16;
  std::vector<std::size_t> counters((count + piece_rows - 1) / piece_rows * lanes * part_count);
  const auto for_each_row = [&](const auto step) {
    cpu::parallel_ranges(count, piece_rows, [&, parts](std::size_t begin, std::size_t end) {
      std::size_t* shared = &counters[begin / piece_rows * lanes * part_count];
      std::array<std::size_t, lanes * UINT8_MAX> own;
      std::copy_n(shared, lanes * part_count, own.data());
      const auto visit = [&, step, part_count](std::size_t lane, std::size_t row) {
        step(own[lane * part_count + parts[row]]++, row);
      };
      const std::size_t each = (end - begin) / lanes;
      for (std::size_t row = begin; row < begin + each; ++row) {
        for (std::size_t lane = 0; lane < lanes; ++lane) visit(lane, row + lane * each);
      }
      for (std::size_t row = begin + lanes * each; row < end; ++row) visit(lanes - 1, row);
      std::copy_n(own.data(), lanes * part_count, shared);
    });
  };

  for_each_row([](std::size_t, std::size_t) {});
  std::size_t place = 0;
  for (std::size_t part = 0; part < part_count; ++part) {
    offsets.set(part, place);
    for (std::size_t i = part; i < counters.size(); i += part_count) {
      place += std::exchange(counters[i], place);
    }
  }
  offsets.set(part_count, place);
  for_each_row([rows](std::size_t at, std::size_t row) { rows[at] = static_cast<Index>(row); });
}

}  // namespace

void partition_by_key(const stream& s, const key_columns& keys, const mutable_column& rows,
                      const mutable_column& offsets, std::uint64_t seed) {
  const ordered_call call{"partition_by_key", s};
  check_keys(call, "keys", keys);
  call.indices("rows", rows, keys.rows());
  call.holds("rows", rows, keys.rows());
  call.indices("offsets", offsets, keys.rows());
  if (offsets.size < 2 || offsets.size > UINT32_MAX) {
    fail(call.name, "offsets has ", offsets.size, " rows, not 2 to ", UINT32_MAX);
  }
  check_apart(call, "rows", rows, keys);
  check_apart(call, "offsets", offsets, keys);
  call.apart("rows", rows, "offsets", offsets);

  call.run(keys.rows(), [&] {
    // Keeps the parts unrelated to any other hash that is given the same seed.
    constexpr std::uint64_t salt = 0x7061'7274'6974'696F;
    const packed_keys packed{s, keys};
    part_of_key_job job{keys.rows(), field{packed.rows}, mix(seed ^ salt),
                        static_cast<std::uint32_t>(offsets.size - 1), nullptr};
    any_vector parts{
        s, keys.rows(), {job.few_parts() ? element_type::uint8 : element_type::uint32}};
    job.results = parts.data();
    run_elementwise(s, job);
    if (s.device().is_cpu() && job.few_parts()) {
      const auto list = [&](auto* to) {
        list_in_lanes(parts.data<std::uint8_t>(), keys.rows(), job.parts, to,
                      mutable_index_array{offsets});
      };
      if (rows.type.bytes() == 4) return list(static_cast<std::uint32_t*>(rows.data));
      return list(static_cast<std::uint64_t*>(rows.data));
    }
    sort_words(s, parts.view(), parts.data(), rows);
    lower_bound(s, column{parts.view()}, input_column::counting(parts.type(), 0, offsets.size),
                offsets);
  });
}

}  // namespace bykey

// The steps of the CPU's sort that look at keys alone.
#pragma once

#include <cstddef>
#include <cstdint>

#include <bykey/runtime/stream.hpp>

#include "core/sort_job.hpp"

namespace bykey::detail::cpu {

bool is_sorted(const key_format& format, const std::byte* keys, std::size_t count);

/// The bits of the order in which any key differs from `reference`.
std::uint64_t varying_bits(const key_format& format, const std::byte* keys, std::size_t count,
                           const std::byte* reference);

/// Returns false, having done nothing, unless the job is many narrow integers with no values.
bool sort_by_counting(const stream& s, const sort_job& job);

/// Whether Highway's quicksort beats radix passes on this processor. The two below need it.
bool has_quicksort();

/// Returns false, with the keys as they were, if they have one byte, or if equal ones may differ in
/// their bits: a quicksort is not stable.
bool quicksort_keys(const key_format& format, std::byte* keys, std::size_t count);

/// Sorts one word for each row: its number in the lowest `row_bits`, under its key's order from
/// bit `shift` up. So rows that tie keep their order.
void quicksort_rows(const key_format& format, const std::byte* keys, std::size_t count,
                    unsigned shift, unsigned row_bits, std::uint32_t* words);

}  // namespace bykey::detail::cpu

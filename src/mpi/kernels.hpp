// What the distributed calls need of a device beyond the library's own calls. None waits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <bykey/runtime/any_vector.hpp>
#include <bykey/table.hpp>

namespace bykey::mpi::detail {

/// Memory on the host that `where` copies to and from at full speed.
std::shared_ptr<std::byte> host_memory_for(device where, std::size_t bytes);

/// Runs `work` with `where` as the thread's current GPU, if it is one. Throws only what `work`
/// does.
void with_current_device(device where, function_ref<void()> work);

/// Clears the flag of each row that the mask leaves out, and gives each miss the fallback.
void mark_misses(const stream& s, const mutable_column& found, const lookup_options& options);

// The rest merge partial aggregates. They take rows of doubles and one count a row, and work
// element by element.

/// Turns the means of integers into their sums, which are whole.
void to_sums(const stream& s, const mutable_column& means, const column& counts);

/// Divides by the count less `ddof`, and gives NaN where that is not positive.
void divide(const stream& s, const mutable_column& totals, const column& counts,
            std::uint32_t ddof = 0);

/// Some rows of a group, and the mean of all.
struct group_parts {
  column sums;
  column counts;
  /// For each part, its group's row in `means`.
  column groups;
  column means;
};

/// Turns each part's variance, as a population's, into its squared deviations from the mean of its
/// whole group.
void to_squares(const stream& s, const mutable_column& variances, const group_parts& parts);

/// Replaces each element of `rows` by what that row of `numbers` has: its only element, or the
/// same one.
void look_up_rows(const stream& s, const mutable_column& rows, const column& numbers);

}  // namespace bykey::mpi::detail

#include <bykey/partition.hpp>

#include <bykey/sort.hpp>

#include "core/ordered_kernels.hpp"
#include "core/part_of_key.hpp"
#include "packed_keys.hpp"

namespace bykey {

using namespace detail;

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
    sort_words(s, parts.view(), parts.data(), rows);
    lower_bound(s, column{parts.view()}, input_column::counting(parts.type(), 0, offsets.size),
                offsets);
  });
}

}  // namespace bykey

#include <bykey/join.hpp>

#include "core/slices.hpp"
#include "join_side.hpp"
#include "mirrored_join.hpp"

namespace bykey {

using namespace detail;

void isin(const stream& s, const key_columns& keys, const key_columns& members,
          const mutable_column& flags, plan wanted) {
  const ordered_call call{"isin", s};
  check_keys(call, "keys", keys);
  check_keys(call, "members", members, keys.types());
  check_flag_output(call, flags, keys);
  for (const column& each : members.columns()) call.apart("flags", flags, "members", each);
  call.run(keys.rows(), [&] {
    if (keys.rows() == 0 || members.rows() == 0) return fill_bytes(s, flags.data, 0, keys.rows());
    try {
      if (mirroring_pays(s.device(), keys.rows(), members.rows(), wanted)) {
        return flag_mirrored(s, keys, members, static_cast<flag*>(flags.data), true);
      }
    } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch): slices take less
    }
    const auto among = [&](std::size_t first, std::size_t count) {
      const join_side some{
          s, slice_of(members, first, count), join_side::finds::flags, {keys.rows(), wanted}};
      some.contains(s, keys, flags, first > 0);
    };
    in_slices(members.rows(), first_slice_rows(members.rows(), wanted), among);
  });
}

}  // namespace bykey

#include <bykey/join.hpp>

#include "core/narrow_keys.hpp"
#include "core/slices.hpp"
#include "join_side.hpp"
#include "mirrored_join.hpp"

namespace bykey {

using namespace detail;

namespace {

/// Integers of 8 or 16 bits index an array of flags. On the CPU, clearing it must be worth it.
bool flag_narrow_keys(const stream& s, const column& keys, const column& members, flag* flags) {
  const std::size_t values = std::size_t{1} << 8 * keys.type.bytes();
  if (s.device().is_cpu() && keys.size + members.size < values / 32) return false;
  auto present = new_output<flag>(s, values);
  mark_narrow_keys(s, {field{members}, members.size, nullptr}, present.data());
  const auto look_up = [&]<class Key>(Key) {
    each_row(s, keys.size,
             look_up_narrow_key<Key>{static_cast<const Key*>(keys.data), present.data(), flags});
  };
  keys.type.bytes() == 1 ? look_up(std::uint8_t{}) : look_up(std::uint16_t{});
  return true;
}

}  // namespace

void isin(const stream& s, const key_columns& keys, const key_columns& members,
          const mutable_column& flags, plan wanted) {
  const ordered_call call{"isin", s};
  check_keys(call, "keys", keys);
  check_keys_like(call, "members", members, keys);
  check_flag_output(call, flags, keys);
  for (const column& each : members.columns()) call.apart("flags", flags, "members", each);
  call.run(keys.rows(), [&] {
    if (keys.rows() == 0 || members.rows() == 0) return fill_bytes(s, flags.data, 0, keys.rows());
    auto* out = static_cast<flag*>(flags.data);
    try {
      if (wanted == plan::automatic && is_narrow_integer(keys) &&
          flag_narrow_keys(s, keys.columns()[0], members.columns()[0], out)) {
        return;
      }
      if (mirroring_pays(s.device(), keys.rows(), members.rows(), wanted)) {
        return flag_mirrored(s, keys, members, out, true);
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

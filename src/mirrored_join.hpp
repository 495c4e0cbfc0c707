// A short left side and a long right one: the left is indexed, and the right looked up.
#pragma once

#include <optional>

#include <bykey/join.hpp>

namespace bykey::detail {

bool mirroring_pays(device where, std::size_t left_rows, std::size_t right_rows, plan wanted);

/// Sets each left row's flag to `on_match` if it has a match, and otherwise to the opposite.
void flag_mirrored(const stream& s, const key_columns& left, const key_columns& right, flag* flags,
                   bool on_match);

/// Sorts the pairs into the usual order. Returns nothing if they outnumber the rows, which then are
/// the cheaper to sort. Waits.
std::optional<join_result> join_mirrored(const stream& s, const key_columns& left,
                                         const key_columns& right, join_kind kind);

}  // namespace bykey::detail

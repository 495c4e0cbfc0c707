// What the kit keeps between assertions, and what it reads from the environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bykey::testing::detail {

/// Shows `text` with every failure until this pass through the test ends.
void note(const std::string& text);

/// Has the run end by saying that its GPU part was skipped.
void note_skipped_gpu();

/// The value of an environment variable, unless it is unset or empty.
std::optional<std::string_view> setting(const char* name);

/// As above, as a number. Throws `invalid_argument` if it is none.
std::optional<std::uint64_t> numeric_setting(const char* name);

}  // namespace bykey::testing::detail

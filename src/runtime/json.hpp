#pragma once

#include <string>
#include <string_view>

namespace bykey::detail {

/// `text` as a JSON string, with its quotes. Each byte that is not valid UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

}  // namespace bykey::detail

#include "runtime/json.hpp"

#include <array>
#include <bit>
#include <cstdint>

namespace bykey::detail {
namespace {

/// The length of the UTF-8 character at the start of `text`, or 0 if it is malformed.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (std::countl_one(next) != 1) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  constexpr std::array<std::uint32_t, 5> least_code{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code < least_code[length] || code > 0x10ffff || surrogate ? 0 : length;
}

}  // namespace

std::string json_string(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string json = "\"";
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const std::size_t length = character_length(text);
    if (length == 0) {
      json += "\\ufffd";
    } else if (lead < ' ') {
      json += {'\\', 'u', '0', '0', hex[lead / 16], hex[lead % 16]};
    } else if (lead == '"' || lead == '\\') {
      json += {'\\', text[0]};
    } else {
      json += text.substr(0, length);
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return json + '"';
}

}  // namespace bykey::detail

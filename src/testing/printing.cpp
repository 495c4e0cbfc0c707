#include <bykey/testing/printing.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "testing/host_rows.hpp"
#include "testing/numbers.hpp"

namespace bykey::testing::detail {
namespace {

template <class... Arguments>
std::string characters(Arguments... arguments) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), arguments...).ptr};
}

std::string print_integer(integer value) {
  std::string text;
  do {
    text += static_cast<char>('0' + value.magnitude % 10);
    value.magnitude /= 10;
  } while (value.magnitude != 0);
  if (value.negative) text += '-';
  return {text.rbegin(), text.rend()};
}

}  // namespace

std::string print_number(element_type type, const void* value) {
  if (type == element_type::boolean) return load_bits(type, value) != 0 ? "true" : "false";
  if (!is_floating(type)) return print_integer(load_integer(type, value));
  const double real = load_real(type, value);
  if (std::isnan(real)) {
    return "nan(0x" + characters(static_cast<std::uint64_t>(load_bits(type, value)), 16) + ")";
  }
  return type == element_type::float64 ? characters(real) : characters(static_cast<float>(real));
}

std::string print_bytes(const void* value, std::size_t bytes) {
  constexpr std::size_t most = 64;
  std::string text = "bytes";
  for (std::size_t i = 0; i < std::min(bytes, most); ++i) {
    const unsigned byte = static_cast<const unsigned char*>(value)[i];
    text += (byte < 16 ? " 0" : " ") + characters(byte, 16);
  }
  return bytes > most ? text + " ..." : text;
}

std::string print_array(const void* data, std::size_t size, std::size_t stride, device where,
                        printer element) {
  rows array;
  array.arrays.push_back({data, size, where, {stride, element}});
  host_rows reader{array, std::nullopt};
  std::string list;
  for (std::size_t i = 0; i < std::min(size, shown_elements); ++i) {
    append_item(list, reader.print(i));
  }
  return close_list(list, size) + " on " + where.name();
}

void append_item(std::string& list, const std::string& item) {
  if (!list.empty()) list += ", ";
  list += item;
}

std::string close_list(std::string list, std::size_t size) {
  if (size > shown_elements) append_item(list, "... " + std::to_string(size) + " in all");
  return "{" + list + "}";
}

}  // namespace bykey::testing::detail

#include <bykey/testing/test_case.hpp>

#include <cxxabi.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <utility>

namespace bykey::testing::detail {
namespace {

/// Applied in order, to whole words. `long long` stays, so that no two types share a name.
constexpr std::pair<std::string_view, std::string_view> spellings[] = {
    {"(anonymous namespace)::", ""},
    {"bykey::testing::", ""},
    {"bykey::", ""},
    {"__cxx11::", ""},
    {"basic_float16<10>", "half"},
    {"basic_float16<7>", "bfloat16"},
    {"unsigned long long", "unsigned_long_long"},
    {"long long", "long_long"},
    {"long double", "long_double"},
    {"unsigned __int128", "uint128"},
    {"__int128", "int128"},
    {"unsigned long", "uint64_t"},
    {"long", "int64_t"},
    {"unsigned int", "uint32_t"},
    {"int", "int32_t"},
    {"unsigned short", "uint16_t"},
    {"short", "int16_t"},
    {"unsigned char", "uint8_t"},
    {"signed char", "int8_t"},
    {"unsigned_long_long", "unsigned long long"},
    {"long_long", "long long"},
    {"long_double", "long double"},
    {" >", ">"},
};

/// Whether the characters on the two sides of `position` belong to one word.
bool inside_word(const std::string& text, std::size_t position) {
  const auto letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return position > 0 && letter(text[position - 1]) && letter(text[position]);
}

void replace_words(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at)) {
    if (inside_word(text, at) || inside_word(text, at + from.size())) {
      ++at;
    } else {
      text.replace(at, from.size(), to);
      at += to.size();
    }
  }
}

/// Turns "3ul" into "3".
void drop_number_suffixes(std::string& text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (std::isdigit(static_cast<unsigned char>(text[at])) == 0 || inside_word(text, at)) continue;
    at = std::min(text.find_first_not_of("0123456789", at), text.size());
    text.erase(at, text.find_first_not_of("ul", at) - at);
  }
}

/// Turns "std::integral_constant<int, 3>" into "3".
void unwrap_constants(std::string& text) {
  constexpr std::string_view wrapper = "std::integral_constant<";
  for (std::size_t at = text.find(wrapper); at != std::string::npos; at = text.find(wrapper, at)) {
    const std::size_t value = text.find(", ", at) + 2;
    text.erase(text.find('>', value), 1);
    text.erase(at, value - at);
  }
}

}  // namespace

std::string readable_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> demangled{
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free};
  std::string name = demangled ? demangled.get() : type.name();
  unwrap_constants(name);
  drop_number_suffixes(name);
  for (const auto& [from, to] : spellings) replace_words(name, from, to);
  return name;
}

void register_test(void (*body)(), std::string_view name, const std::string& types,
                   std::string_view tags, Catch::SourceLineInfo where) {
  std::string full_name{name};
  if (types != "type_list<>") full_name.append(" ").append(types, types.find('<'));
  std::string full_tags{tags};
  if (tags.find("[large]") != std::string_view::npos) full_tags += "[.]";
  const Catch::AutoReg registered{Catch::makeTestInvoker(body), where, {}, {full_name, full_tags}};
}

}  // namespace bykey::testing::detail

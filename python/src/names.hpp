#pragma once

#include <initializer_list>
#include <sstream>
#include <string_view>
#include <utility>

#include "errors.hpp"

namespace bykey::python {

/// The choice that a string argument names. The error for any other lists the choices.
template <class Choice>
Choice parse(const char* call, const char* argument, std::string_view name,
             std::initializer_list<std::pair<std::string_view, Choice>> choices) {
  for (const auto& [known, choice] : choices) {
    if (name == known) return choice;
  }
  std::ostringstream names;
  for (const auto& choice : choices)
    names << (names.tellp() > 0 ? ", '" : "'") << choice.first << "'";
  fail(call, argument, " is '", name, "', not one of ", names.str());
}

}  // namespace bykey::python

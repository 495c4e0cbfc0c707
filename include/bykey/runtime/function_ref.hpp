#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace bykey {

template <class Signature>
class function_ref;

/// Refers to a callable object, which must outlive it. Never allocates.
template <class Result, class... Arguments>
class function_ref<Result(Arguments...)> {
 public:
  function_ref() = default;

  template <class Function>
    requires(!std::same_as<Function, function_ref> && std::invocable<const Function&, Arguments...>)
  function_ref(const Function& function)
      : object_{std::addressof(function)}, call_{&invoke<Function>} {}

  Result operator()(Arguments... arguments) const {
    return call_(object_, std::forward<Arguments>(arguments)...);
  }

  explicit operator bool() const { return call_ != nullptr; }

 private:
  template <class Function>
  static Result invoke(const void* object, Arguments... arguments) {
    return (*static_cast<const Function*>(object))(std::forward<Arguments>(arguments)...);
  }

  const void* object_ = nullptr;
  Result (*call_)(const void*, Arguments...) = nullptr;
};

}  // namespace bykey

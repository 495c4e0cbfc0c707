// A call's keys are those of its stream, the process and the thread, less the thread's excluded
// ones. The highest runs. A layer does its work and passes the call on to the keys below it, and
// the last of those is the back end's kernel.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string>

#include <bykey/runtime/dispatch_key_set.hpp>
#include <bykey/runtime/function_ref.hpp>
#include <bykey/runtime/stream.hpp>

namespace bykey {

/// One batch call, as the dispatcher and its layers see it.
struct call {
  const char* name;
  const stream& on;
  std::size_t items = 0;
  /// Throws if the container that the call changed breaks an invariant. May wait, and may be empty.
  function_ref<void()> verify = {};
  /// The kernel sets this to the plan that it chose, as a string literal.
  const char* plan = "direct";
};

namespace detail {

/// False until a layer is first turned on, for the process or for any thread.
extern std::atomic<bool> has_had_layers;

void run_highest_key(call& what, function_ref<void()> kernel);

}  // namespace detail

/// Runs the kernel of the call's highest dispatch key.
inline void dispatch(call& what, function_ref<void()> cpu_kernel,
                     function_ref<void()> cuda_kernel) {
  const bool on_cpu = what.on.device().is_cpu();
  if (on_cpu && !detail::has_had_layers.load(std::memory_order_relaxed)) return cpu_kernel();
  detail::run_highest_key(what, on_cpu ? cpu_kernel : cuda_kernel);
}

/// The rest of a call, as a layer gets it. Valid until the layer returns.
class redispatch {
 public:
  /// Runs the highest of `keys()`.
  void operator()() const;
  /// The call's keys below the current layer.
  dispatch_key_set keys() const { return keys_; }

 private:
  friend void detail::run_highest_key(call&, function_ref<void()>);

  redispatch(call& what, dispatch_key_set keys, function_ref<void()> kernel)
      : what_{&what}, keys_{keys}, kernel_{kernel} {}

  call* what_;
  dispatch_key_set keys_;
  function_ref<void()> kernel_;
};

/// Work around a call. It runs `next()` once, or throws. Many threads may run it at once.
using layer = std::function<void(call& what, const redispatch& next)>;

/// Adds a layer above all others, for the life of the process, and returns the key that turns it
/// on. Throws if `name` is empty or taken, or if no key is left.
dispatch_key register_layer(std::string name, layer body);

/// The layers that a call from this thread would now pass through.
dispatch_key_set active_layers();

namespace detail {

/// Adds keys to one of this thread's two sets for a scope.
class key_guard {
 public:
  key_guard(const key_guard&) = delete;
  key_guard& operator=(const key_guard&) = delete;

 protected:
  enum class effect : std::uint8_t { include, exclude };

  key_guard(effect what, dispatch_key_set keys);
  ~key_guard() { *set_ = before_; }

 private:
  dispatch_key_set* set_;
  dispatch_key_set before_;
};

}  // namespace detail

/// Turns layers on for this thread and this scope. Keys that are no layer's have no effect.
class [[nodiscard]] include_guard : detail::key_guard {
 public:
  explicit include_guard(dispatch_key_set keys) : key_guard{effect::include, keys} {}
  explicit include_guard(dispatch_key key) : include_guard{dispatch_key_set{key}} {}
};

/// Turns layers off for this thread and this scope, whatever turned them on.
class [[nodiscard]] exclude_guard : detail::key_guard {
 public:
  explicit exclude_guard(dispatch_key_set keys) : key_guard{effect::exclude, keys} {}
  explicit exclude_guard(dispatch_key key) : exclude_guard{dispatch_key_set{key}} {}
};

/// What the check layer fills memory with when it is taken, and when it is given back.
inline constexpr unsigned char fresh_poison = 0xa5;
inline constexpr unsigned char freed_poison = 0xdd;

}  // namespace bykey

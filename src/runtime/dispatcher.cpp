#include <bykey/runtime/dispatcher.hpp>

#include <array>
#include <atomic>
#include <mutex>
#include <ostream>
#include <utility>

#include "runtime/layers.hpp"
#include "runtime/timeline.hpp"

namespace bykey {
namespace {

constexpr std::array built_in_names{"undefined", "cpu", "cuda", "check", "trace"};

struct user_layer {
  std::string name;
  layer body;
};

// An entry is written once, before its key enters `layer_bits`, so calls read it with no lock.
constinit std::array<const user_layer*, dispatch_key_count> user_layers{};
constinit std::atomic<std::uint64_t> layer_bits{
    dispatch_key_set{dispatch_key::check, dispatch_key::trace}.bits()};

std::uint64_t bit_if_switched_on(dispatch_key key, const char* variable) {
  return detail::is_switched_on(variable) ? dispatch_key_set{key}.bits() : 0;
}

std::atomic<std::uint64_t> process_bits{bit_if_switched_on(dispatch_key::check, "BYKEY_CHECK") |
                                        bit_if_switched_on(dispatch_key::trace, "BYKEY_TRACE")};

struct thread_keys {
  dispatch_key_set included;
  dispatch_key_set excluded;
};
constinit thread_local thread_keys this_thread;

dispatch_key_set known_layers() { return dispatch_key_set::from_bits(layer_bits); }

const char* name_of(dispatch_key key) {
  const auto number = static_cast<std::size_t>(key);
  if (number < built_in_names.size()) return built_in_names[number];
  return known_layers().has(key) ? user_layers[number]->name.c_str() : nullptr;
}

}  // namespace

std::atomic<bool> detail::has_had_layers{process_bits != 0};

dispatch_key_set active_layers() {
  // A shared library reaches the thread's keys only by a call.
  if (!detail::has_had_layers.load(std::memory_order_relaxed)) return {};
  const auto of_process = dispatch_key_set::from_bits(process_bits);
  return ((of_process | this_thread.included) - this_thread.excluded) & known_layers();
}

void detail::run_highest_key(call& what, function_ref<void()> kernel) {
  const bool on_gpu = what.on.device().is_cuda();
  if (on_gpu) check_thread(what.name, what.on);
  const dispatch_key_set layers = active_layers();
  if (layers.empty()) return kernel();
  redispatch{what, layers.add(on_gpu ? dispatch_key::cuda : dispatch_key::cpu), kernel}();
}

void redispatch::operator()() const {
  const dispatch_key key = keys_.highest();
  const redispatch next{*what_, keys_.remove(key), kernel_};
  switch (key) {
    case dispatch_key::cpu:
    case dispatch_key::cuda: return kernel_();
    case dispatch_key::check: return detail::check_layer(*what_, next);
    case dispatch_key::trace: return detail::trace_layer(*what_, next);
    default: return user_layers[static_cast<std::size_t>(key)]->body(*what_, next);
  }
}

dispatch_key register_layer(std::string name, layer body) {
  if (name.empty()) detail::fail("register_layer", "name is empty");
  if (!body) detail::fail("register_layer", "the body of \"", name, "\" is empty");
  static std::mutex mutex;
  const std::scoped_lock lock{mutex};
  const int number = static_cast<int>(known_layers().highest()) + 1;
  for (int taken = 0; taken < number; ++taken) {
    if (name == name_of(make_dispatch_key(taken))) {
      detail::fail("register_layer", "name is \"", name, "\", which key ", taken, " has");
    }
  }
  if (number == dispatch_key_count) {
    detail::fail("register_layer", "no key is left for \"", name, "\"");
  }
  user_layers[number] = new user_layer{std::move(name), std::move(body)};
  const dispatch_key key = make_dispatch_key(number);
  layer_bits |= dispatch_key_set{key}.bits();
  return key;
}

void detail::set_process_layer(dispatch_key key, bool on) {
  if (on) {
    has_had_layers = true;
    process_bits |= dispatch_key_set{key}.bits();
  } else {
    process_bits &= ~dispatch_key_set{key}.bits();
  }
}

detail::key_guard::key_guard(effect what, dispatch_key_set keys)
    : set_{what == effect::include ? &this_thread.included : &this_thread.excluded},
      before_{std::exchange(*set_, *set_ | keys)} {
  if (!has_had_layers.load(std::memory_order_relaxed)) has_had_layers = true;
}

std::ostream& operator<<(std::ostream& out, dispatch_key key) {
  const char* name = name_of(key);
  return name != nullptr ? out << name : out << static_cast<int>(key);
}

std::ostream& operator<<(std::ostream& out, dispatch_key_set keys) {
  out << '{';
  const char* separator = "";
  for (const dispatch_key key : keys) out << std::exchange(separator, ", ") << key;
  return out << '}';
}

}  // namespace bykey

#include <bykey/core/sketch_storage.hpp>

#include <bykey/runtime/arguments.hpp>
#include <bykey/runtime/dispatcher.hpp>
#include <bykey/table.hpp>

namespace bykey::detail {

sketch_storage::sketch_storage(const char* call, const stream& s, row_type key, std::size_t bytes)
    : key_{key}, device_{s.device()} {
  if (key.bytes() == 0 || key.bytes() > most_key_bytes) {
    fail(call, "a key of type ", key, " has ", key.bytes(), " bytes, not 1 to ", most_key_bytes);
  }
  memory_ = buffer{s, bytes};
  fill_bytes(s, memory_.data(), 0, bytes);
}

std::uint32_t* sketch_storage::words(const char* call, const stream& s, const char* name) const {
  if (memory_.owner() == nullptr) fail(call, name, " has been moved from");
  if (s.device() != device_) {
    fail(call, name, " is on ", device_, ", but the stream is on ", s.device());
  }
  memory_.owner()->use_on(s);
  return memory_.data<std::uint32_t>();
}

const std::uint32_t* sketch_storage::words_of(const char* call, const stream& s,
                                              const sketch_storage& other) const {
  if (other.key_ != key_) fail(call, "other has keys of type ", other.key_, ", not ", key_);
  return other.words(call, s, "other");
}

const flag* sketch_storage::check_batch(const char* call, const stream& s, const column& keys,
                                        const std::optional<column>& mask) const {
  const argument_checker check{call, s};
  check.array("keys", keys, key_);
  if (!mask) return nullptr;
  check.flags("mask", *mask);
  check.same_size("mask", *mask, "keys", keys);
  return static_cast<const flag*>(mask->data);
}

void sketch_storage::clear(const char* call, const stream& s) {
  std::uint32_t* all = words(call, s);
  bykey::call what{call, s, bytes()};
  const auto kernel = [&] { fill_bytes(s, all, 0, bytes()); };
  dispatch(what, kernel, kernel);
}

}  // namespace bykey::detail

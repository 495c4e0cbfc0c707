// What the public calls on ordered data share on their way to a back end.
#pragma once

#include <bykey/core/key_order.hpp>
#include <bykey/inputs.hpp>
#include <bykey/runtime/arguments.hpp>
#include <bykey/runtime/buffer.hpp>
#include <bykey/runtime/dispatcher.hpp>

namespace bykey::detail {

/// Checks the arguments of one call, and then dispatches it.
class ordered_call : public argument_checker {
 public:
  ordered_call(const char* name, const stream& s) : argument_checker{name, s}, name{name}, on{s} {}

  void input(const char* what, const input_column& rows) const {
    if (rows.type().width == 0) fail(name, what, " has rows of no elements");
    if (rows.is_stored()) array(what, rows.stored());
  }

  /// As above, and it has as many rows as `other`, which has `size`.
  void input(const char* what, const input_column& rows, const char* other,
             std::size_t size) const {
    input(what, rows);
    as_long_as(what, rows, other, size);
  }

  /// An input that is known to lie in memory.
  void stored(const char* what, const column& rows) const {
    if (rows.type.width == 0) fail(name, what, " has rows of no elements");
    array(what, rows);
  }

  void as_long_as(const char* what, const input_column& rows, const char* other,
                  std::size_t size) const {
    same_size(what, {nullptr, rows.size(), {}, {}}, other, {nullptr, size, {}, {}});
  }

  void has_type(const char* what, const input_column& rows, row_type type) const {
    if (rows.type() != type) fail(name, what, " has type ", rows.type(), ", not ", type);
  }

  /// An input of `type`.
  void typed(const char* what, const input_column& rows, row_type type) const {
    has_type(what, rows, type);
    if (rows.is_stored()) array(what, rows.stored());
  }

  /// `rows` is of `type` and has room for `size`.
  void output(const char* what, const column& rows, row_type type, std::size_t size) const {
    array(what, rows, type);
    holds(what, rows, size);
  }

  /// `rows` has 32- or 64-bit integers that reach `highest`.
  void indices(const char* what, const column& rows, std::size_t highest = 0) const {
    const element_type element = rows.type.element;
    const std::size_t bits = 8 * size_of(element);
    if (rows.type.width != 1 || is_floating(element) || (bits != 32 && bits != 64)) {
      fail(name, what, " has type ", rows.type, ", but needs integers of 32 or 64 bits");
    }
    if (bits == 32 && highest >> (is_signed_integer(element) ? 31 : 32) != 0) {
      fail(name, what, " has type ", rows.type, ", which cannot hold ", highest);
    }
    array(what, rows);
  }

  /// `rows` are numbers, as a built-in operator or an order needs.
  void numbers(const char* what, row_type type) const {
    if (type.element == element_type::opaque) fail(name, what, " has type ", type, ", not numbers");
  }

  /// The output is the input row for row, or shares no byte with it.
  void same_or_apart(const column& output, const char* what, const column& input) const {
    if (output.data == input.data && output.type.bytes() == input.type.bytes()) return;
    apart("output", output, what, input);
  }

  /// Passes `work`, which serves both back ends, through the dispatcher.
  void run(std::size_t items, function_ref<void()> work) const {
    call what{name, on, items};
    dispatch(what, work, work);
  }

  const char* const name;
  const stream& on;
};

/// Sets `rows`, which is empty, to an input as a kernel reads it, in parts of `part_bytes`. It
/// lives as long as the call.
class open_input {
 public:
  open_input(const stream& s, const input_column& input, std::size_t part_bytes, row_source& rows) {
    if (input.is_stored()) {
      rows.data = static_cast<const std::byte*>(input.shape_.data);
      rows.stride = input.type().bytes();
    } else {
      open_computed(s, input, part_bytes, rows);
    }
  }

 private:
  void open_computed(const stream& s, const input_column& input, std::size_t part_bytes,
                     row_source& rows);

  /// A constant row that is too wide to travel with the kernel's arguments.
  buffer staged_;
};

/// The widest word, up to 16 bytes, in which `values` can be copied to `output`.
inline std::uint32_t copy_word_bytes(const input_column& values, const void* output) {
  return alignment_in(values.type().bytes() | reinterpret_cast<std::uintptr_t>(output) |
                      reinterpret_cast<std::uintptr_t>(values.stored().data));
}

/// Queues `output[i] = values[indices[i]]` for indices that are known to be good.
void permute(const stream& s, const column& values, const column& indices, void* output);

/// Scratch for a permutation, in the narrowest type that serves.
class row_numbers {
 public:
  row_numbers(const stream& s, std::size_t count);

  mutable_column rows;

 private:
  buffer memory_;
};

/// Queues a sort of one-word keys to `sorted_keys`, which may be the keys, and lists their rows.
void sort_words(const stream& s, const column& keys, void* sorted_keys,
                const mutable_column& indices, sort_order order = sort_order::ascending);

}  // namespace bykey::detail

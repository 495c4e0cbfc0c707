// A call's arguments and results. NumPy's and PyTorch's plain arrays are handled here, and all
// others by the `Library` classes of _libraries.py.
#pragma once

#include "borrow.hpp"

namespace bykey::python {

/// A tuple of numbers is a list. Any other tuple holds the columns of row keys.
bool is_columns(nb::handle keys);

/// A library's current stream on one device.
class call {
 public:
  call(nb::object of, nb::object on);

  array take(nb::handle source, const char* name) const;
  /// An array whose first axis counts its rows. A scalar is one row.
  array take_rows(nb::handle source, const char* name) const;
  array take_flat(nb::handle source, const char* name) const;
  /// `Columns` is `key_arrays` or `nb::list`.
  template <class Columns = key_arrays>
  Columns take_keys(nb::handle keys, const char* name) const;
  /// Keys of any shape. For a container of columns any tuple holds columns.
  template <class Columns = key_arrays>
  Columns take_batch(nb::handle keys, const char* name, bool has_columns) const;

  /// `result` is an `Array`.
  nb::object give(nb::handle result) const;
  nb::object give_all(const nb::list& results) const;
  nb::object give_keys(const nb::list& columns, bool as_tuple) const;
  // The same for results that have not been to Python.
  nb::object give_array(array result) const { return give(nb::cast(std::move(result))); }
  nb::object give_arrays(std::vector<array> results, bool as_tuple) const;

  const queue& on() const { return queue_; }

  /// Returns `work(queue, arguments...)`, which touches no Python object. Other threads get the GIL
  /// meanwhile, unless handing it over would take a good part of the call.
  template <class Work, class... Arguments>
  auto run(const Work& work, Arguments&&... arguments) const {
    constexpr std::size_t few_elements = 512;
    std::optional<nb::gil_scoped_release> released;
    if (queue_.stream.device().is_cuda() || (elements_in(arguments) + ...) > few_elements)
      released.emplace();
    return work(queue_, std::forward<Arguments>(arguments)...);
  }

  const nb::object library;
  const nb::object stream;

 private:
  template <class Argument>
  static std::size_t elements_in(const Argument& argument) {
    std::size_t count = 0;
    if constexpr (std::is_same_v<Argument, array>) {
      count = argument.size();
    } else if constexpr (std::is_same_v<Argument, key_arrays>) {
      for (const array& field : argument) count += field.size();
    } else if constexpr (requires { argument.has_value(); }) {
      if (argument) count = elements_in(*argument);
    }
    return count;
  }

  const queue& queue_;
  dlpack_exchange exchange_;
  bool gives_numpy_;
};

}  // namespace bykey::python

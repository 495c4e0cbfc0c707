// Mistakes that Python has an exception of its own for.
#pragma once

#include <bykey/runtime/error.hpp>

namespace bykey::python {

using detail::fail;

/// Becomes `TypeError`.
class wrong_type : public error {
 public:
  using error::error;
};

/// Becomes `OverflowError`.
class does_not_fit : public error {
 public:
  using error::error;
};

/// Becomes `KeyError`.
class absent_key : public error {
 public:
  using error::error;
};

}  // namespace bykey::python

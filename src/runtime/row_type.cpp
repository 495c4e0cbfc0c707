#include <bykey/runtime/row_type.hpp>

#include <ostream>

namespace bykey {

std::ostream& operator<<(std::ostream& out, row_type type) {
  constexpr std::array names{"bytes",   "bool",     "int8",    "int16",  "int32",  "int64",
                             "int128",  "uint8",    "uint16",  "uint32", "uint64", "uint128",
                             "float16", "bfloat16", "float32", "float64"};
  out << names.at(static_cast<std::size_t>(type.element));
  if (type.width != 1) out << '[' << type.width << ']';
  return out;
}

}  // namespace bykey

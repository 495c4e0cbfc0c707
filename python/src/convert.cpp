#include "convert.hpp"

#include <array>
#include <charconv>

#include <bykey/copy.hpp>
#include <bykey/reduce.hpp>

#include "errors.hpp"
#include "kernels.hpp"
#include "names.hpp"
#include "number.hpp"

namespace bykey::python {
namespace {

std::string describe(const numbers& values, std::size_t i) {
  std::array<char, 48> text{};
  const auto print = [&](auto value) {
    return std::string{text.begin(), std::to_chars(text.begin(), text.end(), value).ptr};
  };
  if (is_floating(values.element)) return print(values.real(i));
  const int128 value = values.integer(i);
  if (value == static_cast<std::int64_t>(value)) return print(static_cast<std::int64_t>(value));
  if (value == static_cast<std::uint64_t>(value)) return print(static_cast<std::uint64_t>(value));
  return "an integer above 64 bits";
}

}  // namespace

array all_flags(const queue& q, const shape& batch) {
  array flags = array::empty(q, batch, {element_type::boolean});
  fill(q, span<bool>{static_cast<bool*>(flags.data), flags.size(), flags.where}, true);
  return flags;
}

std::optional<std::size_t> first_clear(const queue& q, const array& flags) {
  const span<const flag> all{static_cast<const flag*>(flags.data), flags.size(), flags.where};
  if (flags.where.is_cuda() && reduce(q, all, 1, minimum{}).get() != 0) return std::nullopt;
  const array host = on_host(q, flags);
  const std::string_view bytes{static_cast<const char*>(host.data), host.size()};
  const std::size_t position = bytes.find('\0');
  return position == std::string_view::npos ? std::nullopt : std::optional{position};
}

std::string describe_row(const queue& q, const array& source, std::size_t row, std::size_t width) {
  std::byte* first = static_cast<std::byte*>(source.data) + row * width * source.type.bytes();
  const array host = on_host(q, {source.type, {width}, first, source.where, source.memory});
  std::string text;
  for (std::size_t i = 0; i < width; ++i) {
    text += (i > 0 ? ", " : "") + describe({host.data, host.type.element()}, i);
  }
  return width == 1 ? text : '[' + text + ']';
}

array converted(const queue& q, argument what, const array& source, const dtype& type,
                const array* fits) {
  if (source.type == type) return source;
  array result = array::empty(q, source.dims, {type});
  if (source.size() == 0) return result;
  if (!source.type.converts_to(type)) {
    fail<wrong_type>(what.call, what.name, " has dtype ", source.type.name(),
                     ", which does not convert to ", type.name());
  }
  convert_elements(q, source, result, fits != nullptr ? static_cast<flag*>(fits->data) : nullptr,
                   fits != nullptr ? source.size() / fits->size() : 1);
  return result;
}

array checked_cast(const queue& q, argument what, const array& source, const dtype& type) {
  if (is_floating(type.element()) || source.type.fits_in(type)) {
    return converted(q, what, source, type);
  }
  const array fits = all_flags(q, source.dims);
  array result = converted(q, what, source, type, &fits);
  if (const auto misfit = first_clear(q, fits)) {
    fail<does_not_fit>(what.call, what.name, " holds ", describe_row(q, source, *misfit, 1),
                       ", which is no ", type.name());
  }
  return result;
}

array as_values(const queue& q, argument what, const array& source, shape batch,
                const row_format& format) {
  shape& dims = batch;
  dims.insert(dims.end(), format.dims.begin(), format.dims.end());
  if (source.dims == dims) return checked_cast(q, what, source, format.type);

  std::vector<std::int64_t> strides(dims.size());
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= source.dims.size(); ++back) {
    const std::size_t extent = source.dims[source.dims.size() - back];
    if (back > dims.size() || (extent != 1 && extent != dims[dims.size() - back])) {
      fail(what.call, what.name, " has shape ", to_string(source.dims), ", but needs ",
           to_string(dims));
    }
    if (extent != 1) strides[dims.size() - back] = stride;
    stride *= static_cast<std::int64_t>(extent);
  }
  const array cast = checked_cast(q, what, source, format.type);
  array result = array::empty(q, dims, {format.type});
  copy_strided(q, cast.data, strides, result);
  return result;
}

operation parse_operation(const char* call, std::string_view name, const dtype& type) {
  using enum operation;
  const auto op =
      parse<operation>(call, "op", name, {{"sum", plus}, {"min", minimum}, {"max", maximum}});
  if (op == plus && type.is_time()) {
    fail<wrong_type>(call, "values of dtype ", type.name(), " have no sum");
  }
  return op;
}

}  // namespace bykey::python

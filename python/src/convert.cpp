#include "convert.hpp"

#include <array>
#include <charconv>

#include <bykey/copy.hpp>
#include <bykey/reduce.hpp>
#include <bykey/transform.hpp>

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

array shifted_times(const queue& q, const array& source, std::int64_t step) {
  if (!source.type.is_time()) return source;
  array result = array::empty(q, source.dims, {source.type});
  transform(q, input_column{source.elements()}, input_column{constant{step, source.size()}},
            result.elements(), operation::plus);
  return result;
}

/// The strides that repeat an array of shape `from` over `to`, as NumPy broadcasts.
std::vector<std::int64_t> broadcast_strides(argument what, const shape& from, const shape& to) {
  std::vector<std::int64_t> strides(to.size());
  std::int64_t stride = 1;
  for (std::size_t back = 1; back <= from.size(); ++back) {
    const std::size_t extent = from[from.size() - back];
    if (back > to.size() || (extent != 1 && extent != to[to.size() - back])) {
      fail(what.call, what.name, " has shape ", to_string(from), ", but needs ", to_string(to));
    }
    if (extent != 1) strides[to.size() - back] = stride;
    stride *= static_cast<std::int64_t>(extent);
  }
  return strides;
}

}  // namespace

array all_flags(const queue& q, const shape& batch) {
  array flags = array::empty(q, batch, {element_type::boolean});
  fill(q, span<bool>{static_cast<bool*>(flags.data), flags.size(), flags.where}, true);
  return flags;
}

array combined(const queue& q, const array& left, const array& right, operation op) {
  array result = array::empty(q, left.dims, {left.type});
  transform(q, input_column{left.elements()}, input_column{right.elements()}, result.elements(),
            op);
  return result;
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

array as_values(const queue& q, argument what, const array& source, const shape& batch,
                const row_format& format) {
  shape dims = batch;
  dims.append(format.dims);
  const bool repeats = source.dims != dims;
  const auto strides =
      repeats ? broadcast_strides(what, source.dims, dims) : std::vector<std::int64_t>{};
  const bool moves = source.where != q.stream.device();
  array cast = moves ? checked_cast(host_queue(), what, source, format.type)
                     : checked_cast(q, what, source, format.type);
  if (!repeats && !moves) return cast;

  const bool is_host_scalar = cast.size() == 1 && cast.where.is_cpu();
  if (moves && !is_host_scalar) cast = copy_of(q, cast);
  if (!repeats && !is_host_scalar) return cast;
  array result = array::empty(q, dims, {format.type});
  if (is_host_scalar) {
    fill(q, result.elements(), column{cast.elements()});
  } else {
    copy_strided(q, cast.data, strides, result);
  }
  return result;
}

array with_nat_last(const queue& q, const array& source) { return shifted_times(q, source, -1); }
array with_nat_restored(const queue& q, const array& source) { return shifted_times(q, source, 1); }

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

#include "testing/host_rows.hpp"

#include <cstring>

#include <bykey/runtime/memory_resource.hpp>

#include "testing/gpu.hpp"

namespace bykey::testing::detail {
namespace {

/// A stream on `where` that is behind all work that the comparison must see.
stream stream_on(device where, const std::optional<stream>& given) {
  if (given && given->device() == where) return *given;
  if (where.is_cuda()) gpu::wait_for_all(where);
  return stream{where};
}

rows listed(const rows& source, const std::optional<stream>& s) {
  if (!source.list) return source;
  if (!source.table_device && !s) {
    bykey::detail::fail("matcher", "to list this table, it needs a stream as its first argument");
  }
  const stream on = source.table_device ? stream_on(*source.table_device, s) : *s;
  // The listing is the kit's own, and must not count against a limit that the test has set.
  return source.list(on.with_memory(default_memory(on.device())));
}

}  // namespace

host_rows::host_rows(const rows& source, const std::optional<stream>& s)
    : source_(listed(source, s)) {
  for (const erased_array& array : source_.arrays) {
    if (!windows_.empty() && array.size != size_) {
      bykey::detail::fail("matcher", "arrays side by side have sizes ", size_, " and ", array.size);
    }
    size_ = array.size;
    fields_.insert(fields_.end(), array.layout.fields.begin(), array.layout.fields.end());
    array_of_field_.resize(fields_.size(), windows_.size());
    windows_.push_back({array.layout.bytes, std::nullopt});
    if (array.where.is_cuda()) windows_.back().reader = stream_on(array.where, s);
  }
}

std::size_t host_rows::key_fields() const {
  if (source_.arrays.empty()) return 0;
  const element_layout& first = source_.arrays.front().layout;
  return source_.arrays.size() > 1 ? first.fields.size() : first.key_fields;
}

void host_rows::load(std::size_t first, std::size_t count) {
  first_ = first;
  count_ = count;
  for (std::size_t i = 0; i < windows_.size(); ++i) {
    window& into = windows_[i];
    into.data = static_cast<const std::byte*>(source_.arrays[i].data) + first * into.stride;
    if (!into.reader) continue;
    const std::size_t bytes = count * into.stride;
    if (into.copy.size() < bytes) into.copy = {stream{device::cpu()}, bytes};
    bykey::detail::copy_to_host(*into.reader, into.copy.data(), into.data, bytes);
    into.data = into.copy.data();
  }
}

bool host_rows::same_bytes(const host_rows& other) const {
  if (fields_ != other.fields_ || array_of_field_ != other.array_of_field_) return false;
  for (std::size_t i = 0; i < windows_.size(); ++i) {
    const window& mine = windows_[i];
    const window& theirs = other.windows_[i];
    if (mine.stride != theirs.stride) return false;
    if (std::memcmp(mine.data, theirs.data, count_ * mine.stride) != 0) return false;
  }
  return true;
}

std::string host_rows::print(std::size_t row) {
  if (row < first_ || row - first_ >= count_) load(row, 1);
  std::string text;
  for (std::size_t i = 0; i < windows_.size(); ++i) {
    const window& from = windows_[i];
    append_item(text, source_.arrays[i].layout.print(from.data + (row - first_) * from.stride));
  }
  constexpr std::size_t longest = 240;
  if (text.size() > longest) text = text.substr(0, longest) + "...";
  return windows_.size() > 1 ? "(" + text + ")" : text;
}

}  // namespace bykey::testing::detail

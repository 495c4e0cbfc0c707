#include <bykey/core/table_storage.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/scratch.hpp"

namespace bykey::detail {
namespace {

/// Marks are handled four at a time.
constexpr std::size_t fewest_buckets = 4;
/// Bucket numbers have 32 bits, and the side bucket needs one too.
constexpr std::size_t most_buckets = (std::size_t{1} << 32) - segment_bytes;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return divide_up(bytes, unit) * unit;
}

/// With more, the tags would miss the cache as the buckets do.
constexpr std::size_t most_tagged_buckets = 2 << 20;

std::size_t lay_out(table_ref& table, device where, std::byte* memory) {
  const std::size_t buckets = std::size_t{table.bucket_count} + 1;
  scratch_layout layout{memory};
  table.buckets = layout.take<std::byte>(buckets * table.shape.bytes());
  table.marks = layout.take<std::uint8_t>(buckets);
  if (where.is_cpu() && table.bucket_bytes() > near_table_bytes && buckets <= most_tagged_buckets)
    table.tags = layout.take<std::uint8_t>(buckets);
  table.state = layout.take<table_state>(1);
  table.rows = layout.take<std::byte>(checked_bytes(table.slot_count(), table.row_bytes));
  return layout.bytes();
}

}  // namespace

table_storage::table_storage(const char* call, const stream& s, const table_blueprint& blueprint,
                             std::size_t capacity) {
  const bucket_shape shape = blueprint.shape;
  const double keys_each = blueprint.load_factor * shape.slots;
  const double wanted = std::ceil(static_cast<double>(capacity) / keys_each);
  if (wanted > most_buckets) {
    fail(call, "capacity is ", capacity,
         ", but a table of this type and load factor holds at most ",
         static_cast<std::size_t>(most_buckets * keys_each));
  }
  const std::size_t buckets = std::max(static_cast<std::size_t>(wanted), fewest_buckets);
  const std::size_t segment =
      std::min(std::bit_floor(segment_bytes / shape.bytes()), std::bit_ceil(buckets));

  ref_.shape = shape;
  ref_.seed = blueprint.seed;
  ref_.probe_limit = ref_.bucket_count = static_cast<std::uint32_t>(round_up(buckets, segment));
  ref_.segment_mask = static_cast<std::uint32_t>(segment - 1);
  ref_.size_limit = std::max(capacity, static_cast<std::size_t>(ref_.bucket_count * keys_each));
  ref_.key_element = blueprint.key_element;
  ref_.key_bytes = blueprint.key_bytes;
  ref_.value_bytes = blueprint.value_bytes;
  if (shape.has_rows) {
    const std::uint32_t value_alignment = ref_.value_bytes > 0 ? alignment_in(ref_.value_bytes) : 1;
    const std::uint32_t key_alignment = std::clamp(alignment_in(ref_.key_bytes), 4U, 8U);
    ref_.value_offset = static_cast<std::uint32_t>(round_up(ref_.key_bytes, value_alignment));
    ref_.row_bytes = static_cast<std::uint32_t>(
        round_up(ref_.value_offset + ref_.value_bytes, std::max(key_alignment, value_alignment)));
  }

  memory_ = buffer{s, lay_out(ref_, s.device(), nullptr)};
  lay_out(ref_, s.device(), memory_.data());
}

void clear_table(const stream& s, const table_ref& table, std::uint32_t first_bucket) {
  std::byte* buckets = table.buckets + std::size_t{first_bucket} * table.shape.bytes();
  auto* marks = reinterpret_cast<std::byte*>(table.marks);
  fill_bytes(s, buckets, 0xff, marks - buckets);
  fill_bytes(s, marks + first_bucket, 0, table.rows - marks - first_bucket);
}

}  // namespace bykey::detail

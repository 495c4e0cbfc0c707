// The calls that add keys to a table.
#include <bykey/core/combiner.hpp>
#include <bykey/for_each_index.hpp>
#include <bykey/runtime/arguments.hpp>
#include <bykey/table.hpp>

namespace bykey {

using namespace detail;

insert_batch table::checked_batch(const char* name, const stream& s, const table_rows& rows,
                                  const insert_options& options, on_present action) const {
  check_stream(name, s);
  const argument_checker check{name, s};
  if (type_.value.has_value() != (rows.values || rows.value_offset) ||
      (!type_.value && action != on_present::keep)) {
    fail(name, type_.value ? "a map needs values" : "a set has no values");
  }
  insert_batch batch{.count = rows.keys.size,
                     .action = action,
                     .ordered = options.duplicates == duplicates::ordered,
                     .plan = plan_};
  if (rows.value_offset) {
    check.array("pairs", rows.keys);
    const std::size_t offset = *rows.value_offset;
    const std::size_t stride = rows.keys.type.bytes();
    if (offset < blueprint_.key_bytes || offset > stride ||
        blueprint_.value_bytes > stride - offset) {
      fail(name, "pairs of ", stride, " bytes with the value at ", offset, " cannot hold a key of ",
           blueprint_.key_bytes, " bytes and a value of ", blueprint_.value_bytes);
    }
    const auto* first = static_cast<const std::byte*>(rows.keys.data);
    batch.keys = {first, stride, blueprint_.key_bytes};
    batch.values = {batch.count > 0 ? first + offset : first, stride, blueprint_.value_bytes};
  } else {
    check.array("keys", rows.keys, type_.key);
    batch.keys = field{rows.keys};
  }
  if (rows.values && type_.value) {
    check.array("values", *rows.values, *type_.value);
    check.same_size("values", *rows.values, "keys", rows.keys);
    batch.values = field{*rows.values};
  }
  if (options.mask) {
    check.flags("mask", *options.mask);
    check.same_size("mask", *options.mask, "keys", rows.keys);
    batch.mask = static_cast<const flag*>(options.mask->data);
  }
  if (options.inserted) {
    check.flags("inserted", *options.inserted);
    check.holds("inserted", *options.inserted, batch.count);
    check.apart("inserted", *options.inserted, "keys", rows.keys);
    check.apart("inserted", *options.inserted, "values", rows.values.value_or(column{}));
    check.apart("inserted", *options.inserted, "mask", options.mask.value_or(column{}));
    batch.inserted = static_cast<flag*>(options.inserted->data);
  }
  return batch;
}

pending<insert_counts> table::run_insert(const char* name, const stream& s, insert_batch batch) {
  pending<insert_counts> counts{s};
  batch.counts = counts.data();
  const auto check = [&] { verify(s); };
  call what{name, s, batch.count, check};
  const auto kernel = [&] {
    type_.grows ? insert_growing(what, batch) : engine_->insert(what, storage_.ref(), batch);
  };
  dispatch(what, kernel, kernel);
  return counts;
}

std::size_t table::number_keys(const stream& s, column keys, mutable_column numbers) {
  const insert_batch batch{.count = keys.size,
                           .keys = field{keys},
                           .stored = mutable_field{numbers},
                           .numbers_keys = true};
  return run_insert("insert_and_find", s, batch).data()->inserted;
}

pending<insert_counts> table::insert(const stream& s, const table_rows& rows,
                                     const insert_options& options) {
  return run_insert("insert", s, checked_batch("insert", s, rows, options, on_present::keep));
}

pending<insert_counts> table::insert_or_assign(const stream& s, const table_rows& rows,
                                               const insert_options& options) {
  const char* name = "insert_or_assign";
  return run_insert(name, s, checked_batch(name, s, rows, options, on_present::assign));
}

pending<insert_counts> table::insert_or_apply(const stream& s, const table_rows& rows,
                                              operation which, const insert_options& options) {
  const char* name = "insert_or_apply";
  if (!type_.value) fail(name, "a set has no values");
  return insert_or_apply(s, rows, builtin_combiner(name, which, *type_.value, blueprint_.shape),
                         options);
}

pending<insert_counts> table::insert_or_apply(const stream& s, const table_rows& rows,
                                              const combiner& function,
                                              const insert_options& options) {
  const char* name = "insert_or_apply";
  insert_batch batch = checked_batch(name, s, rows, options, on_present::apply);
  if (device_.is_cuda() && function.on_gpu == nullptr)
    fail_without_nvcc(name, "an operator of your own");
  batch.combine = function;
  return run_insert(name, s, batch);
}

pending<insert_counts> table::insert_and_find(const stream& s, const table_rows& rows,
                                              mutable_column stored,
                                              const insert_options& options) {
  const char* name = "insert_and_find";
  if (!type_.value) fail(name, "a set has no values");
  insert_batch batch = checked_batch(name, s, rows, options, on_present::keep);
  const argument_checker check{name, s};
  check.array("stored", stored, *type_.value);
  check.holds("stored", stored, batch.count);
  check.apart("stored", stored, "keys", rows.keys);
  check.apart("stored", stored, "mask", options.mask.value_or(column{}));
  check.apart("stored", stored, "inserted", options.inserted.value_or(mutable_column{}));
  const auto* first = static_cast<const std::byte*>(stored.data);
  const bool replaces_values =
      first < batch.values.from(batch.count).data && batch.values.data < first + stored.bytes();
  if (device_.is_cpu() && !replaces_values) {
    batch.stored = mutable_field{stored};
    return run_insert(name, s, batch);
  }
  pending<insert_counts> counts = run_insert(name, s, batch);
  // A lookup does without scratch when there is none, so nothing throws after the change.
  run_lookup(name, s,
             {.count = batch.count,
              .keys = batch.keys,
              .mask = batch.mask,
              .values = mutable_field{stored}});
  return counts;
}

}  // namespace bykey

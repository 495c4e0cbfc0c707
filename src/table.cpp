// Making a table, and the calls that read it or remove keys.
#include <bykey/table.hpp>

#include <algorithm>
#include <cstring>

#include <bykey/runtime/arguments.hpp>

#include "core/table_backends.hpp"
#include "runtime/platform.hpp"

namespace bykey {
namespace {

using namespace detail;

constexpr std::size_t most_value_bytes = std::size_t{1} << 24;

std::size_t value_bytes_of(const table_type& type) { return type.value ? type.value->bytes() : 0; }

const table_engine* choose_engine(device where, const table_type& type, custom_policy policy) {
  if (type.key.bytes() == 0 || type.key.bytes() > most_key_bytes) {
    fail("table", "a key of type ", type.key, " has ", type.key.bytes(), " bytes, not 1 to ",
         most_key_bytes);
  }
  if (type.value && (type.value->bytes() == 0 || type.value->bytes() > most_value_bytes)) {
    fail("table", "a value of type ", *type.value, " has ", type.value->bytes(),
         " bytes, not 1 to ", most_value_bytes);
  }
  if (policy.engine != nullptr) return policy.engine;
  const table_form form = form_for(type.key.bytes(), value_bytes_of(type));
  if constexpr (has_cuda) {
    if (where.is_cuda()) return &gpu::default_engine(form);
  }
  return &cpu::default_engine(form);
}

/// A growing table is on average a quarter emptier than its limit, and empty rows are costly.
double default_load_factor(const table_type& type, bucket_shape shape) {
  return shape.has_rows ? 0.8 : type.grows ? 0.7 : 0.5;
}

table_blueprint draw_blueprint(const table_type& type, bucket_shape shape, table_options options,
                               custom_policy policy) {
  const double load_factor = options.load_factor.value_or(default_load_factor(type, shape));
  if (!(load_factor >= 0.05 && load_factor <= 0.95)) {
    fail("table", "load_factor is ", load_factor, ", not 0.05 to 0.95");
  }
  return {shape,
          static_cast<std::uint32_t>(type.key.bytes()),
          static_cast<std::uint32_t>(value_bytes_of(type)),
          policy.compares_keys_itself ? element_type::opaque : type.key.element,
          load_factor,
          draw_seed()};
}

pending<std::size_t> zero_count(const stream& s) {
  pending<std::size_t> count{s};
  fill_bytes(s, count.data(), 0, sizeof(std::size_t));
  return count;
}

/// Hands the value of a miss to a lookup. The result keeps a wide one alive on the GPU.
buffer set_fallback(const stream& s, lookup_batch& batch, const std::byte* value,
                    std::uint32_t bytes) {
  if (bytes <= sizeof batch.fallback_word) {
    std::memcpy(&batch.fallback_word, value, bytes);
    return {};
  }
  if (std::all_of(value, value + bytes, [](std::byte b) { return b == std::byte{0}; })) return {};
  buffer copy{s, s.device().is_cuda() ? bytes : 0};
  if constexpr (has_cuda) {
    if (copy.size() > 0) gpu::write_bytes(s, copy.data(), value, bytes);
  }
  batch.fallback = field{copy.size() > 0 ? copy.data() : value, bytes, bytes}[0];
  return copy;
}

}  // namespace

table::table(const stream& s, table_type type, std::size_t capacity, table_options options,
             custom_policy policy)
    : type_{type},
      device_{s.device()},
      plan_{options.plan},
      engine_{choose_engine(device_, type, policy)},
      blueprint_{draw_blueprint(type, engine_->shape(), options, policy)},
      storage_{"table", s, blueprint_, capacity},
      was_sized_{capacity > 0} {
  clear_table(s, storage_.ref());
}

void table::check_stream(const char* name, const stream& s) const {
  if (storage_.owner() == nullptr) fail(name, "the table has been moved from");
  if (s.device() != device_) {
    fail(name, "the table is on ", device_, ", but the stream is on ", s.device());
  }
  storage_.owner()->use_on(s);
}

void table::run_lookup(const char* name, const stream& s, lookup_batch batch) const {
  batch.plan = plan_;
  call what{name, s, batch.count};
  const auto kernel = [&] { engine_->lookup(what, storage_.ref(), batch); };
  dispatch(what, kernel, kernel);
}

void table::find(const stream& s, column keys, const lookup_options& options) const {
  const char* name = options.values ? "find" : "contains";
  check_stream(name, s);
  const argument_checker check{name, s};
  check.array("keys", keys, type_.key);
  lookup_batch batch{.count = keys.size, .keys = field{keys}};
  if (options.mask) {
    check.flags("mask", *options.mask);
    check.same_size("mask", *options.mask, "keys", keys);
    batch.mask = static_cast<const flag*>(options.mask->data);
  }
  const auto check_output = [&](const char* output_name, const column& output) {
    check.holds(output_name, output, keys.size);
    check.apart(output_name, output, "keys", keys);
    if (options.mask) check.apart(output_name, output, "mask", *options.mask);
  };
  if (options.found) {
    check.flags("found", *options.found);
    check_output("found", *options.found);
    batch.found = static_cast<flag*>(options.found->data);
  }
  buffer fallback;
  if (options.values) {
    if (!type_.value) fail(name, "a set has no values");
    check.array("values", *options.values, *type_.value);
    check_output("values", *options.values);
    if (options.found) check.apart("values", *options.values, "found", *options.found);
    batch.values = mutable_field{*options.values};
    if (options.fallback != nullptr) {
      fallback = set_fallback(s, batch, static_cast<const std::byte*>(options.fallback),
                              blueprint_.value_bytes);
    }
  }
  run_lookup(name, s, batch);
}

pending<std::size_t> table::count(const stream& s, column keys) const {
  check_stream("count", s);
  argument_checker{"count", s}.array("keys", keys, type_.key);
  pending<std::size_t> hits = zero_count(s);
  run_lookup("count", s, {.count = keys.size, .keys = field{keys}, .hits = hits.data()});
  return hits;
}

pending<std::size_t> table::erase(const stream& s, column keys) {
  check_stream("erase", s);
  argument_checker{"erase", s}.array("keys", keys, type_.key);
  pending<std::size_t> erased = zero_count(s);
  const auto check = [&] { verify(s); };
  call what{"erase", s, keys.size, check};
  const auto kernel = [&] {
    engine_->erase(what, storage_.ref(),
                   {.count = keys.size, .keys = field{keys}, .plan = plan_, .hits = erased.data()});
  };
  dispatch(what, kernel, kernel);
  return erased;
}

pending<std::size_t> table::size(const stream& s) const {
  check_stream("size", s);
  pending<std::size_t> count{s};
  copy_bytes(s, count.data(), &storage_.ref().state->size, sizeof(std::size_t));
  return count;
}

pending<std::size_t> table::items(const stream& s, mutable_column keys,
                                  std::optional<mutable_column> values) const {
  check_stream("items", s);
  const argument_checker check{"items", s};
  check.array("keys", keys, type_.key);
  if (values.has_value() != type_.value.has_value()) {
    fail("items", values ? "a set has no values" : "a map needs an output for its values");
  }
  if (values && type_.value) {
    check.array("values", *values, *type_.value);
    check.apart("values", *values, "keys", keys);
  }
  pending<std::size_t> count = zero_count(s);
  const item_listing out{mutable_field{keys},
                         values ? mutable_field{*values} : mutable_field{},
                         values ? std::min(keys.size, values->size) : keys.size,
                         count.data(),
                         {s, "items", "the outputs are too short for the table's size"}};
  call what{"items", s, out.room};
  dispatch(
      what, [&] { cpu::list_items(*engine_, storage_.ref(), out); },
      [&] {
        if constexpr (has_cuda) gpu::list_items(s, storage_.ref(), out);
      });
  return count;
}

void table::clear(const stream& s) {
  check_stream("clear", s);
  call what{"clear", s, capacity()};
  const auto kernel = [&] { clear_table(s, storage_.ref()); };
  dispatch(what, kernel, kernel);
  size_bound_ = 0;
}

table_ref table::ref_for_reading(const stream& s) const {
  check_stream("view", s);
  return storage_.ref();
}

table_ref table::ref_for_writing(const stream& s) {
  check_stream("view", s);
  // A view cannot renew the marks that erasing has left stale; an empty batch does.
  pending<insert_counts> counts{s};
  call what{"view", s};
  const auto kernel = [&] { engine_->insert(what, storage_.ref(), {.counts = counts.data()}); };
  dispatch(what, kernel, kernel);
  has_other_writers_ = true;
  return storage_.ref();
}

void table::verify(const stream& s) const {
  const std::size_t expected = size(s).get();
  const std::size_t room = storage_.ref().slot_count() + 1;
  const buffer keys{s, checked_bytes(room, blueprint_.key_bytes)};
  const buffer values{s, checked_bytes(room, blueprint_.value_bytes)};
  mutable_column all_keys{keys.data(), room, type_.key, device_};
  std::optional<mutable_column> all_values;
  if (type_.value) all_values.emplace(values.data(), room, *type_.value, device_);
  all_keys.size = items(s, all_keys, all_values).get();
  const std::size_t found = count(s, all_keys).get();
  if (all_keys.size != expected || found != expected) {
    fail<error>("table", "its size is ", expected, ", but it holds ", all_keys.size,
                " keys and finds ", found, " of them");
  }
}

}  // namespace bykey

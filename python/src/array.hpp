// The dense array that stands between a caller's array and a `column`.
#pragma once

#include <memory>
#include <utility>

#include <bykey/runtime/any_vector.hpp>
#include <bykey/runtime/stream.hpp>

#include "dtype.hpp"

namespace bykey::python {

/// A stream, and what keeps its `cudaStream_t` alive. Whatever the stream has touched holds a copy.
struct queue {
  std::shared_ptr<const void> keeper;
  bykey::stream stream;

  operator const bykey::stream&() const { return stream; }
};

/// A CPU stream that is no other thread's.
inline queue host_queue() { return {{}, stream{device::cpu()}}; }

/// All threads share one CPU stream, and could get each other's errors from its `wait()`.
inline queue with_own_faults(const queue& q) {
  if (q.stream.device().is_cuda()) return q;
  thread_local const queue own = host_queue();
  return own;
}

inline mutable_column column_of(any_vector& rows) { return rows.view(); }
template <class T>
mutable_column column_of(vector<T>& rows) {
  return rows;
}

/// Elements in C order on one device. Copies share their memory.
struct array {
  dtype type;
  shape dims;
  void* data = nullptr;
  device where;
  std::shared_ptr<const void> memory;
  /// Null unless the memory is bykey's.
  const detail::allocation* block = nullptr;

  /// Unwritten rows of `format`, laid out as `batch`.
  static array empty(const queue& q, const shape& batch, const row_format& format);
  /// Takes over memory that was allocated on `q`.
  template <class Owner>
  static array adopt(const queue& q, Owner owner, const dtype& type, const shape& dims) {
    struct held {
      queue on;  // First, so that it outlives the memory.
      Owner owner;
    };
    auto memory = std::make_shared<held>(q, std::move(owner));
    const mutable_column rows = column_of(memory->owner);
    return {type, dims, rows.data, q.stream.device(), std::move(memory), rows.owner};
  }
  static array of_rows(const queue& q, any_vector rows, const row_format& format);
  static array of_indices(const queue& q, vector<std::int64_t> indices);

  std::size_t size() const { return product(dims); }
  std::size_t bytes() const { return size() * type.bytes(); }
  /// The length of the first axis.
  std::size_t length() const { return dims.empty() ? 1 : dims[0]; }
  /// What one step along the first axis holds.
  row_format format() const { return {type, {dims.begin() + (dims.empty() ? 0 : 1), dims.end()}}; }

  /// As rows along the first axis.
  mutable_column rows() const { return rows_of(format().row()); }
  /// As rows of `row`, which divides the array.
  mutable_column rows_of(row_type row) const { return {data, size() / row.width, row, where}; }
  /// As one row for each element.
  mutable_column elements() const { return rows_of({type.element()}); }

  /// The axes before those of `format`. Throws unless the array ends in those.
  shape batch_of(const char* call, const char* name, const row_format& format) const;
  /// The same memory under another shape of the same size.
  array reshaped(const shape& new_dims) const;
};

/// A copy on the queue's device, from that device or the host.
array copy_of(const queue& q, const array& source);
/// The array on the host. Waits.
array on_host(const queue& q, const array& source);
/// The rows of `source` that `indices` lists.
array gathered(const queue& q, const array& source, const array& indices);

}  // namespace bykey::python

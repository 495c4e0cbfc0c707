#include <bykey/runtime/buffer.hpp>

#include <algorithm>
#include <array>

#include <bykey/runtime/dispatcher.hpp>
#include <bykey/runtime/error.hpp>
#include <bykey/runtime/vector.hpp>

#include "runtime/mailbox.hpp"
#include "runtime/memory_meter.hpp"
#include "runtime/timeline.hpp"

namespace bykey::detail {

allocation::allocation(const stream& s, std::size_t bytes)
    : home_{s},
      resource_{&s.memory()},
      bytes_{bytes},
      data_{static_cast<std::byte*>(resource_->allocate(s, bytes))} {
  try {
    memory_meter::taken(data_, bytes);
    // In a capture the fill would become part of the graph.
    if (active_layers().has(dispatch_key::check) && !is_capturing(s)) {
      fill_bytes(s, data_, fresh_poison, bytes);
      poisoned_ = true;
    }
  } catch (...) {
    give_back();
    throw;
  }
}

void allocation::give_back() noexcept {
  memory_meter::given_back(data_);
  try {
    if (poisoned_ && takes_work_now(home_) && std::ranges::all_of(other_users_, takes_work_now)) {
      for (const stream& user : other_users_) home_.wait_for(user);
      fill_bytes(home_, data_, freed_poison, bytes_);
    }
    if (other_users_.empty()) {
      resource_->deallocate(home_, data_);
    } else {
      resource_->deallocate_shared(home_, other_users_, data_);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The device has failed or is shutting down. The block cannot be proved idle, so it stays
    // taken.
  }
}

void allocation::add_user(const stream& s) const {
  const std::scoped_lock lock{mutex_};
  if (std::ranges::find(other_users_, s) == other_users_.end()) other_users_.push_back(s);
}

buffer buffer_to_grow_into(const stream& s, std::size_t rows, std::size_t old_rows,
                           std::size_t each) {
  const std::size_t roomy = old_rows + old_rows / 2;
  if (rows <= old_rows || rows >= roomy) return {s, checked_bytes(rows, each)};
  try {
    return {s, checked_bytes(roomy, each)};
  } catch (const out_of_memory&) {
    return {s, rows * each};
  }
}

std::size_t checked_bytes(std::size_t count, std::size_t each) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, each, &bytes)) {
    fail<out_of_memory>("allocate", count, " elements of ", each, " bytes fit in no memory");
  }
  return bytes;
}

void copy_bytes(const stream& s, void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) platform_of(s.device().kind()).copy(s, to, from, bytes);
}

void copy_from_host(const stream& s, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  // A graph would read the source at each launch, when it may be gone.
  check_takes_work_now("copy from the host", s);
  platform_of(s.device().kind()).copy_from_host(s, to, from, bytes);
}

void copy_to_host(const stream& s, void* to, const void* from, std::size_t bytes) {
  // A graph would keep the host's address, and write to it at each launch.
  check_takes_work_now("copy to the host", s);
  if (s.device().is_cuda() && bytes <= mailbox_bytes) {
    // A copy to pageable memory would be staged, and waited for twice.
    mailbox<std::array<std::byte, mailbox_bytes>> pinned{s};
    copy_bytes(s, pinned.data(), from, bytes);
    std::copy_n(pinned.get().begin(), bytes, static_cast<std::byte*>(to));
    return;
  }
  copy_bytes(s, to, from, bytes);
  s.wait();
}

void fill_bytes(const stream& s, void* to, int value, std::size_t bytes) {
  if (bytes > 0) platform_of(s.device().kind()).fill(s, to, value, bytes);
}

void copy_in(const stream& s, void* to, const void* from, std::size_t bytes, device source,
             const allocation* owner) {
  if (source.is_cpu()) return copy_from_host(s, to, from, bytes);
  if (source != s.device()) {
    fail("vector", "the source is on ", source, ", but the stream is on ", s.device());
  }
  if (owner != nullptr) owner->use_on(s);
  copy_bytes(s, to, from, bytes);
}

void copy_out(const stream& s, void* to, const void* from, std::size_t bytes, device source) {
  if (!source.is_cpu() && source != s.device()) {
    fail("to_host", "the array is on ", source, ", but the stream is on ", s.device());
  }
  copy_to_host(s, to, from, bytes);
}

}  // namespace bykey::detail

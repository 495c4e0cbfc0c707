// Lets many Python threads, each on any stream, use one container.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "array.hpp"

namespace bykey::python {

/// Runs the calls on a container one after another, on the host and on the GPU. Only reads on the
/// CPU overlap. Callers must not hold the GIL, which an allocator may need while the lock is held.
template <class Container>
class shared {
 public:
  template <class... Arguments>
  explicit shared(const queue& q, Arguments&&... arguments)
      : container_{q.stream, std::forward<Arguments>(arguments)...} {
    const turn first{*this, q};
  }

  template <class Function>
  auto read(const queue& q, const Function& function) const {
    if (q.stream.device().is_cpu()) {
      const std::shared_lock lock{mutex_};
      return function(container_);
    }
    const turn mine{*this, q};
    return function(container_);
  }

  template <class Function>
  auto write(const queue& q, const Function& function) {
    const turn mine{*this, q};
    return function(container_);
  }

 private:
  class turn {
   public:
    turn(const shared& owner, const queue& q) : lock_{owner.mutex_} {
      if (q.stream.device().is_cpu() || owner.last_ == q.stream) return;
      if (q.keeper && std::ranges::find(owner.keepers_, q.keeper) == owner.keepers_.end()) {
        owner.keepers_.push_back(q.keeper);
      }
      if (owner.last_) q.stream.wait_for(*owner.last_);
      owner.last_ = q.stream;
    }

   private:
    std::unique_lock<std::shared_mutex> lock_;
  };

  mutable std::shared_mutex mutex_;
  /// The container's memory is freed behind every stream that used it, so those must outlive it.
  mutable std::vector<std::shared_ptr<const void>> keepers_;
  mutable std::optional<stream> last_;
  Container container_;
};

/// Lets `shared` hold a container that a function has made.
template <class Container>
struct movable_in : Container {
  movable_in(const stream&, Container made) : Container{std::move(made)} {}
};

}  // namespace bykey::python

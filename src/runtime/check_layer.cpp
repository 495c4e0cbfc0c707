// The check layer. `allocation` does the poisoning, since vectors come and go outside calls too.
#include <bykey/runtime/error.hpp>

#include "runtime/layers.hpp"
#include "runtime/timeline.hpp"

namespace bykey::detail {
namespace {

/// Faults that a kernel reported name their call already; those of the driver do not.
void wait_and_blame(const call& what, const char* culprit) {
  try {
    what.on.wait();
  } catch (const device_error& failure) {
    fail<device_error>(what.name, culprit, " failed on ", what.on.device(), " (", what.items,
                       " items, plan ", what.plan, "): ", failure.what());
  }
}

void verify(const call& what) {
  const exclude_guard plain_calls{dispatch_key_set::full()};
  try {
    what.verify();
  } catch (const out_of_memory&) {  // NOLINT(bugprone-empty-catch)
    // The call has taken effect, so it must not report that memory ran out.
  } catch (const error& failure) {
    fail<error>(what.name, "an invariant is broken after this call (", what.items, " items, plan ",
                what.plan, "): ", failure.what());
  }
}

}  // namespace

void check_layer(call& what, const redispatch& next) {
  if (is_capturing(what.on)) return next();
  wait_and_blame(what, "work before this call");
  next();
  wait_and_blame(what, "this call");
  if (what.verify) verify(what);
}

}  // namespace bykey::detail

// Fault records for CUDA streams. Pinned memory is slow to get, and freeing it stalls the GPU, so
// they are recycled.
#pragma once

#include <vector>

#include <bykey/runtime/fault.hpp>

#include "runtime/timeline.hpp"

namespace bykey::detail {

/// A clear record that every GPU can write.
fault_record* take_fault_record(device where);

/// The record serves another stream only once all of `writers` have passed.
void give_back_fault_record(fault_record* record, std::vector<milestone> writers) noexcept;

}  // namespace bykey::detail

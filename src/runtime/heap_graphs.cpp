// Blocks that a CUDA graph may use are parked when freed: they stay taken, out of the address
// table, until their graphs are gone and their streams have passed.
#include <algorithm>
#include <utility>

#include "runtime/heap_state.hpp"

namespace bykey {

/// Scratch that one stream took and freed in a capture serves its later calls in that capture.
detail::block* binned_heap::state::unpark(const timeline& graph, std::size_t size) {
  const auto entry = std::ranges::find_if(parked_, [&](const parked_block& parked) {
    return parked.until.size() == 1 && parked.until[0].line.get() == &graph &&
           parked.memory->size >= size && parked.memory->size / 2 < size;
  });
  if (entry == parked_.end()) return nullptr;
  block* b = entry->memory;
  parked_.erase(entry);
  return b;
}

void binned_heap::state::park(block* b, const stream& s, std::span<const stream> others) {
  std::vector<detail::milestone> until;
  if (b->graph) until.emplace_back(b->graph);
  const auto add = [&](const stream& user) {
    const auto& line = detail::timeline_of(user);
    if (!line) return;
    const auto graph = line->is_reachable() ? line->capture() : nullptr;
    if (graph && graph == b->graph) return;
    if (graph) until.emplace_back(graph);
    until.emplace_back(line);
  };
  add(s);
  std::ranges::for_each(others, add);
  parked_.push_back({b, std::move(until)});
  b->graph.reset();
}

}  // namespace bykey

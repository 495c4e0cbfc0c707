#include "trial.hpp"

#include <algorithm>

namespace sweep {
namespace {

/// The time of the limit that holds, and its name.
std::pair<double, const char*> limit_of(const machine& host, const demand& least) {
  // In fewer words than these, atomics would wait for each other.
  constexpr std::size_t fewest_gpu_words = 1 << 18;
  const std::size_t fewest_words = host.s.device().is_cuda() ? fewest_gpu_words : 1;
  bk::vector<std::uint32_t> words{host.s, std::max(least.footprint / 4, fewest_words)};
  const double touching =
      host.seconds({"", [&] { host.touch(words, least.touches, least.writes); }});
  const std::size_t half = (least.bytes / 2 + 127) / 128 * 128;
  bk::vector<std::byte> both{host.s, 2 * half};
  const double copying =
      host.seconds({"", [&] { host.copy(both.data() + half, both.data(), half); }});
  if (copying > touching) return {copying, "(copy)"};
  return {touching, least.touches > 0 ? "(random)" : "(launch)"};
}

}  // namespace

void trial::race(const std::string& call, const runner& ours, const std::vector<runner>& peers,
                 const demand& least, const action& check) {
  const double seconds = host.seconds(ours);
  check();
  const auto [limit_seconds, limit] = limit_of(host, least);
  cell result{family_ + ' ' + call, variation_, rows, seconds, limit_seconds, limit, limit_seconds};
  for (const runner& peer : peers) {
    const double theirs = host.seconds(peer);
    check();
    if (&peer != peers.data() && theirs >= result.peer_seconds) continue;
    result.peer = peer.name;
    result.peer_seconds = theirs;
  }
  cells_.push_back(result);
}

void trial::race_to(const std::vector<bk::mutable_column>& results, const std::string& call,
                    const runner& ours, const std::vector<runner>& peers, const demand& least) {
  std::vector<bk::any_vector> expected;
  race(call, ours, peers, least, [&] {
    for (std::size_t i = 0; i < results.size() && !peers.empty(); ++i) {
      if (i == expected.size()) expected.push_back(copy_of(s, results[i]));
      require(host.equal(expected[i].data(), results[i].data, results[i].bytes()),
              ("the peers agree on " + call).c_str());
      bk::detail::fill_bytes(s, results[i].data, 0, results[i].bytes());
    }
  });
}

demand trial::hashing(std::size_t row_bytes, std::size_t keys, bool writes) const {
  return {rows * row_bytes, rows, 2 * keys * (key.bytes() + value.bytes()), writes};
}

}  // namespace sweep

#include <bykey/testing/seeds.hpp>

#include <catch2/generators/catch_generators_range.hpp>

#include <bykey/runtime/error.hpp>

#include "testing/random.hpp"
#include "testing/session.hpp"

namespace bykey::testing::detail {

Catch::Generators::GeneratorWrapper<std::uint64_t> seeds(std::size_t count) {
  if (const auto replay = numeric_setting("BYKEY_SEED")) return Catch::Generators::value(*replay);
  std::vector<std::uint64_t> all(numeric_setting("BYKEY_SEED_COUNT").value_or(count));
  if (all.empty()) bykey::detail::fail("BYKEY_SEED", "the count is 0, so nothing would be tested");
  // Far apart, so that a test may use seed + 1 and so on for its other arrays.
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = random_bits(0, i);
  return Catch::Generators::from_range(all);
}

std::uint64_t note_seed(std::uint64_t seed) {
  note("BYKEY_SEED=" + std::to_string(seed));
  return seed;
}

}  // namespace bykey::testing::detail

#pragma once

#include <cstddef>
#include <cstdint>

#include <catch2/generators/catch_generators.hpp>

/// Runs the rest of the test with each of `count` seeds, the same on every run, and gives the
/// present one as a `std::uint64_t`. A failure shows it. In the environment, BYKEY_SEED_COUNT
/// replaces `count`, and BYKEY_SEED replays one seed.
#define BYKEY_SEED(count) \
  ::bykey::testing::detail::note_seed(GENERATE_COPY(::bykey::testing::detail::seeds(count)))

namespace bykey::testing::detail {

Catch::Generators::GeneratorWrapper<std::uint64_t> seeds(std::size_t count);
std::uint64_t note_seed(std::uint64_t seed);

}  // namespace bykey::testing::detail

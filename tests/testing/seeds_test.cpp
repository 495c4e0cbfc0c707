#include <iostream>
#include <set>
#include <sstream>

#include <bykey/testing.hpp>

#include "child_process.hpp"

namespace {

std::vector<std::string> seeds_with(const std::string& settings) {
  std::istringstream words{run_child("[print_seeds]", settings).output};
  std::vector<std::string> seeds;
  for (std::string word; words >> word;) {
    if (word.starts_with("seed:")) seeds.push_back(word.substr(5));
  }
  return seeds;
}

}  // namespace

BYKEY_TEST("child: print three seeds", "[.][print_seeds]") {
  const std::uint64_t seed = BYKEY_SEED(3);
  std::cout << "seed:" << seed << '\n';
}

BYKEY_TEST("seeds differ, repeat on every run, and obey the environment", "[seeds]") {
  const std::vector<std::string> seeds = seeds_with("");
  CHECK(std::set(seeds.begin(), seeds.end()).size() == 3);
  CHECK(seeds_with("") == seeds);
  CHECK(seeds_with("BYKEY_SEED_COUNT=1") == std::vector{seeds.at(0)});
  CHECK(seeds_with("BYKEY_SEED_COUNT=7").size() == 7);
  CHECK(seeds_with("BYKEY_SEED_COUNT=7 BYKEY_SEED=" + seeds.at(2)) == std::vector{seeds.at(2)});
}

BYKEY_TEST("a setting that would test nothing, or something else, fails", "[seeds]") {
  const std::string setting =
      GENERATE("BYKEY_SEED_COUNT=0", "BYKEY_SEED_COUNT=many", "BYKEY_SEED=-1", "BYKEY_SEED=12x");
  CAPTURE(setting);
  CHECK_FALSE(run_child("[print_seeds]", setting).passed);
}

BYKEY_TEST("child: fail with the second seed", "[.][fail_second]") {
  static int passes = 0;
  const bykey::stream s = BYKEY_STREAM();
  const std::uint64_t seed = BYKEY_SEED(3);
  CHECK(seed != 0);
  if (++passes == 2) throw std::runtime_error{"second"};
}

BYKEY_TEST("a failure shows its own seed and device", "[seeds]") {
  const std::vector<std::string> seeds = seeds_with("");
  CHECK_THAT(failure_of("[fail_second]"), contains("BYKEY_SEED=" + seeds.at(1)) &&
                                              contains("BYKEY_DEVICE=cpu") &&
                                              !contains(seeds.at(0)) && !contains(seeds.at(2)));
}

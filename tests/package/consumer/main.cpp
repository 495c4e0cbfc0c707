// The host compiler always compiles this file, and it still drives the GPU where there is one.
#include <iostream>
#include <vector>

#include <bykey/bykey.hpp>

namespace bk = bykey;

std::vector<int> squares_below(int count);

int main() {
  const std::vector<int> squares = squares_below(4);
  const bk::stream s{bk::device::best()};
  const bk::vector<int> copy{s, squares};
  const bool right = copy.to_host(s) == std::vector{0, 1, 4, 9};
  std::cout << (right ? "right" : "wrong") << " on " << s.device() << '\n';
  return right ? 0 : 1;
}

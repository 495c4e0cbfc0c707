// The host compiler always compiles this file, and it still drives the GPU where there is one.
#include <iostream>
#include <vector>

#include <bykey/bykey.hpp>

namespace bk = bykey;

std::vector<int> squares_below(int count);

int main() {
  const bk::stream s{bk::device::best()};
  bk::hash_set<int> squares{s};
  squares.insert(s, bk::vector<int>{s, squares_below(4)});

  const bk::vector<int> queries{s, std::vector{1, 2, 4, 8, 9, 16}};
  const auto found = squares.count(s, queries).get();
  std::cout << found << " squares found on " << s.device() << '\n';
  return found == 3 ? 0 : 1;
}

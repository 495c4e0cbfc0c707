// A function of the user's own. From a C++ file it runs on the CPU.
#include <cstddef>
#include <vector>

#include <bykey/bykey.hpp>

namespace bk = bykey;

std::vector<int> squares_below(int count) {
#ifdef __CUDACC__
  const bk::stream s{bk::device::best()};
#else
  const bk::stream s{bk::device::cpu()};
#endif
  bk::vector<int> squares{s, static_cast<std::size_t>(count)};
  int* const out = squares.data();
  bk::for_each_index(s, squares.size(),
                     [out] BYKEY_HOST_DEVICE(std::size_t i) { out[i] = static_cast<int>(i * i); });
  return squares.to_host(s);
}

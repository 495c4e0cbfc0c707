// Turns sparse 64-bit ids into the row numbers of an embedding table, batch after batch.
#include <cstdint>
#include <iostream>

#include <bykey/bykey.hpp>

namespace bk = bykey;

namespace {

template <class T>
void show(const bk::stream& s, const char* label, const bk::vector<T>& values) {
  std::cout << label << ':';
  for (const T& value : values.to_host(s)) std::cout << ' ' << value;
  std::cout << '\n';
}

}  // namespace

int main() {
  const bk::stream s{bk::device::best()};
  using ids = bk::vector<std::uint64_t>;
  bk::key_index<std::uint64_t> rows{s};

  // In training, an id that is new gets the next row.
  show(s, "first batch", rows.encode(s, ids{s, {900'000'000'007, 42, 900'000'000'007}}));
  show(s, "second batch", rows.encode(s, ids{s, {31'337, 42}}));

  // In serving, it gets -1 and the index stays as it is.
  show(s, "lookup", rows.lookup(s, ids{s, {42, 5}}));

  const bk::vector<std::int64_t> best_rows{s, {2, 0}};
  show(s, "recommended", rows.decode(s, best_rows));
}

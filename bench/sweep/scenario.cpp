#include "scenario.hpp"

#include <algorithm>
#include <sstream>

#include <bykey/testing/generators.hpp>

#include "fasta.hpp"

namespace sweep {
namespace {

namespace kit = bk::testing::detail;

constexpr std::uint64_t seed = 1;

template <class Fill, class... Arguments>
bk::any_vector generate(const bk::stream& s, bk::row_type type, std::size_t count, Fill fill,
                        const Arguments&... arguments) {
  bk::any_vector rows{s, count, type};
  fill({s, rows.data(), count, type}, arguments...);
  return rows;
}

bk::any_vector draw_from(const bk::stream& s, const bk::input_column& pool, std::size_t count) {
  bk::any_vector rows{s, count, pool.type()};
  bk::gather(s, pool, bk::testing::uniform<std::int64_t>(s, count, seed, 0, pool.size() - 1),
             rows.view());
  return rows;
}

/// The 31-mers of two genomes, read again and again if there are too few.
bk::any_vector make_kmers(const bk::stream& s, std::size_t count) {
  static const std::vector<std::uint64_t> kmers = [] {
    std::vector<std::string> records = fasta::read(GENOME_FOLDER "/G27.fasta.gz");
    for (std::string& record : fasta::read(GENOME_FOLDER "/SJM180.fasta.gz")) {
      records.push_back(std::move(record));
    }
    return fasta::canonical_kmers(records, 31);
  }();
  bk::any_vector rows{s, count, bk::row_type_of<std::uint64_t>};
  for (std::size_t done = 0; done < count; done += kmers.size()) {
    const std::size_t more = std::min(kmers.size(), count - done);
    bk::copy(s, slice_of(bk::column{kmers}, 0, more), slice_of(rows.view(), done, more));
  }
  return rows;
}

}  // namespace

std::string describe(const scenario& shape, const scenario& base) {
  constexpr const char* spreads[]{"uniform", "consecutive", "strided", "zipf",
                                  "equal",   "sorted",      "kmers"};
  std::ostringstream text;
  if (shape.key != base.key) text << " key=" << shape.key;
  if (shape.value.width == 0) text << " set";
  if (shape.value != base.value && shape.value.width > 0) text << " value=" << shape.value;
  if (shape.keys != base.keys) text << ' ' << spreads[static_cast<int>(shape.keys)];
  if (shape.pool != base.pool) text << " pool=" << shape.pool;
  if (shape.hits != base.hits) text << " hits=" << shape.hits;
  if (shape.run != base.run) text << " run=" << shape.run;
  if (shape.held != base.held) text << " held=" << shape.held;
  if (shape.erased) text << " erased";
  return text.str();
}

std::size_t distinct_keys(const scenario& shape) {
  if (shape.keys == spread::equal) return 1;
  return std::min({shape.pool > 0 ? shape.pool : SIZE_MAX, shape.rows, kit::count_keys(shape.key)});
}

bk::any_vector make_keys(const bk::stream& s, const scenario& shape) {
  const std::size_t pool = distinct_keys(shape);
  if (shape.keys == spread::kmers) return make_kmers(s, shape.rows);
  if (shape.keys == spread::zipf) {
    return generate(s, shape.key, shape.rows, kit::fill_zipf, seed, pool, 1.0);
  }
  if (shape.keys == spread::consecutive || shape.keys == spread::strided) {
    const std::int64_t stride = shape.key.bytes() == 8 ? std::int64_t{1} << 32 : 256;
    const std::int64_t step = shape.keys == spread::strided ? stride : 1;
    if (pool == shape.rows) return generate(s, shape.key, pool, kit::fill_sequence, 0, step);
    return draw_from(s, bk::input_column::counting(shape.key, 0, pool, step), shape.rows);
  }
  bk::any_vector keys = pool == shape.rows
                            ? make_distinct(s, shape.key, pool, 0)
                            : generate(s, shape.key, shape.rows, kit::fill_sampled, seed, pool);
  if (shape.keys == spread::sorted) bk::sort(s, keys.view());
  return keys;
}

bk::any_vector make_queries(const bk::stream& s, const scenario& shape, const bk::column& keys,
                            std::size_t count) {
  if (shape.hits == 1) return draw_from(s, keys, count);
  return generate(s, shape.key, count, kit::fill_queries, seed, keys.size, shape.hits);
}

bk::any_vector make_distinct(const bk::stream& s, bk::row_type type, std::size_t count,
                             std::size_t skip) {
  return generate(s, type, count, kit::fill_distinct, seed, skip);
}

bk::any_vector make_runs(const bk::stream& s, const scenario& shape) {
  return generate(s, shape.key, shape.rows, kit::fill_random_runs, seed, 1, 2 * shape.run - 1);
}

bk::any_vector make_values(const bk::stream& s, bk::row_type type, std::size_t count) {
  bk::any_vector values{s, count, type};
  const bk::mutable_column numbers{values.data(), count * type.width, {type.element}, s.device()};
  bk::gather(s, bk::input_column::counting(numbers.type, -3, 7),
             bk::testing::uniform<int>(s, numbers.size, seed + 1, 0, 6), numbers);
  return values;
}

bk::any_vector copy_of(const bk::stream& s, const bk::column& rows) {
  bk::any_vector copied{s, rows.size, rows.type};
  bk::copy(s, rows, copied.view());
  return copied;
}

}  // namespace sweep

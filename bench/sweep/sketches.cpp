// Sketches are set against the hardware alone. sketch_cpu_bench has Boost.Bloom beside them.
#include <cmath>

#include "trial.hpp"

namespace sweep {

void sweep_sketches(trial& t) {
  const bk::stream& s = t.s;
  const bk::any_vector key_rows = make_keys(s, t);
  const bk::column keys = key_rows.view();
  const bk::any_vector queries = make_queries(s, t, keys, t.rows);
  bk::vector<bk::flag> found{s, t.rows};

  const std::size_t bytes = bk::bloom_bytes_for(std::max(t.held, t.rows), 0.01);
  bk::any_bloom_filter filter{s, t.key, bytes};
  t.race("bloom_filter::add", ours([&] { filter.add(s, keys); }, [&] { filter.clear(s); }), {},
         {keys.bytes(), t.rows, bytes, true});
  t.race("bloom_filter::contains", ours([&] { filter.contains(s, queries.view(), found); }), {},
         {keys.bytes() + t.rows, t.rows, bytes});
  if (t.hits == 1) require(bk::detail::count_flags(s, found) == t.rows, "added keys pass");
  if (t.held > 0 || t.hits != 1) return;

  bk::any_hyperloglog sketch{s, t.key};
  // A CPU must load a register for each key. A GPU has them on the chip.
  const std::size_t touches = s.device().is_cpu() ? t.rows : 0;
  t.race("hyperloglog::add", ours([&] { sketch.add(s, keys); }, [&] { sketch.clear(s); }), {},
         {keys.bytes(), touches, std::size_t{1} << bk::default_precision});
  if (!t.every_call) return;
  require(std::abs(sketch.estimate(s).get() / static_cast<double>(t.rows) - 1) < 0.05,
          "the estimate is near");
  const bk::any_bloom_filter other{s, t.key, bytes};
  t.race("bloom_filter::merge", ours([&] { filter.merge(s, other); }), {}, {3 * bytes});
}

}  // namespace sweep

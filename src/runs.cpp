#include <bykey/runs.hpp>

namespace bykey {
namespace {

/// The first `size` rows, in memory of their own if that frees most of the old.
any_vector first_rows(const stream& s, any_vector rows, std::size_t size) {
  constexpr std::size_t too_few_to_free = 4096;
  if (size >= rows.size() / 2 || rows.view().bytes() <= too_few_to_free) {
    rows.resize(s, size);
    return rows;
  }
  any_vector kept{s, size, rows.type()};
  detail::copy_bytes(s, kept.data(), rows.data(), kept.view().bytes());
  return kept;
}

}  // namespace

std::pair<any_vector, any_vector> collect_runs(const stream& s, const column& keys, row_type values,
                                               run_writer write, const any_equality& equal) {
  const auto collect = [&](std::size_t room) {
    any_vector run_keys{s, room, keys.type};
    any_vector run_values{s, room, values};
    const std::size_t runs = write(run_keys.view(), run_values.view()).get();
    run_keys = first_rows(s, std::move(run_keys), runs);
    return std::pair{std::move(run_keys), first_rows(s, std::move(run_values), runs)};
  };
  try {
    return collect(keys.size);
  } catch (const out_of_memory&) {
    return collect(detail::count_runs(s, keys, equal));
  }
}

}  // namespace bykey

#include "cuda/fold_small.cuh"

#include "runtime/mailbox.hpp"

namespace bykey::detail::gpu {
namespace {

template <class Key, unsigned Items>
void run(const stream& s, const small_fold_job<Key>& job) {
  launch(s, {1, small_fold_threads, sizeof(small_fold_memory<Key, Items>)},
         small_fold_kernel<Key, Items>, job);
}

template <class Key>
void fold_keys(const stream& s, const fold_rows& rows, fold_result& groups) {
  mailbox<std::uint64_t> size{s};
  const small_fold_job<Key> job{
      rows,
      draw_seed(),
      groups.listed == order::sorted ? key_format{rows.key_type.element} : key_format{},
      fold_output<Key>{groups},
      mutable_index_array{groups.groups_of_rows.view()},
      size.data()};
  rows.count <= small_fold_threads ? run<Key, 1>(s, job)
                                   : run<Key, most_one_block_rows / small_fold_threads>(s, job);
  groups.resize(s, size.get());
  if (groups.size() > small_fold_threads) groups.listed = order::first_seen;
}

}  // namespace

fold_result fold_in_one_block(const stream& s, const fold_rows& rows, const fold_wishes& wishes) {
  fold_result groups{s, rows, rows.count};
  groups.listed = wishes.listed == order::sorted ? order::sorted : order::first_seen;
  if (wishes.numbers_rows()) groups.groups_of_rows = {s, rows.count, {wishes.numbering}};
  rows.key_bytes() == 4 ? fold_keys<std::uint32_t>(s, rows, groups)
                        : fold_keys<std::uint64_t>(s, rows, groups);
  return groups;
}

}  // namespace bykey::detail::gpu

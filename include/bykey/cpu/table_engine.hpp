// The CPU back end of tables: one compiled driver over the loops of a layout.
#pragma once

#include <bykey/cpu/table_insert_loops.hpp>
#include <bykey/cpu/table_rehash_loops.hpp>

namespace bykey::detail::cpu {

/// The loops of table_insert_loops.hpp for one kind of item.
struct insert_loops {
  std::size_t item_bytes;
  std::size_t (*pack)(const table_ref&, const insert_batch&, std::size_t first, std::size_t count,
                      hash_range, void* items);
  void (*sort)(const table_ref&, const insert_batch&, std::size_t first, std::size_t count,
               region_map regions, void* sorted, std::uint16_t* starts);
  insert_counts (*insert)(const table_ref&, const insert_batch&, void* items, std::size_t count,
                          std::size_t room);
};

/// The loops that gain from vector instructions.
struct fast_loops {
  std::size_t (*lookup)(const table_ref&, const lookup_batch&);
  std::size_t (*erase)(const table_ref&, field keys, std::size_t count);
  std::size_t (*erase_beside_others)(const table_ref&, field keys, std::size_t count);
  std::size_t (*rehash)(const table_ref& from, const table_ref& to, std::uint32_t begin,
                        std::uint32_t end);
  std::size_t (*gather)(const table_ref&, std::size_t first, std::size_t count, void* keys,
                        void* values);
  insert_loops insert;
};

struct table_loops {
  bucket_shape shape;
  fast_loops fast;
  /// For inserts that report on each row.
  insert_loops insert_rows;
  void (*mark_paths)(const table_ref&, std::uint64_t begin, std::uint64_t end);
  void (*adopt)(const table_ref& from, const table_ref& to, std::uint64_t begin, std::uint64_t end);
};

template <class Layout>
using fast_item = std::conditional_t<Layout::has_rows, row_item<Layout>, word_item<Layout>>;

// NOLINTBEGIN(bugprone-macro-parentheses)
/// Defines `name<Layout, Item>`, whose members are the loops with `Reader<racing>`. It is a macro
/// because a function takes its instruction set from the place where it is written.
#define BYKEY_DEFINE_TABLE_LOOPS(name, Reader)                                                   \
  template <class Layout, class Item = fast_item<Layout>>                                        \
  struct name {                                                                                  \
    [[gnu::flatten]] static std::size_t lookup(const table_ref& table,                           \
                                               const lookup_batch& batch) {                      \
      return lookup_block<Layout, Reader<false>>(table, batch);                                  \
    }                                                                                            \
    template <bool Racing>                                                                       \
    [[gnu::flatten]] static std::size_t erase(const table_ref& table, field keys,                \
                                              std::size_t count) {                               \
      return erase_block<Layout, Reader<Racing>>(table, keys, count);                            \
    }                                                                                            \
    [[gnu::flatten]] static std::size_t rehash(const table_ref& from, const table_ref& to,       \
                                               std::uint32_t begin, std::uint32_t end) {         \
      return rehash_segments<Layout, Reader<false>>(from, to, begin, end);                       \
    }                                                                                            \
    [[gnu::flatten]] static std::size_t gather(const table_ref& table, std::size_t first,        \
                                               std::size_t count, void* keys, void* values) {    \
      using word = typename Layout::word;                                                        \
      return gather_words<Layout, Reader<false>>(table, first, count, static_cast<word*>(keys),  \
                                                 static_cast<word*>(values));                    \
    }                                                                                            \
    [[gnu::flatten]] static std::size_t pack(const table_ref& table, const insert_batch& batch,  \
                                             std::size_t first, std::size_t count,               \
                                             hash_range hashes, void* items) {                   \
      return pack_block<Layout, Reader<false>>(table, batch, first, count, hashes,               \
                                               static_cast<Item*>(items));                       \
    }                                                                                            \
    [[gnu::flatten]] static void sort(const table_ref& table, const insert_batch& batch,         \
                                      std::size_t first, std::size_t count, region_map regions,  \
                                      void* sorted, std::uint16_t* starts) {                     \
      sort_tile<Layout, Reader<false>>(table, batch, first, count, regions,                      \
                                       static_cast<Item*>(sorted), starts);                      \
    }                                                                                            \
    [[gnu::flatten]] static insert_counts insert(const table_ref& table,                         \
                                                 const insert_batch& batch, void* items,         \
                                                 std::size_t count, std::size_t room) {          \
      return insert_block<Layout, Reader<false>>(table, batch, static_cast<Item*>(items), count, \
                                                 room);                                          \
    }                                                                                            \
    static insert_loops inserting() { return {sizeof(Item), pack, sort, insert}; }               \
    static fast_loops all() {                                                                    \
      return {lookup, erase<false>, erase<true>, rehash, gather, inserting()};                   \
    }                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

BYKEY_DEFINE_TABLE_LOOPS(portable_loops, plain_reader);

template <class Layout>
table_loops loops_for(fast_loops fast) {
  using shared_core = table_core<Layout, racing_reader>;
  const auto mark_paths = [](const table_ref& table, std::uint64_t begin, std::uint64_t end) {
    const shared_core core{table};
    for (std::uint64_t position = begin; position < end; ++position) core.mark_path_to(position);
  };
  const auto adopt = [](const table_ref& from, const table_ref& to, std::uint64_t begin,
                        std::uint64_t end) {
    const shared_core source{from};
    const shared_core target{to};
    begin = std::max(begin, target.first_to_adopt(source));
    for (std::uint64_t position = begin; position < end; ++position) {
      target.adopt(source, position, [](mutable_cell into, cell value) { into.assign(value); });
    }
  };
  if constexpr (Layout::has_rows) {
    return {shape_of<Layout>, fast, fast.insert, mark_paths, adopt};
  } else {
    const insert_loops by_row = portable_loops<Layout, row_item<Layout>>::inserting();
    return {shape_of<Layout>, fast, by_row, mark_paths, adopt};
  }
}

class engine final : public table_engine {
 public:
  explicit engine(const table_loops& loops) : loops_{loops} {}

  bucket_shape shape() const override { return loops_.shape; }
  void insert(call& what, const table_ref& table, const insert_batch& batch) const override;
  void lookup(call& what, const table_ref& table, const lookup_batch& batch) const override;
  void erase(call& what, const table_ref& table, const lookup_batch& batch) const override;
  void copy_items(const stream& s, const table_ref& from, const table_ref& to) const override;
  const table_loops& loops() const { return loops_; }

 private:
  table_loops loops_;
};

/// The engine of a user's policy.
template <class Layout>
const table_engine& custom_engine() {
  static const engine instance{loops_for<Layout>(portable_loops<Layout>::all())};
  return instance;
}

}  // namespace bykey::detail::cpu

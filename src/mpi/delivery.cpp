#include "delivery.hpp"

#include <algorithm>

#include <bykey/unique.hpp>

#include "route.hpp"

namespace bykey::mpi::detail {
namespace {

/// A lookup needs more than an insert does, since it must also find each row's distinct key.
constexpr std::size_t copies_worth_asking_once = 20;

template <class Columns>
std::size_t widest_of(const Columns& columns, std::size_t widest = 0) {
  for (const auto& each : columns) widest = std::max(widest, each.type.bytes());
  return widest;
}

/// New columns of `size` rows, with the types of others.
struct columns_like {
  columns_like(const stream& s, std::size_t size, std::span<const mutable_column> others) {
    for (const mutable_column& each : others) {
      views.push_back(memory.emplace_back(s, size, each.type).view());
    }
  }

  std::vector<any_vector> memory;
  std::vector<mutable_column> views;
};

void ask_once(collective& call, const stream& s, const key_columns& keys,
              std::span<const mutable_column> outputs, answerer answer) {
  route there{call, s, keys, widest_of(keys.columns(), widest_of(outputs))};
  const std::vector<any_vector> asked = there.send(keys.columns());
  const columns_like answers{s, asked[0].size(), outputs};
  answer(columns_in(asked), answers.views);
  there.reply(answers.views, outputs);
}

}  // namespace

delivery deliver(collective& call, const stream& s, const key_columns& keys,
                 std::span<const column> values, std::optional<std::int64_t> first_row) {
  std::vector<column> all{keys.columns().begin(), keys.columns().end()};
  all.insert(all.end(), values.begin(), values.end());
  const std::size_t widest = widest_of(all, first_row ? row_number_type.bytes() : 0);
  std::vector<any_vector> arrived = route{call, s, keys, widest}.send(all, first_row);

  delivery result;
  for (std::size_t i = 0; i < all.size(); ++i) {
    (i < keys.columns().size() ? result.keys : result.values).push_back(std::move(arrived[i]));
  }
  if (first_row) result.row_numbers = std::move(arrived.back());
  return result;
}

void ask(collective& call, const stream& s, const key_columns& keys,
         std::span<const mutable_column> outputs, answerer answer) {
  const std::size_t rows =
      round_rows(call.state, s.device(), widest_of(keys.columns(), widest_of(outputs)));
  const std::size_t rounds = call.checkpoint((keys.rows() + rows - 1) / rows).greatest;
  for (std::size_t first = 0; first < rounds * rows; first += rows) {
    const key_columns part = slice(keys, first, rows);
    std::vector<mutable_column> out;
    for (const mutable_column& each : outputs) out.push_back(slice(each, first, part.rows()));
    if (!combining_pays(s, part, call.state.size, copies_worth_asking_once)) {
      ask_once(call, s, part, out, answer);
      continue;
    }
    const any_unique_result distinct = unique(s, part, {.order = order::any, .inverse = true});
    const columns_like once{s, distinct.keys[0].size(), outputs};
    ask_once(call, s, columns_in(distinct.keys), once.views, answer);
    for (std::size_t i = 0; i < out.size(); ++i) {
      gather(s, input_column{once.views[i]}, distinct.inverse, out[i]);
    }
  }
}

}  // namespace bykey::mpi::detail

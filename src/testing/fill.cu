// The loops behind the generators. Without CUDA this file is compiled as C++.
#include <bykey/for_each_index.hpp>

#include "testing/recipes.hpp"

namespace bykey::testing::detail {
namespace {

template <class Recipe>
struct write_number {
  void* data;
  lanes shape;
  Recipe recipe;

  BYKEY_HOST_DEVICE void operator()(std::size_t lane) const {
    shape.store(data, lane, recipe(shape, lane));
  }
};

template <class Recipe>
struct write_key {
  void* data;
  lanes shape;
  permutation order;
  Recipe recipe;

  BYKEY_HOST_DEVICE void operator()(std::size_t row) const {
    const std::uint64_t rank = recipe(row);
    const std::uint64_t key = order(rank > shape.last_rank ? rank % (shape.last_rank + 1) : rank);
    std::uint64_t rest = key;
    for (std::size_t lane = 0; lane < shape.count; ++lane) {
      std::uint64_t digit = rest;
      if (lane + 1 < shape.digits) {
        digit = rest % (shape.last_digit + 1);
        rest /= shape.last_digit + 1;
      } else if (lane >= shape.digits) {
        digit = scale_to(random_bits(key, lane), shape.last_digit);
      }
      shape.store(data, row * shape.count + lane, shape.legal(digit));
    }
  }
};

}  // namespace

void fill_numbers(const target& out, const number_recipe& recipe) {
  const lanes shape{out.type};
  std::visit(
      [&]<class Recipe>(const Recipe& chosen) {
        for_each_index(out.on, out.size * shape.count,
                       write_number<Recipe>{out.data, shape, chosen});
      },
      recipe);
}

void fill_keys(const target& out, std::uint64_t seed, const key_recipe& recipe) {
  const lanes shape{out.type};
  const permutation order{seed, shape.last_rank};
  std::visit(
      [&]<class Recipe>(const Recipe& chosen) {
        for_each_index(out.on, out.size, write_key<Recipe>{out.data, shape, order, chosen});
      },
      recipe);
}

}  // namespace bykey::testing::detail

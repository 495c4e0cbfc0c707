// Lists of types and values, for one test body to run over.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

namespace bykey::testing {

template <class... Types>
struct type_list {};

/// A value as a type. Read it with `::value`.
template <auto Value>
using constant = std::integral_constant<decltype(Value), Value>;

/// A list of numbers or enumerators.
template <auto... Values>
using value_list = type_list<constant<Values>...>;

/// Two types that vary together, as one member of a list.
template <class First, class Second>
struct pair {
  using first = First;
  using second = Second;
};

// Each operation is the return type of a function, which is never called.
namespace detail {

template <class... Types>
std::tuple<Types...> as_tuple(type_list<Types...>);

template <class... Left, class... Right>
type_list<Left..., Right...> operator+(type_list<Left...>, type_list<Right...>);

template <class... Lists>
auto join(Lists...) -> decltype((type_list<>{} + ... + Lists{}));

template <class Unwanted, class... Types>
auto without(type_list<Types...>) -> decltype(detail::join(
    std::conditional_t<std::is_same_v<Types, Unwanted>, type_list<>, type_list<Types>>{}...));

template <auto Start, auto Step, std::size_t... Index>
value_list<static_cast<decltype(Start)>(Start + static_cast<decltype(Start)>(Index) * Step)...>
    count_from(std::index_sequence<Index...>);

template <class Chosen, class... Lists>
struct combinations {
  using type = type_list<Chosen>;
};

template <class... Chosen, class... Choices, class... Lists>
struct combinations<type_list<Chosen...>, type_list<Choices...>, Lists...> {
  using type = decltype(detail::join(
      typename combinations<type_list<Chosen..., Choices>, Lists...>::type{}...));
};

template <class Chosen, class NoList, class... Lists>
struct combinations<Chosen, NoList, Lists...> {
  static_assert(sizeof(NoList) == 0, "each list must be a type_list or a value_list");
};

}  // namespace detail

/// Member number `Index` of a list.
template <std::size_t Index, class List>
using get = std::tuple_element_t<Index, decltype(detail::as_tuple(List{}))>;

/// The number of members of a list.
template <class List>
inline constexpr std::size_t size = std::tuple_size_v<decltype(detail::as_tuple(List{}))>;

/// The members of all the lists, in order.
template <class... Lists>
using concat = decltype(detail::join(Lists{}...));

/// A list without any `Unwanted`.
template <class List, class Unwanted>
using remove = decltype(detail::without<Unwanted>(List{}));

/// The `Count` values `Start`, `Start + Step`, and so on.
template <auto Start, std::size_t Count, decltype(Start) Step = 1>
using iota = decltype(detail::count_from<Start, Step>(std::make_index_sequence<Count>{}));

/// Every way to take one member from each list, as a list of lists. The last list varies fastest.
template <class... Lists>
using product = typename detail::combinations<type_list<>, Lists...>::type;

}  // namespace bykey::testing

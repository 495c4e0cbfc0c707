// The default layouts' loops, compiled for each instruction set.
#include <bykey/cpu/table_engine.hpp>

#include "core/table_backends.hpp"
#include "cpu/load_then_store.hpp"
#include "cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/table_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/mask_bits-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace bykey::detail::cpu::HWY_NAMESPACE {

/// Calls `prepare(i)` for each whole `step` below `count`, and then the store that it returns.
/// Returns where it stopped.
template <class Prepare>
HWY_INLINE std::size_t loads_first(std::size_t count, std::size_t step, const Prepare& prepare) {
  load_then_store<false>(
      count / step, [&](std::size_t i) { return prepare(i * step); },
      [](std::size_t, const auto& store) { store(); });
  return count / step * step;
}

template <bool Racing>
struct vector_reader {
  static constexpr bool racing = Racing;

  /// The only writers that it races with erase. They empty whole words, and a match is confirmed by
  /// an atomic, so any mix of old and new lanes is harmless.
  template <unsigned Slots, class Word>
  [[gnu::no_sanitize_thread]] static bucket_scan scan(const Word* keys, Word wanted, Word) {
    const hn::CappedTag<Word, Slots> tag;
    bucket_scan seen{0, 0};
    for (std::size_t first = 0; first < Slots; first += hn::Lanes(tag)) {
      const auto words = hn::Load(tag, keys + first);
      seen.matches |= bits_of(tag, hn::Eq(words, hn::Set(tag, wanted))) << first;
      seen.empties |= bits_of(tag, hn::Eq(words, hn::Set(tag, ~Word{0}))) << first;
    }
    return seen;
  }

  template <class Loop>
  [[gnu::noinline, gnu::flatten]] static void run(const Loop loop) {
    loop();
  }

  /// It writes the whole bucket, with no branch. Once a read has met a store whose address came
  /// late, as a slot's would, the processor makes all later reads wait for such stores.
  template <unsigned Slots, class Word>
  static void put(Word* words, std::uint32_t slot, Word value) {
    constexpr hn::CappedTag<Word, Slots> tag;
    if constexpr (hn::MaxLanes(tag) == Slots) {
      hn::Store(hn::IfThenElse(mask_of(tag, slot), hn::Set(tag, value), hn::Load(tag, words)), tag,
                words);
    } else {
      plain_reader<Racing>::template put<Slots>(words, slot, value);
    }
  }

  template <class Word>
  [[gnu::noinline, gnu::flatten]] static std::size_t compact(const Word* from, const flag* wanted,
                                                             std::size_t count, Word* to) {
    const hn::ScalableTag<Word> tag;
    const hn::Rebind<flag, decltype(tag)> flags;
    std::size_t kept = 0;
    const std::size_t i = loads_first(count, hn::Lanes(tag), [&](std::size_t at) {
      const auto mask =
          mask_of(tag, bits_of(flags, hn::Ne(hn::LoadU(flags, wanted + at), hn::Zero(flags))));
      const auto words = hn::Compress(hn::LoadU(tag, from + at), mask);
      Word* place = to + std::exchange(kept, kept + hn::CountTrue(tag, mask));
      return [=] { hn::StoreU(words, tag, place); };
    });
    return kept + plain_reader<Racing>::compact(from + i, wanted + i, count - i, to + kept);
  }

  template <unsigned Slots, bool HasValues, class Word>
  static std::size_t gather(const Word* words, std::size_t count, Word* __restrict keys,
                            Word* __restrict values) {
    constexpr std::size_t stride = HasValues ? 2 * Slots : Slots;
    constexpr hn::CappedTag<Word, 2 * Slots> tag;
    const auto load = [&](const Word* first) {
      if constexpr (hn::MaxLanes(tag) <= Slots) {
        return hn::Load(tag, first);
      } else {
        const hn::Half<decltype(tag)> half;
        return Combine(tag, hn::Load(half, first + stride), hn::Load(half, first));
      }
    };
    std::size_t size = 0;
    const std::size_t slot = loads_first(count * Slots, hn::Lanes(tag), [&](std::size_t at) {
      const Word* first = words + at / Slots * stride + at % Slots;
      const auto used = hn::Ne(load(first), hn::Set(tag, ~Word{0}));
      const auto some_keys = hn::Compress(load(first), used);
      const auto some_values = hn::Compress(load(first + stride - Slots), used);
      const std::size_t place = std::exchange(size, size + hn::CountTrue(tag, used));
      return [=] {
        hn::StoreU(some_keys, tag, keys + place);
        if constexpr (HasValues) hn::StoreU(some_values, tag, values + place);
      };
    });
    return size +
           plain_reader<Racing>::template gather<Slots, HasValues>(
               words + slot / Slots * stride, count - slot / Slots, keys + size, values + size);
  }
};

BYKEY_DEFINE_TABLE_LOOPS(vector_loops, vector_reader);

void select_loops(table_form form, fast_loops* loops) {
  using enum table_form;
  switch (form) {
    case set32: *loops = vector_loops<default_layout<set32, false>>::all(); return;
    case set64: *loops = vector_loops<default_layout<set64, false>>::all(); return;
    case map32: *loops = vector_loops<default_layout<map32, false>>::all(); return;
    case map64: *loops = vector_loops<default_layout<map64, false>>::all(); return;
    case rows: *loops = vector_loops<default_layout<rows, false>>::all(); return;
  }
}

}  // namespace bykey::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bykey::detail::cpu {
namespace {

HWY_EXPORT(select_loops);

template <table_form Form>
engine make_engine() {
  fast_loops fast{};
  HWY_DYNAMIC_DISPATCH(select_loops)(Form, &fast);
  return engine{loops_for<default_layout<Form, false>>(fast)};
}

}  // namespace

const table_engine& default_engine(table_form form) {
  using enum table_form;
  static const std::array engines{make_engine<set32>(), make_engine<set64>(), make_engine<map32>(),
                                  make_engine<map64>(), make_engine<rows>()};
  return engines.at(static_cast<std::size_t>(form));
}

}  // namespace bykey::detail::cpu
#endif

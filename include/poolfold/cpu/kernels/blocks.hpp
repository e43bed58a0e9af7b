// Readers bring the sources of a few blocks into registers. They share two parameters:
//
//   Source     State read(offset, prefix)
//   Reduction  State merge(a, b)            where all of b's taps come after a's
//              State merge_unordered(a, b)
//              State at_tap(state, number)  adds to the state's tap number, if it has one
#pragma once

#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/rules/concepts.hpp"
#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

/// `width` blocks of one pattern.
template <class Source, std::size_t width>
struct Blocks {
  using State = typename Source::State;
  using States = std::array<State, width>;
  using V = typename simd::Fields<State>::Value;
  using Int = simd::Int<V>;

  const Source& source;
  const Pattern& pattern;
  std::array<Index, width> origins;

  POOLFOLD_INLINE Counts<V> counts() const {
    return {simd::splat<V>(pattern.real), simd::splat<V>(pattern.padded)};
  }

  POOLFOLD_INLINE static Int load_table(const LaneTable& table) {
    return simd::convert<Int>(simd::load<simd::Like<std::int32_t, V>>(table.data()));
  }

  POOLFOLD_INLINE States read(Index offset, simd::Prefix<V> lanes) const {
    States states;
    POOLFOLD_UNROLL
    for (std::size_t i = 0; i < width; ++i) states[i] = source.read(origins[i] + offset, lanes);
    return states;
  }

  template <class Reduction>
  POOLFOLD_INLINE static States at_tap(States states, Int number) {
    POOLFOLD_UNROLL
    for (std::size_t i = 0; i < width; ++i) states[i] = Reduction::at_tap(states[i], number);
    return states;
  }

  template <class Reduction>
  POOLFOLD_INLINE static void merge(const Reduction& reduction, States& total,
                                    const States& later) {
    POOLFOLD_UNROLL
    for (std::size_t i = 0; i < width; ++i) total[i] = reduction.merge(total[i], later[i]);
  }

  /// Merges in the lanes where `present` holds.
  template <class Reduction, class Mask>
  POOLFOLD_INLINE static void merge_unordered(const Reduction& reduction, States& total,
                                              const States& other, Mask present) {
    POOLFOLD_UNROLL
    for (std::size_t i = 0; i < width; ++i) {
      total[i] = simd::select(present, reduction.merge_unordered(total[i], other[i]), total[i]);
    }
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu

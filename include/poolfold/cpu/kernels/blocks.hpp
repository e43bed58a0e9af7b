// Readers bring the sources of a few blocks into registers. They share two parameters:
//
//   Source     State read(offset, prefix)
//   Reduction  State merge(a, b)            where all of b's taps come after a's
//              State merge_unordered(a, b)
//              State at_tap(state, number)  adds to the state's tap number, if it has one
//
// GCC keeps an array of packs in registers only if it is neither const nor copied whole. So readers
// update their arrays in place, one block at a time.
#pragma once

#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/rules/concepts.hpp"
#include "poolfold/simd/memory.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

template <class V>
POOLFOLD_INLINE simd::Int<V> load_table(const LaneTable& table) {
  return simd::convert<simd::Int<V>>(simd::load<simd::Like<std::int32_t, V>>(table.data()));
}

/// `width` blocks of one pattern.
template <class Source, std::size_t width>
struct Blocks {
  using State = typename Source::State;
  using States = State[width];
  using V = typename simd::Fields<State>::Value;
  using Int = simd::Int<V>;

  const Source& source;
  const Pattern& pattern;
  Index origin;
  const Index* offsets;

  POOLFOLD_INLINE Counts<V> counts() const {
    return {simd::splat<V>(pattern.real), simd::splat<V>(pattern.padded)};
  }

  POOLFOLD_INLINE State read(std::size_t block, Index offset, simd::Prefix<V> lanes) const {
    return source.read(origin + offset + offsets[block], lanes);
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu

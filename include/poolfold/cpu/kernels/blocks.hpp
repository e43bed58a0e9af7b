#pragma once

// A reader is made for one pattern, and brings the sources of a few blocks at a time into
// registers. Readers share two parameters:
//
//   Source     State read(offset, prefix)
//   Reduction  merge, merge_unordered and at_tap, as a forward op has them (see ops/op.hpp)
//
// GCC keeps an array of packs in registers only if it is neither const nor copied whole. So readers
// update their arrays in place, one block at a time.
#include <utility>

#include "poolfold/cpu/plan/pass.hpp"
#include "poolfold/rules/concepts.hpp"
#include "poolfold/simd/fields.hpp"
#include "poolfold/simd/transpose.hpp"

namespace poolfold::inline POOLFOLD_TARGET::cpu {

template <class V>
POOLFOLD_INLINE simd::Int<V> load_numbers([[maybe_unused]] const TapNumbers& table) {
  if constexpr (simd::is_integers<V>) {
    return simd::Int<V>{};
  } else {
    return simd::convert<simd::Int<V>>(
        simd::load<simd::Like<std::int32_t, V>>(table.values.begin()));
  }
}

template <class V>
POOLFOLD_INLINE simd::Int<V> load_lanes(const Permutation& permutation) {
  const auto from = simd::load<simd::Like<std::int8_t, V>>(permutation.from.begin());
  if constexpr (simd::is_bytes<V>) {
    return simd::convert<simd::Int<V>>(from);
  } else {
    return simd::widen<V>(from);
  }
}

template <class From, class State>
POOLFOLD_INLINE State shuffle_fields(State a, State b) {
  return simd::make_fields<State>([&](std::size_t f) POOLFOLD_LAMBDA {
    return simd::shuffle<From>(simd::field(a, f), simd::field(b, f));
  });
}

/// A Reduction that goes through the taps itself, in `visit(reader, targets, results)`.
template <class Reduction>
concept Visiting = requires {
  typename Reduction::Result;
};

/// A Reduction that merges states without tap numbers.
template <class Reduction>
concept Unnumbered = !Visiting<Reduction> && !Reduction::has_tap;

/// A Reduction whose order matters, and so goes down each column first; see Needs::by_columns.
template <class Reduction>
concept ByColumns = !Visiting<Reduction> && !Reduction::is_exact;

/// How a reader goes through a pattern's blocks.
enum class Walk {
  groups,       ///< A few at a time, from the list.
  long_groups,  ///< The same with long windows, whose results `fold` may join in one pack.
  runs,         ///< One at a time, along the runs.
  lines,        ///< A few at a time, each along a whole axis, in `scan`.
};

template <class Source>
using StateOfSource = decltype(std::declval<const Source&>().read(
    0, std::declval<simd::Prefix<typename Source::V>>()));

/// What readers have in common. They copy what they need from the pattern, since for all the
/// compiler knows any store could change it.
template <class Source, std::size_t at_once>
struct Blocks {
  static constexpr std::size_t width = at_once;
  static constexpr Walk walk = Walk::groups;
  using State = StateOfSource<Source>;
  using States = State[width];
  using V = typename Source::V;
  using Int = simd::Int<V>;

  POOLFOLD_INLINE Blocks(const Source& from, const Pattern& pattern)
      : source(from),
        lanes(pattern.lanes),
        first_tap(pattern.taps.begin()),
        end_tap(first_tap + pattern.taps.size()) {
    if constexpr (!simd::is_bytes<V>) {
      counts = {simd::splat<V>(pattern.real), simd::splat<V>(pattern.padded)};
      if (pattern.columns == nullptr) return;
      counts.real *= simd::load_doubles<V>(pattern.columns->real.values.begin());
      counts.padded *= simd::load_doubles<V>(pattern.columns->padded.values.begin());
    }
  }

  POOLFOLD_INLINE State read(std::size_t block, Index offset, simd::Prefix<V> wanted) const {
    return source.read(origins[block] + offset, wanted);
  }

  const Source& source;
  simd::Prefix<V> lanes;
  Counts<V> counts = Counts<V>{};
  const Tap* first_tap;
  const Tap* end_tap;
  Index origins[width];  ///< The first source of each block in the current group.
};

}  // namespace poolfold::inline POOLFOLD_TARGET::cpu

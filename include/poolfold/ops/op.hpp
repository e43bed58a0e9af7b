#pragma once

// An op is one family of rules in one direction. It does the arithmetic that kernels on any device
// call, over a value type V that is a scalar or a pack, and never loads or stores.
//
// A forward op reduces a window's elements to its output:
//
//   term(x)                                    the state of one element
//   at_tap(state, number)                      adds to the state's tap number, if it has one
//   merge(a, b)                                where all of a's taps come before b's
//   merge_unordered(a, b)                      the same for taps in any order
//   finish(state, counts, uniform, saves)      the output and, if it `saves`, what backward needs
//
// A gradient op sums, for one element, what the windows that hold it send back:
//
//   message(dy, saved, counts)                 what a window sends to all its elements
//   collect(total, message, number, x)         adds the message for the element at tap `number`
//   finish(total, x)                           the element's gradient
#include "poolfold/core/arithmetic.hpp"
#include "poolfold/rules/concepts.hpp"
#include "poolfold/simd/fields.hpp"
#include "poolfold/simd/math.hpp"
#include "poolfold/window/numbering.hpp"

namespace poolfold::inline POOLFOLD_TARGET::ops {

/// What a window gives, and what is saved of it.
template <class V, std::size_t count>
struct Pooled {
  V y;
  simd::Int<V> tap;
  Array<V, count> coefficients;
};

/// What backward gets of a window, beside its dy.
template <class V, std::size_t count>
struct SavedWindow {
  simd::Int<V> tap;
  Array<V, count> coefficients;
};

/// The properties of a forward op, which hides those that it changes.
struct Forward {
  static constexpr bool is_backward = false;
  static constexpr bool has_tap = false;
  static constexpr std::size_t coefficients = 0;
  static constexpr bool uses_counts = true;
  /// It has `choose(window, uniform)` in place of `term`, `at_tap` and the merges.
  static constexpr bool chooses = false;
  /// What `uniform` is drawn for.
  static constexpr Numbered draws = Numbered::nothing;
  /// It has `unsafe(state, y)`, which flags windows for ops/careful.hpp.
  static constexpr bool has_careful_path = false;
  /// Its sums may overflow although the output fits. ops/careful.hpp redoes such windows too.
  static constexpr bool may_overflow = false;
  /// It has `weigh(state, weight)`.
  static constexpr bool takes_weights = false;
  /// Its rule has a `neutral` value.
  static constexpr bool has_neutral = false;
  /// Its output is one of its elements, and it does no arithmetic.
  static constexpr bool only_compares = false;
  /// Its output is the plain sum of its elements over one of its Counts.
  static constexpr bool averages = false;
  /// The order of its merges cannot change a bit.
  static constexpr bool is_exact = false;
  /// It is used too seldom to be worth the compile time of specialised kernels.
  static constexpr bool is_rare = false;
  /// Its merge takes so long that kernels for one window size would gain nothing.
  static constexpr bool has_long_merge = false;
  static constexpr Cost cost = Cost::trivial;

  template <class State, class Int>
  POOLFOLD_FUNCTION static State at_tap(State state, Int /*number*/) {
    return state;
  }
};

/// The same for a gradient op.
struct Backward {
  static constexpr bool is_backward = true;
  static constexpr bool has_tap = false;
  static constexpr std::size_t coefficients = 0;
  static constexpr bool uses_counts = false;
  static constexpr bool reads_input = false;
  /// `collect` only adds the message, so messages can be summed in any grouping, axis by axis.
  static constexpr bool is_separable = false;
  /// It has `is_unusual(dy, saved, counts)` and `no_message()`. An unusual window must send the
  /// latter, and ops/careful.hpp gives its gradient.
  static constexpr bool has_careful_path = false;
  static constexpr bool is_rare = false;

  template <class V>
  POOLFOLD_FUNCTION static V finish(V total, V /*x*/) {
    return total;
  }
};

/// The NaN that stands for a value of a window that takes the careful path. No arithmetic on
/// numbers gives these bits.
template <class V>
POOLFOLD_FUNCTION V careful_mark() {
  return simd::as<V>(simd::splat<simd::Int<V>>(-0x5AFE));
}

template <class V>
POOLFOLD_FUNCTION auto is_marked(V value) {
  return simd::as<simd::Int<V>>(value) == simd::as<simd::Int<V>>(careful_mark<V>());
}

/// Whether a window's sum of weights is so large or small that sums and quotients could lose
/// digits.
template <class V>
POOLFOLD_FUNCTION auto is_extreme_weight(V sum) {
  const V most = simd::splat<V>(0x1p40);
  return sum > most || (sum > 0 && sum < 1 / most);
}

}  // namespace poolfold::inline POOLFOLD_TARGET::ops

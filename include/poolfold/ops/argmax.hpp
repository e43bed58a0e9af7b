#pragma once

// Rules that pick one element, and save its tap number.
#include "poolfold/ops/fold.hpp"

namespace poolfold::inline POOLFOLD_TARGET::ops {

/// A value and the bits of its tap number.
template <class V>
using Candidate = Array<V, 2>;

/// Of a Candidate, or of any state that begins as one.
template <class V, std::size_t fields>
POOLFOLD_FUNCTION simd::Int<V> tap_of(Array<V, fields> candidate) {
  return simd::as<simd::Int<V>>(candidate[1]);
}

/// Trains a selecting rule. Ties go to the lowest tap number. With `without_nan`, Rule is the
/// AmongNumbers of another rule.
template <class Rule, bool without_nan = false>
struct Argmax : Forward {
  static constexpr bool has_tap = true;
  static constexpr std::size_t coefficients = HasSlope<Rule> ? 1 : 0;
  static constexpr bool uses_counts = HasSlope<Rule>;
  static constexpr bool is_exact = true;
  static constexpr bool is_rare = HasSlope<Rule>;
  static constexpr bool only_compares = OnlyCompares<Rule>;

  Rule rule;

  static auto among_numbers() requires requires { typename Rule::AmongNumbers; }
  { return Argmax<typename Rule::AmongNumbers, true>{}; }

  template <class V>
  POOLFOLD_FUNCTION static Candidate<V> term(V x) {
    return {x, V{}};
  }
  template <class V>
  POOLFOLD_FUNCTION static Candidate<V> at_tap(Candidate<V> candidate, simd::Int<V> number) {
    // Unsigned, since a lane without this tap holds a number that may overflow.
    using Bits = simd::Bits<V>;
    return {candidate[0], simd::as<V>(simd::as<Bits>(candidate[1]) + simd::as<Bits>(number))};
  }
  template <class V>
  POOLFOLD_FUNCTION Candidate<V> merge(Candidate<V> a, Candidate<V> b) const {
    Candidate<V> winner = simd::select(rule.beats(b[0], a[0]), b, a);
    // The next merge then need not wait for the comparison. With NaN to mind, that costs too much.
    if constexpr (without_nan && requires { rule.best(a[0], b[0]); }) {
      winner[0] = rule.best(a[0], b[0]);
    }
    return winner;
  }
  template <class V>
  POOLFOLD_FUNCTION Candidate<V> merge_unordered(Candidate<V> a, Candidate<V> b) const {
    // Made beforehand, since on a GPU an operand that may be skipped becomes a branch.
    const auto b_beats = rule.beats(b[0], a[0]);
    const auto a_beats = rule.beats(a[0], b[0]);
    const auto b_is_first = tap_of(b) < tap_of(a);
    return simd::select(b_beats || (b_is_first && !a_beats), b, a);
  }
  template <class V>
  POOLFOLD_FUNCTION Pooled<V, coefficients> finish(Candidate<V> winner,
                                                   [[maybe_unused]] Counts<V> counts, V /*uniform*/,
                                                   bool /*saves*/) const {
    if constexpr (HasSlope<Rule>) {
      return {rule.finish(winner[0], counts), tap_of(winner), {rule.slope(winner[0], counts)}};
    } else {
      return {winner[0], tap_of(winner), {}};
    }
  }
};

/// Runs a whole-window rule.
template <class Rule>
struct Choose : Forward {
  static constexpr bool has_tap = true;
  static constexpr bool uses_counts = false;
  static constexpr bool chooses = true;
  static constexpr bool is_exact = true;
  static constexpr Numbered draws = RandomRule<Rule> ? Numbered::outputs : Numbered::nothing;
  /// A draw sums its weights, and in float this many leave four good digits. Longer windows
  /// must be given as double.
  static constexpr Index most_float_taps = RandomRule<Rule> ? 1 << 12 : Limits<Index>::most;

  Rule rule;

  template <class Window, class V = typename Window::Value>
  POOLFOLD_FUNCTION Candidate<V> choose(const Window& window, [[maybe_unused]] V uniform) const {
    Choice<V> choice;
    if constexpr (RandomRule<Rule>) {
      choice = rule.choose(window, uniform);
    } else {
      choice = rule.choose(window);
    }
    return {choice.value, simd::as<V>(choice.tap)};
  }
  template <class V>
  POOLFOLD_FUNCTION static Pooled<V, 0> finish(Candidate<V> chosen, Counts<V> /*counts*/,
                                               V /*uniform*/, bool /*saves*/) {
    return {chosen[0], tap_of(chosen), {}};
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::ops

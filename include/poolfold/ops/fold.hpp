#pragma once

// Folding rules forward. In inference that includes selecting rules, since no one asks who won.
#include <utility>

#include "poolfold/ops/op.hpp"

namespace poolfold::inline POOLFOLD_TARGET::ops {

template <class Rule, class V>
using StateOf = decltype(std::declval<const Rule&>().map(V{}));

/// A rule's coefficients are one value or an array of them.
template <class Rule, class V>
using CoefficientsOf =
    decltype(std::declval<const Rule&>().coefficient(StateOf<Rule, V>{}, V{}, Counts<V>{}));

template <class Rule>
inline constexpr std::size_t coefficient_count = 0;
template <HasCoefficients Rule>
inline constexpr std::size_t coefficient_count<Rule> =
    simd::Fields<CoefficientsOf<Rule, float>>::count;

template <class Rule>
struct Fold : Forward {
  static constexpr std::size_t coefficients = coefficient_count<Rule>;
  static constexpr bool uses_counts = !requires { requires Rule::ignores_counts; };
  static constexpr bool has_careful_path = HasCarefulPath<Rule>;
  static constexpr bool may_overflow = Proportional<Rule>;
  static constexpr bool has_neutral = HasNeutral<Rule>;
  static constexpr bool takes_weights = TakesWeights<Rule>;
  static constexpr bool is_rare = requires { requires Rule::is_rare; };
  static constexpr bool only_compares = OnlyCompares<Rule>;
  static constexpr bool averages = requires { requires Rule::averages; };
  static constexpr bool has_long_merge = HasDerivative<Rule>;
  static constexpr Cost cost = cost_of<Rule>;

  Rule rule;

  /// The same op for input without NaN, if that is quicker.
  auto among_numbers() const requires requires { rule.among_numbers(); }
  { return Fold<decltype(rule.among_numbers())>{{}, rule.among_numbers()}; }

  template <class V>
  POOLFOLD_FUNCTION StateOf<Rule, V> term(V x) const {
    return rule.map(x);
  }
  template <class State, class V>
  POOLFOLD_FUNCTION State weigh(State state, V weight) const {
    return rule.weigh(state, weight);
  }
  template <class State>
  POOLFOLD_FUNCTION State merge(State a, State b) const {
    return rule.merge(a, b);
  }
  template <class State>
  POOLFOLD_FUNCTION State merge_unordered(State a, State b) const {
    return rule.merge(a, b);
  }

  template <class State, class V>
  POOLFOLD_FUNCTION Pooled<V, coefficients> finish(State state, Counts<V> counts, V /*uniform*/,
                                                   [[maybe_unused]] bool saves) const {
    Pooled<V, coefficients> pooled{rule.finish(state, counts), {}, {}};
    if constexpr (coefficients > 0) {
      if (!saves) return pooled;
      auto own = rule.coefficient(state, pooled.y, counts);
      unroll<coefficients>([&](std::size_t f)
                               POOLFOLD_LAMBDA { pooled.coefficients[f] = simd::field(own, f); });
    }
    return pooled;
  }
  template <class State, class V>
  POOLFOLD_FUNCTION auto unsafe(State state, V y) const {
    return rule.unsafe(state, y);
  }
};

/// A selecting rule as a folding one.
template <class Rule>
struct WinningValue {
  static constexpr bool ignores_counts = !HasSlope<Rule>;
  static constexpr bool is_rare = HasSlope<Rule>;
  static constexpr bool only_compares = OnlyCompares<Rule>;

  Rule rule;

  static auto among_numbers() requires requires { typename Rule::AmongNumbers; }
  { return WinningValue<typename Rule::AmongNumbers>{}; }

  template <class V>
  POOLFOLD_FUNCTION static V map(V x) {
    return x;
  }
  template <class V>
  POOLFOLD_FUNCTION V merge(V a, V b) const {
    if constexpr (requires { rule.best(a, b); }) {
      return rule.best(a, b);
    } else {
      return simd::select(rule.beats(b, a), b, a);
    }
  }
  template <class V>
  POOLFOLD_FUNCTION V finish(V winner, [[maybe_unused]] Counts<V> counts) const {
    if constexpr (HasSlope<Rule>) {
      return rule.finish(winner, counts);
    } else {
      return winner;
    }
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::ops

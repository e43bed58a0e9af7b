#pragma once

#include "poolfold/ops/careful.hpp"

namespace poolfold::inline POOLFOLD_TARGET::ops {

/// A rule with the output of Rule, whose "gradient" is by each element's weight and not by its
/// value. Any back end gets weight_gradient by training it, and by not applying the weights to dx.
template <class Rule>
struct ByWeight {
  static constexpr Cost cost = cost_of<Rule>;
  static constexpr bool is_rare = true;
  static constexpr std::size_t own = coefficient_count<Rule>;

  /// The rule's own coefficients, followed by y and the sum of weights.
  template <class V>
  using Coefficients = Array<V, own + 2>;

  Rule rule;

  template <class V>
  POOLFOLD_FUNCTION StateOf<Rule, V> map(V x) const {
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
  template <class State, class V>
  POOLFOLD_FUNCTION V finish(State state, Counts<V> counts) const {
    return rule.finish(state, counts);
  }

  template <class State, class V>
  POOLFOLD_FUNCTION Coefficients<V> coefficient([[maybe_unused]] State state, V y,
                                                Counts<V> counts) const {
    Coefficients<V> all;
    if constexpr (own > 0) {
      auto saved = rule.coefficient(state, y, counts);
      unroll<own>([&](std::size_t f) POOLFOLD_LAMBDA { all[f] = simd::field(saved, f); });
    }
    all[own] = y;
    all[own + 1] = counts.real;
    return all;
  }
  template <class V>
  POOLFOLD_FUNCTION V derivative(V a, Coefficients<V> all) const {
    const Counts<V> counts{all[own + 1], all[own + 1]};
    if constexpr (own > 0) {
      const auto saved = simd::make_fields<CoefficientsOf<Rule, V>>(
          [&](std::size_t f) POOLFOLD_LAMBDA { return all[f]; });
      return rule.by_weight(a, slope_from(rule, a, saved), all[own], counts);
    } else {
      return rule.by_weight(a, rule.share(simd::splat<V>(1), counts), all[own], counts);
    }
  }

  template <class State, class V>
  POOLFOLD_FUNCTION auto unsafe([[maybe_unused]] State state, V y) const {
    if constexpr (HasCarefulPath<Rule>) {
      return rule.unsafe(state, y);
    } else {
      return simd::abs(y) == simd::infinity<V>();  // A sum may have overflowed.
    }
  }
  template <class Window>
  POOLFOLD_FUNCTION double careful(const Window& window, Counts<double> counts) const {
    return careful_output(Fold<Rule>{{}, rule}, window, counts, 0);
  }
  template <class Window>
  POOLFOLD_FUNCTION auto careful_gradient(const Window& window, Counts<double> counts) const {
    return [plain = rule, slope = careful_slope(rule, window, counts), y = careful(window, counts),
            counts](double a) { return plain.by_weight(a, slope(a, 1.0), y, counts); };
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET::ops

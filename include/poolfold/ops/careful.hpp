#pragma once

// Redoes one window in double, for the few that the fast arithmetic cannot serve. A window has
//
//   for_each(visit(element))
//   for_each_weighted(visit(element, weight))      the weight is 1 in a call without weights
#include "poolfold/ops/gradients.hpp"

namespace poolfold::inline POOLFOLD_TARGET::ops {

/// a * b * c, which leaves double's range only if it has to.
POOLFOLD_FUNCTION double product_of(double a, double b, double c) {
  const double first = simd::in_order(b * c);
  const double size = simd::abs(first);
  if (size >= Limits<double>::least_normal && size <= Limits<double>::most) return a * first;
  return simd::in_order(a * b) * c;
}

/// The window's state, after its elements are multiplied by `scale`.
template <class Op, class Window>
POOLFOLD_FUNCTION auto careful_state(const Op& op, const Window& window, double scale) {
  decltype(op.term(0.0)) total{};
  bool begun = false;
  window.for_each_weighted([&](double a, [[maybe_unused]] double weight) {
    auto state = op.term(a * scale);
    if constexpr (Op::takes_weights) state = op.weigh(state, weight);
    total = begun ? op.merge(total, state) : state;
    begun = true;
  });
  return total;
}

/// The output of a forward op that does not choose.
template <class Op, class Window>
POOLFOLD_FUNCTION double careful_output(const Op& op, const Window& window, Counts<double> counts,
                                        [[maybe_unused]] double uniform) {
  if constexpr (Op::has_careful_path) {
    return op.rule.careful(window, counts);
  } else {
    // Sums of doubles have no wider type to go to, so large ones are taken in a larger unit.
    double scale = 1;
    if constexpr (Op::may_overflow) {
      window.for_each([&](double a) { scale = simd::abs(a) > 0x1p500 ? 0x1p-500 : scale; });
    }
    return op.finish(careful_state(op, window, scale), counts, uniform, false).y / scale;
  }
}

/// The derivative of a folding rule's output by an element of weight 1, as a function of the
/// element. It holds no pointer to the window.
template <class Rule, class Window>
POOLFOLD_FUNCTION auto careful_slope(const Rule& rule, [[maybe_unused]] const Window& window,
                                     Counts<double> counts) {
  if constexpr (HasCarefulPath<Rule> && HasCoefficients<Rule>) {
    return rule.careful_gradient(window, counts);
  } else if constexpr (HasCoefficients<Rule>) {
    const auto state = careful_state(Fold<Rule>{{}, rule}, window, 1);
    return [rule, coefficients = rule.coefficient(state, rule.finish(state, counts), counts)](
               double a) { return slope_from(rule, a, coefficients); };
  } else {
    return [share = rule.share(1.0, counts)](double /*a*/) { return share; };
  }
}

}  // namespace poolfold::inline POOLFOLD_TARGET::ops

#pragma once

// Redoes one window in double, for the few that the fast arithmetic cannot serve. A window has
//
//   for_each(visit(element))
//   for_each_weighted(visit(element, weight))      the weight is 1 in a call without weights
#include "poolfold/ops/gradients.hpp"

namespace poolfold::inline POOLFOLD_TARGET::ops {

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

/// An element's slope times a factor, from the coefficients of its window.
template <class Rule, class Coefficients>
POOLFOLD_FUNCTION double slope_times(const Rule& rule, double a, Coefficients own, double factor) {
  if constexpr (HasDerivative<Rule>) {
    return rule.derivative(a, own) * factor;
  } else {
    return rule.gradient(a, simd::make_fields<Coefficients>(
                                [&](std::size_t f) { return simd::field(own, f) * factor; }));
  }
}

/// The derivative of a folding rule's output by an element of weight 1, as a function of the
/// element and of a factor that multiplies it. It holds no pointer to the window.
template <class Rule, class Window>
POOLFOLD_FUNCTION auto careful_slope(const Rule& rule, [[maybe_unused]] const Window& window,
                                     Counts<double> counts) {
  if constexpr (HasCarefulPath<Rule> && HasCoefficients<Rule>) {
    return [slope = rule.careful_gradient(window, counts)](double a, double factor) {
      if constexpr (std::is_invocable_v<decltype(slope), double, double>) {
        return slope(a, factor);
      } else {
        return slope(a) * factor;
      }
    };
  } else if constexpr (HasCoefficients<Rule>) {
    const auto state = careful_state(Fold<Rule>{{}, rule}, window, 1);
    return [rule, own = rule.coefficient(state, rule.finish(state, counts), counts)](
               double a, double factor) { return slope_times(rule, a, own, factor); };
  } else {
    return
        [share = rule.share(1.0, counts)](double /*a*/, double factor) { return share * factor; };
  }
}

/// dy times an element's weight and slope, which times(factor) gives. The slope, or the product of
/// any two, may overflow although the whole does not.
POOLFOLD_CALLS_ANY_LAMBDA
template <class Times>
POOLFOLD_FUNCTION double careful_gradient(double dy, double weight, Times times) {
  const double usual = dy * simd::in_order(times(1.0) * weight);
  if (simd::is_finite(usual) || dy * weight == 0) return usual;
  const double other = times(dy * weight);
  return simd::is_finite(other) ? other : usual;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::ops

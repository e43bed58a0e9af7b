#pragma once

// The gradient of each family. An element's weight, and any ReLU, apply afterwards, except as
// FactoredGradient says.
#include "poolfold/ops/mix.hpp"

namespace poolfold::inline POOLFOLD_TARGET::ops {

/// Whether a gradient may leave the type's range before its weight brings it back.
template <class V>
POOLFOLD_FUNCTION auto is_extreme_dy(V dy) {
  using Bounds = Limits<simd::Scalar<V>>;
  const V size = simd::abs(dy);
  return (size > simd::splat<V>(Bounds::most * 0x1p-64) && simd::is_finite(size)) ||
         (size < simd::splat<V>(Bounds::least_normal * 0x1p40) && size > 0);
}

/// Every element of a window gets the same share of dy.
template <class Rule>
struct ShareGradient : Backward {
  static constexpr bool uses_counts = true;
  static constexpr bool is_separable = true;
  static constexpr bool has_careful_path = TakesWeights<Rule>;
  template <class V>
  using Total = V;

  Rule rule;

  template <class V>
  POOLFOLD_FUNCTION V message(V dy, SavedWindow<V, 0> /*saved*/, Counts<V> counts) const {
    return rule.share(dy, counts);
  }
  template <class V>
  POOLFOLD_FUNCTION static V collect(V total, V message, simd::Int<V> /*number*/, V /*x*/) {
    return total + message;
  }
  /// Only windows with weights need to be asked.
  template <class V>
  POOLFOLD_FUNCTION static auto is_unusual(V dy, SavedWindow<V, 0> /*saved*/, Counts<V> counts) {
    return is_extreme_weight(counts.real) || is_extreme_dy(dy);
  }
  template <class V>
  POOLFOLD_FUNCTION static V no_message() {
    return V{};
  }
};

/// For a rule with `gradient`: an element sums dy times the coefficients, and then applies that.
template <class Rule>
struct FactoredGradient : Backward {
  static constexpr std::size_t coefficients = coefficient_count<Rule>;
  static constexpr bool reads_input = true;
  static constexpr bool is_separable = true;
  static constexpr bool has_careful_path = true;
  static constexpr bool is_rare = requires { requires Rule::is_rare; };
  template <class V>
  using Total = Array<V, coefficients>;

  Rule rule;

  template <class V>
  POOLFOLD_FUNCTION static Total<V> message(V dy, SavedWindow<V, coefficients> saved,
                                            Counts<V> /*counts*/) {
    return simd::make_fields<Total<V>>([&](std::size_t f)
                                           POOLFOLD_LAMBDA { return dy * saved.coefficients[f]; });
  }
  template <class V>
  POOLFOLD_FUNCTION static Total<V> collect(Total<V> total, Total<V> message,
                                            simd::Int<V> /*number*/, V /*x*/) {
    return simd::add_fields(total, message);
  }
  /// An element that no window reaches gets 0, even if it is NaN or infinite.
  template <class V>
  POOLFOLD_FUNCTION V finish(Total<V> total, V x) const {
    auto unreached = total[0] == 0;
    unroll<coefficients - 1>([&](std::size_t f)
                                 POOLFOLD_LAMBDA { unreached = unreached && total[f + 1] == 0; });
    const auto own = simd::make_fields<CoefficientsOf<Rule, V>>(
        [&](std::size_t f) POOLFOLD_LAMBDA { return total[f]; });
    return simd::select(unreached, V{}, rule.gradient(x, own));
  }

  /// The same times a weight. Without its weight a gradient may overflow although it fits, so the
  /// weight goes into the total wherever that stays in range.
  template <class V>
  POOLFOLD_FUNCTION V finish(Total<V> total, V x, V weight) const {
    using Bounds = Limits<simd::Scalar<V>>;
    V first = weight;
    unroll<coefficients>([&](std::size_t f) POOLFOLD_LAMBDA {
      const V product = simd::abs(total[f] * weight);
      first = simd::select(
          total[f] == 0 || (product >= Bounds::least_normal && product <= Bounds::most), first,
          simd::splat<V>(1));
    });
    unroll<coefficients>([&](std::size_t f) POOLFOLD_LAMBDA { total[f] *= first; });
    return finish(total, x) * simd::select(first == weight, simd::splat<V>(1), weight);
  }

  /// Besides flagged windows, those where dy times a coefficient leaves the type's range, although
  /// the gradient may not. The upper limit leaves room for the sum over many windows.
  template <class V>
  POOLFOLD_FUNCTION static auto is_unusual(V dy, SavedWindow<V, coefficients> saved,
                                           Counts<V> /*counts*/) {
    using Bounds = Limits<simd::Scalar<V>>;
    auto unusual = is_marked(saved.coefficients[0]);
    unroll<coefficients>([&](std::size_t f) POOLFOLD_LAMBDA {
      const V coefficient = simd::abs(saved.coefficients[f]);
      const V product = simd::abs(dy) * coefficient;
      // Under a denormal dy, an ordinary coefficient loses no more than dy has lost already.
      const auto underflows = product < Bounds::least_normal &&
                              coefficient < simd::splat<V>(0x1p-10) && coefficient > 0 && dy != 0;
      unusual = unusual || underflows ||
                (product > simd::splat<V>(Bounds::most * 0x1p-24) && simd::is_finite(coefficient));
    });
    return unusual;
  }
  template <class V>
  POOLFOLD_FUNCTION static Total<V> no_message() {
    return {};
  }
};

/// For a rule with `derivative`, which each element evaluates for each of its windows.
template <class Rule>
struct DerivativeGradient : Backward {
  static constexpr std::size_t coefficients = coefficient_count<Rule>;
  static constexpr bool reads_input = true;
  static constexpr bool has_careful_path = HasCarefulPath<Rule> || TakesWeights<Rule>;
  static constexpr bool is_rare = true;
  template <class V>
  using Total = V;
  /// The coefficients, followed by dy.
  template <class V>
  using Message = Array<V, coefficients + 1>;

  Rule rule;

  template <class V>
  POOLFOLD_FUNCTION static Message<V> message(V dy, SavedWindow<V, coefficients> saved,
                                              Counts<V> /*counts*/) {
    Message<V> all;
    unroll<coefficients>([&](std::size_t f) POOLFOLD_LAMBDA { all[f] = saved.coefficients[f]; });
    all[coefficients] = dy;
    return all;
  }
  template <class V>
  POOLFOLD_FUNCTION V collect(V total, Message<V> message, simd::Int<V> /*number*/, V x) const {
    const auto own = simd::make_fields<CoefficientsOf<Rule, V>>(
        [&](std::size_t f) POOLFOLD_LAMBDA { return message[f]; });
    const V term = simd::unfused(message[coefficients] * rule.derivative(x, own));
    if constexpr (has_careful_path) return simd::select(is_marked(message[0]), total, total + term);
    return total + term;
  }
  template <class V>
  POOLFOLD_FUNCTION static auto is_unusual(V dy, SavedWindow<V, coefficients> saved,
                                           Counts<V> /*counts*/) {
    return is_marked(saved.coefficients[0]) || (is_extreme_dy(dy) && simd::abs(dy) > 1);
  }
  template <class V>
  POOLFOLD_FUNCTION static Message<V> no_message() {
    return {careful_mark<V>()};
  }
};

/// The element at the saved tap gets dy, times the saved slope if there is one. It serves every
/// rule that saves a tap.
template <bool sloped>
struct WinnerGradient : Backward {
  static constexpr bool has_tap = true;
  static constexpr std::size_t coefficients = sloped ? 1 : 0;
  static constexpr bool is_rare = sloped;
  template <class V>
  using Total = V;

  template <class V>
  POOLFOLD_FUNCTION static Candidate<V> message(V dy, SavedWindow<V, coefficients> saved,
                                                Counts<V> /*counts*/) {
    return {sloped ? dy * saved.coefficients[0] : dy, simd::as<V>(saved.tap)};
  }
  template <class V>
  POOLFOLD_FUNCTION static V collect(V total, Candidate<V> message, simd::Int<V> number, V /*x*/) {
    return simd::add_if(tap_of(message) == number, total, message[0]);
  }
};

/// Splits dy between a mixing rule's two rules.
template <class Rule>
struct MixGradient : Backward {
  static constexpr bool has_tap = true;
  static constexpr bool uses_counts = true;
  template <class V>
  using Total = V;
  /// The winner's part with its tap, followed by what every element gets.
  template <class V>
  using Message = Array<V, 3>;

  FoldingOf<Rule> folding;
  double folding_weight;
  std::int32_t no_tap;

  template <class V>
  POOLFOLD_FUNCTION Message<V> message(V dy, SavedWindow<V, 0> saved, Counts<V> counts) const {
    const V share = folding.share(dy, counts);
    if constexpr (RandomRule<Rule>) {
      return {dy, simd::as<V>(saved.tap), simd::select(saved.tap == no_tap, share, V{})};
    } else {
      // An unused part may be infinite, and zero times that is NaN.
      return {folding_weight == 1 ? V{} : dy * simd::splat<V>(1 - folding_weight),
              simd::as<V>(saved.tap),
              folding_weight == 0 ? V{} : share * simd::splat<V>(folding_weight)};
    }
  }
  template <class V>
  POOLFOLD_FUNCTION static V collect(V total, Message<V> message, simd::Int<V> number, V /*x*/) {
    return simd::add_if(tap_of(message) == number, total, message[0]) + message[2];
  }
};

/// Only what every element gets of a MixGradient, for kernels that send the winners' part apart.
template <class Rule>
struct MixShares : MixGradient<Rule> {
  static constexpr bool is_separable = true;
  static constexpr bool is_rare = true;

  template <class V>
  POOLFOLD_FUNCTION V message(V dy, SavedWindow<V, 0> saved, Counts<V> counts) const {
    return MixGradient<Rule>::message(dy, saved, counts)[2];
  }
  template <class V>
  POOLFOLD_FUNCTION static V collect(V total, V message, simd::Int<V> /*number*/, V /*x*/) {
    return total + message;
  }
};

template <class Rule>
MixShares<Rule> shares_of(const MixGradient<Rule>& whole) {
  return {whole};
}

}  // namespace poolfold::inline POOLFOLD_TARGET::ops

// What a rule is. Its functions are templates over a value type V, a scalar or a pack, and are
// marked POOLFOLD_FUNCTION. docs/writing-a-rule.md lists every member that kernels look for.
#pragma once

#include <array>
#include <concepts>
#include <type_traits>
#include <variant>

#include "poolfold/simd/exponential.hpp"
#include "poolfold/simd/fields.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

/// A window's number of real elements, and of taps in the input or its declared padding.
template <class V>
struct Counts {
  V real;
  V padded;
};

/// An element of a window and its tap number.
template <class V>
struct Choice {
  V value;
  simd::Int<V> tap;
};

/// Maps elements to states, merges states in any grouping, and finishes with the counts.
template <class R>
concept FoldingRule = requires(const R& rule, float x, Counts<float> counts) {
  rule.finish(rule.merge(rule.map(x), rule.map(x)), counts);
};

/// A linear folding rule. Each element of a window gets `share(dy, counts)`.
template <class R>
concept HasShare = requires(const R& rule, float x, Counts<float> counts) {
  rule.share(x, counts);
};

/// A folding rule whose gradient depends on the input. Forward saves each window's `coefficient`,
/// one value or an array. Element x then gets `gradient(x, total)`, where total sums dy times
/// coefficient over the windows that hold x...
template <class R>
concept HasCoefficients = requires(const R& rule, float x, Counts<float> counts) {
  rule.coefficient(rule.map(x), x, counts);
};

/// ...or, in the most general form, dy times `derivative(x, coefficient)` from each such window.
template <class R>
concept HasDerivative = requires(const R& rule, float x, Counts<float> counts) {
  rule.derivative(x, rule.coefficient(rule.map(x), x, counts));
};

/// The derivative of a window's output by its element a, from either form.
template <HasCoefficients R, class V, class Coefficients>
POOLFOLD_FUNCTION V slope_from(const R& rule, V a, Coefficients coefficients) {
  if constexpr (HasDerivative<R>) {
    return rule.derivative(a, coefficients);
  } else {
    return rule.gradient(a, coefficients);
  }
}

/// A folding rule under which an element may count w times. `weigh(state, w)` is that element's
/// state, and Counts are sums of weights.
template <class R>
concept TakesWeights = requires(const R& rule, float x) {
  rule.weigh(rule.map(x), x);
};

/// `by_weight(a, slope, y, counts)` is the derivative of y by the weight of a. `slope` is that by a
/// itself, per unit of weight.
template <class R>
concept HasWeightGradient = requires(const R& rule, float x, Counts<float> counts) {
  rule.by_weight(x, x, x, counts);
};

/// Doubling every element doubles its output. A window whose sum overflows can then be redone at a
/// smaller scale.
template <class R>
concept Proportional = R::is_proportional;

/// An element of the value `neutral` leaves any state as it is, and so can stand for an absent one.
template <class R>
concept HasNeutral = requires {
  R::neutral;
};

/// A folding rule that flags windows outside its safe range, and redoes them one at a time in
/// `careful(window, counts)` and `careful_gradient(window, counts)`.
template <class R>
concept HasCarefulPath = requires(const R& rule, float x) {
  rule.unsafe(rule.map(x), x);
};

/// Keeps the first element that no other one beats.
template <class R>
concept SelectingRule = requires(const R& rule, float x) {
  rule.beats(x, x);
};

/// A selecting rule whose output is `finish(winner, counts)`, with that function's `slope`.
template <class R>
concept HasSlope = requires(const R& rule, float x, Counts<float> counts) {
  rule.slope(x, counts);
};

/// `choose(window)` sees every tap, and returns a Choice. If the rule also folds, inference does
/// that instead.
template <class R>
concept WholeWindowRule = R::chooses;

/// A whole-window rule that picks the first NaN, or else the first element of the value that has
/// `rank(count)` of the `count` elements before it in ascending order. A back end may then find
/// that element without `choose`.
template <class R>
concept OrderStatistic = WholeWindowRule<R> && requires(const R& rule, Index count) {
  { rule.rank(count) } -> std::convertible_to<Index>;
};

/// Weighs a linear folding rule against a selecting one. Its own fold is the weighted sum.
template <class R>
concept MixingRule = requires(const R& rule) {
  rule.folding_weight();
  { rule.folding() } -> HasShare;
  { rule.selecting() } -> SelectingRule;
};

/// weight a + (1 - weight) b. An unused term may be infinite, and zero times that is NaN.
template <class V>
POOLFOLD_FUNCTION V weighted(double weight, V a, V b) {
  if (weight == 0) return b;
  return weight == 1 ? a : simd::splat<V>(weight) * a + simd::splat<V>(1 - weight) * b;
}

/// In training, `choose` gets a uniform number as well. A mixing rule draws one of its two rules
/// for each feature map, with the weights as probabilities.
template <class R>
concept RandomRule = R::is_random;

/// Stands for one of several rules, which `prepare<T>(typical magnitude of the input)` picks and
/// sets up.
template <class R>
concept PreparedRule = requires(const R& rule) {
  rule.template prepare<float>(1.0);
};

/// `by_parameter()` is a rule whose output is the derivative of this one's by its parameter.
template <class R>
concept LearnableRule = requires(const R& rule) {
  rule.by_parameter();
};

/// Its output lies between the least and the largest of the elements and 0, so it fits their type.
template <class R>
concept TakesIntegers = R::takes_integers;

/// A selecting rule that does no arithmetic, so that V may be a pack of integers.
template <class R>
concept OnlyCompares = R::only_compares;

/// What a rule's `map` costs, if it declares `static constexpr Cost cost`.
enum class Cost {
  trivial,
  root,   ///< Worth mapping each element only once.
  power,  ///< Besides, so much that kernels tuned to a window size would gain little.
};
template <class R>
inline constexpr Cost cost_of = [] {
  if constexpr (requires { R::cost; }) {
    return R::cost;
  } else {
    return Cost::trivial;
  }
}();

/// What the interface needs to know at compile time. Of a variant, a call may do what any
/// alternative can, and must bring what any alternative needs.
template <class R>
struct RuleTraits {
  static constexpr bool is_random = RandomRule<R>;
  static constexpr bool reads_input = HasCoefficients<R> || PreparedRule<R>;
  static constexpr bool has_indices = SelectingRule<R> || WholeWindowRule<R>;
  static constexpr bool is_learnable = LearnableRule<R>;
  static constexpr bool takes_integers = TakesIntegers<R>;
};
template <class... R>
struct RuleTraits<std::variant<R...>> {
  static constexpr bool is_random = (RuleTraits<R>::is_random || ...);
  static constexpr bool reads_input = (RuleTraits<R>::reads_input || ...);
  static constexpr bool has_indices = (RuleTraits<R>::has_indices || ...);
  static constexpr bool is_learnable = (RuleTraits<R>::is_learnable || ...);
  static constexpr bool takes_integers = (RuleTraits<R>::takes_integers || ...);
};

}  // namespace poolfold::inline POOLFOLD_TARGET

// What a rule is. Its functions are templates over a value type V, a scalar or a pack, and are
// marked POOLFOLD_FUNCTION. docs/architecture.md lists every member that kernels look for.
#pragma once

#include <array>
#include <concepts>
#include <type_traits>
#include <variant>

#include "poolfold/simd/fields.hpp"
#include "poolfold/simd/math.hpp"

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

/// A folding rule whose gradient depends on the input: element x gets `gradient(x, total)`, where
/// total sums dy times `coefficient` over the windows that hold x. Other folding rules say how dy
/// is shared among a window's elements, with `share(dy, counts)`.
template <class R>
concept HasCoefficients = requires(const R& rule, float x, Counts<float> counts) {
  rule.gradient(x, rule.coefficient(rule.map(x), x, counts));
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

/// In training, `choose(window, uniform)` sees every tap, and returns a Choice.
template <class R>
concept WholeWindowRule = R::chooses;

/// In training, each feature map draws the folding rule, with some probability, or else the
/// selecting one.
template <class R>
concept MixingRule = requires(const R& rule) {
  rule.folding_probability();
  { rule.folding() } -> FoldingRule;
  { rule.selecting() } -> SelectingRule;
};

/// Stands for one of several rules, which `prepare<T>(typical magnitude of the input)` picks and
/// sets up.
template <class R>
concept PreparedRule = requires(const R& rule) {
  rule.template prepare<float>(1.0);
};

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

/// What the interface needs to know at compile time.
template <class R>
struct RuleTraits {
  static constexpr bool is_rule = FoldingRule<R> || SelectingRule<R> || PreparedRule<R>;
  static constexpr bool is_random = WholeWindowRule<R> || MixingRule<R>;
  static constexpr bool reads_input = HasCoefficients<R> || PreparedRule<R>;
  static constexpr bool has_indices = SelectingRule<R> || WholeWindowRule<R>;
};
template <class... R>
struct RuleTraits<std::variant<R...>> {
  static constexpr bool is_rule = (RuleTraits<R>::is_rule && ...);
  static constexpr bool is_random = (RuleTraits<R>::is_random || ...);
  static constexpr bool reads_input = (RuleTraits<R>::reads_input || ...);
  static constexpr bool has_indices = (RuleTraits<R>::has_indices || ...);
};

/// Calls `action` with the rule itself or, for a std::variant, with the rule that it holds.
template <class R, class Action>
void visit_rule(const R& rule, Action action) {
  action(rule);
}
template <class... R, class Action>
void visit_rule(const std::variant<R...>& rules, Action action) {
  std::visit([&](const auto& rule) { visit_rule(rule, action); }, rules);
}

}  // namespace poolfold::inline POOLFOLD_TARGET

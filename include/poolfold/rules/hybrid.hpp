#pragma once

#include "poolfold/error.hpp"
#include "poolfold/rules/average.hpp"
#include "poolfold/rules/max.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

/// In training, each feature map is averaged with probability q and takes its maximum otherwise,
/// with that rule's gradient. In inference, y = q average + (1 - q) max.
/// Source: Tong and Tanaka (2019).
struct Hybrid {
  static constexpr const char* name = "hybrid";

  double average_probability = 0.5;

  double parameter() const { return average_probability; }
  void check() const {
    if (average_probability >= 0 && average_probability <= 1) return;
    refuse("hybrid: average_probability is ", average_probability, "; it must lie in [0, 1]");
  }

  double folding_probability() const { return average_probability; }
  static Average folding() { return {}; }
  static Max selecting() { return {}; }

  template <class V>
  using SumAndMax = std::array<V, 2>;

  template <class V>
  POOLFOLD_FUNCTION static SumAndMax<V> map(V x) {
    return {x, x};
  }
  template <class V>
  POOLFOLD_FUNCTION static SumAndMax<V> merge(SumAndMax<V> a, SumAndMax<V> b) {
    return {Average::merge(a[0], b[0]), Max::best(a[1], b[1])};
  }
  template <class V>
  POOLFOLD_FUNCTION V finish(SumAndMax<V> state, Counts<V> counts) const {
    const double q = average_probability;
    // An unused term may be infinite, and zero times that is NaN.
    if (q == 0) return state[1];
    const V average = Average{}.finish(state[0], counts);
    if (q == 1) return average;
    return simd::splat<V>(q) * average + simd::splat<V>(1 - q) * state[1];
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET

#pragma once

#include "poolfold/core/error.hpp"
#include "poolfold/rules/concepts.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

/// y = sum a_i / R, and each element's gradient is 1 / R. R counts the real elements or, with
/// `count_padding`, the declared padding too; never the overhang of `ceil_mode`.
/// Source: the ONNX operator AveragePool.
struct Average {
  static constexpr const char* name = "average";
  static constexpr bool takes_integers = true;
  static constexpr bool averages = true;
  static constexpr bool is_proportional = true;
  static constexpr double neutral = 0;

  bool count_padding = false;

  double parameter() const { return count_padding ? 1 : 0; }
  void check_weights() const {
    if (count_padding) refuse("the rule average does not take weights with count_padding");
  }

  template <class V>
  POOLFOLD_FUNCTION static V map(V x) {
    return x;
  }
  template <class V>
  POOLFOLD_FUNCTION static V merge(V a, V b) {
    return a + b;
  }
  template <class V>
  POOLFOLD_FUNCTION V finish(V sum, Counts<V> counts) const {
    return share(sum, counts);
  }
  template <class V>
  POOLFOLD_FUNCTION V share(V amount, Counts<V> counts) const {
    return simd::divide(amount, count_padding ? counts.padded : counts.real);
  }

  template <class V>
  POOLFOLD_FUNCTION static V weigh(V sum, V weight) {
    return sum * weight;
  }
  template <class V>
  POOLFOLD_FUNCTION static V by_weight(V a, V /*slope*/, V y, Counts<V> counts) {
    return (a / 2 - y / 2) / counts.real * 2;  // The whole difference may overflow.
  }
};

}  // namespace poolfold::inline POOLFOLD_TARGET

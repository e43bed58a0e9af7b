#pragma once

#include <array>
#include <cstddef>
#include <numbers>

#include "poolfold/simd/math.hpp"

namespace poolfold::inline POOLFOLD_TARGET::simd {

/// Raises values that are not negative to one fixed exponent.
template <class T>
class Power {
 public:
  explicit Power(double exponent)
      : by_multiplying_(exponent >= -0.5 && exponent <= most_multiplications &&
                        2 * exponent == std::floor(2 * exponent)),
        halves_(by_multiplying_ ? static_cast<int>(2 * exponent) : 0),
        exponent_(static_cast<T>(exponent)),
        coarse_(static_cast<T>(std::floor(exponent * coarse_steps) / coarse_steps)),
        fine_(static_cast<T>(exponent - coarse_)) {}

  /// factor * x^exponent, which overflows or underflows only if the whole product does. A negative
  /// exponent needs a positive, finite x.
  template <class V>
  POOLFOLD_FUNCTION V operator()(V x, V factor) const {
    if (!by_multiplying_) return by_logarithm(x, factor, exponent_, coarse_, fine_);
    if (halves_ < 0) return over_sqrt(factor, x);
    if (halves_ % 2 != 0) factor *= sqrt(x);
    for (int left = halves_; left > 1; left -= 2) factor *= x;
    return factor;
  }

 private:
  using Limits = std::numeric_limits<T>;
  static constexpr bool narrow = is_narrow<T>;
  static constexpr int mantissa_bits = Limits::digits - 1;
  static constexpr int bias = Limits::max_exponent - 1;

  // Past this the rounding errors of a chain of products exceed those of the logarithm.
  static constexpr double most_multiplications = 8;
  // An exponent up to 64 in these steps, times any binary exponent, is exact in float.
  static constexpr double coarse_steps = 256;

  // log2(m) = t * (c0 + c1 t^2 + ...) with t = (m - 1) / (m + 1): the series of atanh. With
  // |t| < 0.172, and |f| <= 0.5 below, both series are cut where terms fall under half an ulp.
  static constexpr auto log2_series = [] {
    std::array<T, narrow ? 5 : 11> terms{};
    for (std::size_t i = 0; i < terms.size(); ++i) {
      terms[i] = static_cast<T>(2 * std::numbers::log2e / static_cast<double>(2 * i + 1));
    }
    return terms;
  }();
  // 2^f = c0 + c1 f + ...
  static constexpr auto exp2_series = [] {
    std::array<T, narrow ? 8 : 14> terms{};
    double term = 1;
    for (std::size_t i = 0; i < terms.size(); ++i) {
      terms[i] = static_cast<T>(term);
      term *= std::numbers::ln2 / static_cast<double>(i + 1);
    }
    return terms;
  }();

  template <class V, std::size_t count>
  POOLFOLD_FUNCTION static V polynomial(const std::array<T, count>& terms, V x) {
    V sum = splat<V>(terms[count - 1]);
    unroll<count - 1>([&](std::size_t i) POOLFOLD_LAMBDA { sum = sum * x + terms[count - 2 - i]; });
    return sum;
  }

  // With x = m 2^e, the power is 2^(exponent e + exponent log2 m). The first product can be large,
  // so it is kept exact until its whole part has been taken out.
  template <class V>
  POOLFOLD_NOINLINE static V by_logarithm(V x, V factor, T exponent, T coarse, T fine) {
    using Bits = Like<std::make_unsigned_t<Scalar<Int<V>>>, V>;
    using Whole = Like<std::int32_t, V>;  // AVX2 converts no wider integer.
    constexpr T denormal_scale = 1 / Limits::epsilon();

    const auto denormal = x < (Limits::min)();
    const Bits bits = as<Bits>(select(denormal, x * denormal_scale, x));
    const Bits one = as<Bits>(splat<V>(1));
    // Rounding the exponent this way puts m between sqrt(1/2) and sqrt(2).
    const Bits biased = (bits + one - as<Bits>(splat<V>(std::numbers::sqrt2 / 2))) >> mantissa_bits;
    const V m = as<V>(bits + one - (biased << mantissa_bits));
    const V e = convert<V>(convert<Whole>(biased)) -
                select(denormal, splat<V>(bias + mantissa_bits), splat<V>(bias));

    const V t = (m - 1) / (m + 1);
    const V large = coarse * e;
    const V rest = fine * e + exponent * t * polynomial(log2_series, t * t);

    // Two normal powers of two, applied in turn, reach past both ends of the range.
    constexpr T reach = 2 * (bias - 1);
    const V clamped = -at_least(-at_least(large + rest, splat<V>(-reach)), splat<V>(-reach));
    const Whole both_biased = convert<Whole>(clamped + static_cast<T>(2 * bias + 0.5));
    const V whole = convert<V>(both_biased) - static_cast<T>(2 * bias);
    const V fraction = select(abs(clamped) < reach, large - whole + rest, V{});
    const Bits first = convert<Bits>(both_biased >> 1);
    const Bits second = convert<Bits>(both_biased) - first;
    const V result = factor * polynomial(exp2_series, fraction) * as<V>(first << mantissa_bits) *
                     as<V>(second << mantissa_bits);
    return select(x > 0 && x < infinity<V>(), result, factor * x);
  }

  bool by_multiplying_;
  int halves_;
  T exponent_;
  T coarse_;
  T fine_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::simd

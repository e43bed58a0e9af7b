// With N = (sum |a_i|^p)^(1/p), the three l^p rules are N (LpNorm, as in ONNX), N / R (Lp, as in
// Hssayni and Ettaouil) and N / R^(1/p) (PowerMean). N's gradient is sign(a_i) (|a_i| / N)^(p-1),
// and 0 at 0. Source: Sermanet, Chintala and LeCun (2012).
#pragma once

#include <algorithm>

#include "poolfold/core/error.hpp"
#include "poolfold/rules/max.hpp"
#include "poolfold/simd/power.hpp"

namespace poolfold::inline POOLFOLD_TARGET {

enum class LpScale { norm, over_count, mean };

/// Unlike std::isinf, it still works under -ffast-math.
POOLFOLD_FUNCTION bool is_infinite(double p) { return p >= Limits<double>::most; }

/// The same rule, without the kernels that are worth their compile time only in frequent use.
template <class Rule>
struct RarelyUsed : Rule {
  static constexpr bool is_rare = true;
};

/// The l^p rules for finite p, in type T. Raise takes the powers and quotients.
template <class T, class Raise = simd::Power<T>>
class PowerSum {
 public:
  static constexpr Cost cost = Cost::power;
  static constexpr double neutral = 0;

  /// `typical` is the magnitude of the input's larger elements. It affects only speed and rounding.
  PowerSum(double p, LpScale scale, double typical, double most_fast_p = 64)
      : p_(p), scale_(scale), fast_p_(std::clamp(p, least_fast_p, most_fast_p)) {
    *this = in_units_of_two_to(unit_exponent(p, typical));
  }

  template <class Other>
  PowerSum<T, Other> with() const {
    return {p_, scale_, unit_};
  }

  /// The rule for a float map with many flagged windows. It has digits to spare for a larger p.
  auto in_double(double typical) const requires simd::is_narrow<T> {
    return RarelyUsed<PowerSum<double>>{{p_, scale_, typical, 0x1p20}};
  }

  bool operator==(const PowerSum& other) const {
    return p_ == other.p_ && scale_ == other.scale_ && unit_ == other.unit_;
  }

  // Lifting tiny elements keeps their powers off the slow denormals, and a sum of 0 then means a
  // window of zeros. In a safe sum they stay below the rounding error.
  template <class V>
  POOLFOLD_FUNCTION V map(V x) const {
    const V lifted = simd::at_least(simd::abs(x) * per_unit_, simd::splat<V>(tiny_));
    return power_(simd::select(x == 0, V{}, lifted), simd::splat<V>(1));
  }
  template <class V>
  POOLFOLD_FUNCTION static V merge(V a, V b) {
    return a + b;
  }
  template <class V>
  POOLFOLD_FUNCTION static V weigh(V power, V weight) {
    // A power that underflows must still show, as in map().
    return simd::select(power == 0, V{},
                        simd::at_least(power * weight, simd::splat<V>(Limits<T>::least_normal)));
  }
  template <class V>
  POOLFOLD_FUNCTION V finish(V sum, Counts<V> counts) const {
    return scaled_root(root_, scale_, sum, counts.real) * unit_;
  }
  template <class V>
  POOLFOLD_FUNCTION V coefficient(V sum, V y, Counts<V> counts) const {
    V in_units = y * per_unit_;
    if (y_may_be_denormal_) [[unlikely]]
      in_units = root_again(root_, scale_, sum, counts.real);
    return simd::select(sum == 0, V{}, Raise::divide(in_units, sum));
  }
  template <class V>
  POOLFOLD_FUNCTION V gradient(V x, V total) const {
    const V magnitude = slope_(simd::abs(x) * per_unit_, total);
    return simd::select(x == 0 || total == 0, V{}, simd::times_sign(magnitude, x));
  }

  template <class V>
  POOLFOLD_FUNCTION V by_weight(V a, V slope, V y, Counts<V> counts) const {
    const V per_p = simd::splat<V>(1 / p_);
    if (scale_ == LpScale::norm) return a * slope * per_p;
    return scale_ == LpScale::mean ? (a * slope - y / counts.real) * per_p
                                   : a * slope * per_p - y / counts.real;
  }

  template <class V>
  POOLFOLD_FUNCTION auto unsafe(V sum, V y) const {
    return sum > 0 &&
           (sum < least_safe_ || y < least_safe_y_ || sum > most_safe || y * per_unit_ > most_safe);
  }
  template <class Window>
  POOLFOLD_FUNCTION double careful(const Window& window, Counts<double> counts) const {
    const Scaled scaled = scale_down(window, counts);
    const double half_gain = std::exp(scaled.log_gain / 2);  // The whole gain may overflow.
    return scaled.top * half_gain * half_gain;
  }
  /// The gradient as a function of the element: y |a|^(p-1) / sum |a|^p, times any factor.
  template <class Window>
  POOLFOLD_FUNCTION auto careful_gradient(const Window& window, Counts<double> counts) const {
    return [scaled = scale_down(window, counts), p = p_](double a, double factor = 1) {
      if (a == 0) return 0.0;
      const double log_slope = p == 1 ? 0 : (p - 1) * log_ratio(a, scaled.top);
      const double log_size = scaled.log_gain - scaled.log_sum + log_slope;
      if (factor == 1) return std::copysign(std::exp(log_size), a);
      return simd::times_sign(std::copysign(std::exp(log_size + std::log(std::abs(factor))), a),
                              factor);
    };
  }

 protected:
  template <class V>
  POOLFOLD_FUNCTION static V scaled_root(const Raise& root, LpScale scale, V sum, V count) {
    return root(
        scale == LpScale::mean ? Raise::divide(sum, count) : sum,
        scale == LpScale::over_count ? Raise::divide(simd::splat<V>(1), count) : simd::splat<V>(1));
  }
  template <class V>
  POOLFOLD_OUTLINED static V root_again(Raise root, LpScale scale, V sum, V count) {
    return scaled_root(root, scale, sum, count);
  }

  // Powers of pixel values or of tiny ones would make nearly every window unsafe. Such input is
  // measured in another unit, a power of two. A large unit flushes the tiniest elements, whose
  // gradients underflow anyway from p = 4 on.
  POOLFOLD_FUNCTION static int unit_exponent(double p, double typical) {
    if (typical == 0 || is_infinite(p) || p < (typical > 1 ? 4 : 1)) return 0;
    const int exponent = std::ilogb(typical);
    if (p * std::abs(exponent) < std::ilogb(double{most_safe}) / 2.0) return 0;
    return clamped(exponent, std::numeric_limits<T>::min_exponent,
                   std::numeric_limits<T>::max_exponent * 3 / 4);
  }
  POOLFOLD_FUNCTION PowerSum in_units_of_two_to(int exponent) const {
    const auto two_to = [](simd::Int<T> e) POOLFOLD_LAMBDA {
      return simd::as<T>((e + simd::exponent_bias<T>) << simd::mantissa_bits<T>);
    };
    PowerSum rule = *this;
    rule.unit_ = two_to(exponent);
    rule.per_unit_ = two_to(-exponent);
    rule.least_safe_y_ =
        larger(least_safe_ * rule.unit_, simd::as<T>(simd::Int<T>{1}));  // The least denormal.
    rule.y_may_be_denormal_ = rule.least_safe_y_ < Limits<T>::least_normal;
    return rule;
  }

  // y = top * exp(log_gain), and sum |a|^p = top^p * exp(log_sum) = top^p * exp(log_mean) * R.
  struct Scaled {
    double top;
    double log_mean;
    double log_sum;
    double log_gain;
  };

  POOLFOLD_FUNCTION static double log_ratio(double a, double top) {
    if (std::abs(a) == top) return 0;  // Also for infinities.
    const double ratio = std::abs(a) / top;
    return ratio >= Limits<double>::least_normal ? std::log(ratio)
                                                 : std::log(std::abs(a)) - std::log(top);
  }

  template <class Window>
  POOLFOLD_FUNCTION Scaled scale_down(const Window& window, Counts<double> counts) const {
    double top = 0;
    window.for_each([&](double a) { top = Max::best(top, std::abs(a)); });
    // For tiny p every power is nearly 1, and the digits that matter are in its distance from 1.
    const bool near_one = p_ < least_fast_p;
    double sum = 0;
    window.for_each_weighted([&](double a, double weight) {
      const double logarithm = p_ * log_ratio(a, top);
      sum += weight * (near_one ? std::expm1(logarithm) : std::exp(logarithm));
    });
    const double log_count = std::log(counts.real);
    const double log_mean = near_one ? std::log1p(sum / counts.real) : std::log(sum) - log_count;
    const double log_sum = log_mean + log_count;
    if (scale_ == LpScale::mean) return {top, log_mean, log_sum, log_mean / p_};
    return {top, log_mean, log_sum, log_sum / p_ - (scale_ == LpScale::over_count ? log_count : 0)};
  }

  // The sum and y are safe within this factor of 1. That leaves room for dy times y / sum.
  static constexpr T most_safe = static_cast<T>(simd::is_narrow<T> ? 0x1p80 : 0x1p800);
  // The root multiplies rounding errors by 1 / p, and the slope by p. Below this p, and above the
  // constructor's `most_fast_p`, every window is unsafe.
  static constexpr double least_fast_p = simd::is_narrow<T> ? 0x1p-4 : 0x1p-8;

  double p_;
  LpScale scale_;
  double fast_p_;
  T unit_ = 1;
  T per_unit_ = 1;
  T least_safe_ = p_ == fast_p_ ? 1 / most_safe : simd::infinity<T>();
  T least_safe_y_ = 0;
  bool y_may_be_denormal_ = false;  // And so lack digits.
  T tiny_ = static_cast<T>(std::exp2(std::numeric_limits<T>::min_exponent / fast_p_));
  Raise power_{fast_p_};
  Raise root_{1 / fast_p_};
  Raise slope_{fast_p_ - 1};
};

/// The derivative of y by p: with w = |a|^p / sum |a|^p, it is y / p^2 times sum w ln w, or for the
/// mean sum w ln(w R). For infinite p it is 0.
template <class T>
class PowerSumByExponent : PowerSum<T> {
  using Base = PowerSum<T>;

 public:
  using Base::Base;
  using Base::cost;
  static constexpr bool is_rare = true;

  bool operator==(const PowerSumByExponent&) const = default;

  /// The sums of u = |a|^p and of u ln u.
  template <class V>
  using Sums = Array<V, 2>;

  template <class V>
  POOLFOLD_FUNCTION Sums<V> map(V x) const {
    const V power = Base::map(x);
    return {power, simd::select(x == 0, V{}, power * simd::log(power))};
  }
  template <class V>
  POOLFOLD_FUNCTION static Sums<V> weigh(Sums<V> sums, V weight) {
    return {Base::weigh(sums[0], weight), sums[1] * weight};
  }
  template <class V>
  POOLFOLD_FUNCTION static Sums<V> merge(Sums<V> a, Sums<V> b) {
    return {a[0] + b[0], a[1] + b[1]};
  }
  template <class V>
  POOLFOLD_FUNCTION V finish(Sums<V> sums, Counts<V> counts) const {
    if (is_infinite(this->p_)) return V{};
    const V scaled = this->scale_ == LpScale::mean ? sums[0] / counts.real : sums[0];
    const V factor = (sums[1] / sums[0] - simd::log(scaled)) / simd::splat<V>(this->p_ * this->p_);
    // A y that has underflowed to 0 would hide that from unsafe().
    const V y =
        simd::at_least(Base::finish(sums[0], counts), simd::splat<V>(Limits<T>::least_normal));
    return simd::select(sums[0] == 0, V{}, factor * y);
  }

  template <class V>
  POOLFOLD_FUNCTION auto unsafe(Sums<V> sums, V slope) const {
    // y is not at hand, but if it has overflowed or lost digits, the slope shows that.
    constexpr T least = Limits<T>::least_normal / Limits<T>::epsilon;
    return Base::unsafe(sums[0], simd::splat<V>(this->unit_)) ||
           simd::abs(slope) > Limits<T>::most || (slope != 0 && simd::abs(slope) < least);
  }
  template <class Window>
  POOLFOLD_FUNCTION double careful(const Window& window, Counts<double> counts) const {
    const double p = this->p_;
    if (is_infinite(p)) return 0;
    const auto scaled = this->scale_down(window, counts);
    double mean_logarithm = 0;
    window.for_each_weighted([&](double a, double weight) {
      const double logarithm = p * Base::log_ratio(a, scaled.top);
      if (a != 0) mean_logarithm += weight * std::exp(logarithm - scaled.log_sum) * logarithm;
    });
    const double log_scale = this->scale_ == LpScale::mean ? scaled.log_mean : scaled.log_sum;
    return (mean_logarithm - log_scale) / p / p * Base::careful(window, counts);
  }
};

/// The l^p rules for infinite p. The first element of the largest magnitude gets the gradient.
struct LargestMagnitude {
  LpScale scale;

  bool operator==(const LargestMagnitude&) const = default;

  template <class V>
  POOLFOLD_FUNCTION static auto beats(V challenger, V holder) {
    return Max::beats(simd::abs(challenger), simd::abs(holder));
  }
  template <class V>
  POOLFOLD_FUNCTION V finish(V winner, Counts<V> counts) const {
    return scale == LpScale::over_count ? simd::abs(winner) / counts.real : simd::abs(winner);
  }
  template <class V>
  POOLFOLD_FUNCTION V slope(V winner, Counts<V> counts) const {
    const V one = simd::splat<V>(1);
    return simd::select(simd::abs(winner) > 0, simd::times_sign(finish(one, counts), winner),
                        winner);
  }
};

template <LpScale scale>
struct LpRule {
  static constexpr const char* name = scale == LpScale::norm         ? "lp_norm"
                                      : scale == LpScale::over_count ? "lp"
                                                                     : "power_mean";

  double p = 2;

  double parameter() const { return p; }
  void check() const {
    if (!(p > 0)) refuse(name, ": p is ", p, "; it must be above 0, or infinity");
  }
  void check_weights() const {
    if (is_infinite(p)) refuse("the rule ", name, " does not take weights at an infinite p");
  }

  template <class T>
  std::variant<PowerSum<T>, LargestMagnitude> prepare(double typical) const {
    if (is_infinite(p)) return LargestMagnitude{scale};
    return PowerSum<T>(p, scale, typical);
  }

  struct ByExponent {
    double p;

    template <class T>
    PowerSumByExponent<T> prepare(double typical) const {
      return {p, scale, typical};
    }
  };
  ByExponent by_parameter() const { return {p}; }
};

using LpNorm = LpRule<LpScale::norm>;
using Lp = LpRule<LpScale::over_count>;
using PowerMean = LpRule<LpScale::mean>;

}  // namespace poolfold::inline POOLFOLD_TARGET

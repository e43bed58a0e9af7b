#include "support/formulas.hpp"

namespace support::formulas {
namespace {

// Takes the first NaN, or else the first element that would be the nth in ascending order.
Pooled nth(const Reals& a, std::size_t n) {
  auto winner = std::find_if(a.begin(), a.end(), [](Real value) { return std::isnan(value); });
  if (winner == a.end()) {
    Reals sorted = a;
    std::nth_element(sorted.begin(), sorted.begin() + static_cast<Index>(n), sorted.end());
    winner = std::find(a.begin(), a.end(), sorted[n]);
  }
  return pick(a, static_cast<std::size_t>(winner - a.begin()));
}

// std::pow takes many times as long in long double, whose digits suffice for this.
Real power(Real x, Real p) { return p == 0 || x == 1 ? 1 : std::exp2(p * std::log2(x)); }

// The norm over R to the power `count_power`.
Pooled norm(const Window& window, Real p, Real count_power, bool is_mean = false) {
  Pooled pooled = maximum(window.each([](Real a) { return std::abs(a); }));
  const Real gain = power(window.count, -count_power);
  if (std::isinf(p)) {
    const Real winner = window.a[pooled.winner];
    pooled.slopes[pooled.winner] = winner == 0 ? 0 : std::copysign(gain, winner);
    pooled.y *= gain;
    pooled.slope_scale = std::isnan(winner) ? unbounded : 0;
    return pooled;
  }
  const Real unit = std::isnormal(pooled.y) ? pooled.y : 1;
  const Real sum = window.sum([&](Real a) { return a == 0 ? 0 : power(std::abs(a) / unit, p); });
  const Real length = unit * power(sum, 1 / p);
  pooled.y = gain * length;
  pooled.slopes = window.each([&](Real a) {
    return a == 0 ? 0 : std::copysign(gain * power(std::abs(a) / length, p - 1), a);
  });
  // A slope that is next to nothing beside the window's others may underflow on its way.
  pooled.slope_scale = !window.is_finite() ? unbounded : p > 1 ? gain * 1e-9L : 0;
  // Each unit of weight's share of the sum of powers.
  Real entropy = 0;
  for (std::size_t i = 0; i < window.a.size(); ++i) {
    const Real share = window.a[i] == 0 ? 0 : window.a[i] * pooled.slopes[i] / pooled.y;
    pooled.by_weight.push_back(pooled.y * (share / p - count_power / window.count));
    if (share != 0) entropy += window.w[i] * share * std::log(share);
  }
  pooled.weight_scale = pooled.y * count_power / window.count + pooled.y * 1e-9L;
  pooled.by_parameter = pooled.y * (entropy + (is_mean ? std::log(window.count) : 0)) / (p * p);
  pooled.parameter_scale = pooled.y * (10 + std::abs(std::log(window.count))) / std::min(p * p, p);
  return pooled;
}

template <pf::LpScale scale>
Pooled lp(const Window& window, pf::LpRule<scale> rule) {
  const bool mean = scale == pf::LpScale::mean;
  return norm(window, rule.p, mean ? 1 / Real{rule.p} : scale == pf::LpScale::norm ? 0 : 1, mean);
}

Pooled deviation(const Window& window) {
  const Real pivot = window.a[0];
  const Real mean = window.sum([&](Real a) { return a - pivot; }) / window.count;
  const auto distance = [&](Real a) { return a - pivot - mean; };
  Pooled pooled{
      std::sqrt(window.sum([&](Real a) { return distance(a) * distance(a); }) / window.count)};
  const Real y = pooled.y;
  pooled.slopes =
      window.each([&](Real a) { return y == 0 ? 0 : distance(a) / (window.count * y); });
  pooled.by_weight = window.each([&](Real a) {
    return y == 0 ? 0 : (distance(a) * distance(a) - y * y) / (2 * window.count * y);
  });
  for (const Real slope : pooled.slopes)
    pooled.slope_scale = std::max(pooled.slope_scale, std::abs(slope));
  pooled.weight_scale =
      y * (1 / window.count + pooled.slope_scale * pooled.slope_scale * window.count);
  return pooled;
}

// a - b, which is 0 between equal infinities.
Real gap(Real a, Real b) { return a == b ? 0 : a - b; }

Pooled log_sum_exp(const Window& window, Real beta) {
  const Real top = maximum(window.a).y;
  const Real mean = window.sum([&](Real a) { return std::exp(beta * gap(a, top)); }) / window.count;
  const Real excess =
      window.sum([&](Real a) { return std::expm1(beta * gap(a, top)); }) / window.count;
  const Real from_top = (mean < 0.5 ? std::log(mean) : std::log1p(excess)) / beta;
  const auto exponent = [&](Real a) { return beta * (gap(a, top) - from_top); };
  Pooled pooled{top + from_top,
                window.each([&](Real a) { return std::exp(exponent(a)) / window.count; })};
  pooled.by_weight =
      window.each([&](Real a) { return std::expm1(exponent(a)) / (beta * window.count); });
  pooled.by_parameter = window.sum([&](Real a) {
    const Real z = exponent(a);
    return std::abs(z) < 1e-4 ? z * z * (0.5L + z / 3 + z * z / 8)
           : std::isinf(z)    ? 1
                              : z * std::exp(z) - std::expm1(z);
  }) / (window.count * beta * beta);
  pooled.y_scale = std::abs(top) + std::abs(from_top);
  pooled.slope_scale = *std::ranges::max_element(pooled.slopes);
  pooled.parameter_scale = 10 * pooled.by_parameter;
  pooled.weight_scale = pooled.slope_scale * (pooled.y_scale + window.largest_magnitude());
  return pooled;
}

Pooled softmax(const Window& window) {
  const Real top = maximum(window.a).y;
  const Real sum = window.sum([&](Real a) { return std::exp(gap(a, top)); });
  const auto weight = [&](Real a) { return std::exp(gap(a, top)) / sum; };
  Pooled pooled{window.sum([&](Real a) { return weight(a) == 0 ? 0 : weight(a) * a; })};
  pooled.slopes =
      window.each([&](Real a) { return weight(a) == 0 ? 0 : weight(a) * (1 + gap(a, pooled.y)); });
  pooled.y_scale = window.largest_magnitude();
  pooled.slope_scale = (1 + pooled.y_scale) / sum;
  return pooled;
}

}  // namespace

Pooled pick(const Reals& a, std::size_t winner) {
  Pooled pooled{a[winner], Reals(a.size()), winner};
  pooled.slopes[winner] = 1;
  return pooled;
}

Pooled maximum(const Reals& a) {
  std::size_t winner = 0;
  for (std::size_t i = 1; i < a.size() && !std::isnan(a[winner]); ++i)
    winner = a[i] <= a[winner] ? winner : i;
  return pick(a, winner);
}

Pooled average(const Window& window, Real divisor, bool is_mean) {
  Pooled pooled{window.sum([](Real a) { return a; }) / divisor,
                Reals(window.a.size(), 1 / divisor)};
  pooled.by_weight = window.each([&](Real a) { return is_mean ? (a - pooled.y) / divisor : a; });
  pooled.y_scale = window.sum([](Real a) { return std::abs(a); }) / divisor;
  pooled.weight_scale = is_mean ? pooled.y_scale / divisor : 0;
  return pooled;
}

Pooled mixed(const Window& window, Real q) {
  const Pooled mean = average(window, window.count);
  Pooled pooled = maximum(window.a);
  pooled.by_parameter = mean.y - pooled.y;
  pooled.y_scale = pooled.parameter_scale = mean.y_scale + std::abs(pooled.y);
  pooled.y = (q == 0 ? 0 : q * mean.y) + (q == 1 ? 0 : (1 - q) * pooled.y);
  for (std::size_t i = 0; i < window.a.size(); ++i)
    pooled.slopes[i] = q * mean.slopes[i] + (1 - q) * pooled.slopes[i];
  return pooled;
}

bool draws(const Reals& a) { return maximum(a).y > 0 && !std::isinf(maximum(a).y); }

Real stochastic_mean(const Window& window) {
  if (!draws(window.a)) return maximum(window.a).y;
  return window.sum([](Real a) { return a > 0 ? a * a : 0; }) /
         window.sum([](Real a) { return a > 0 ? a : 0; });
}

Pooled deterministic(const AnyRule& any, const Window& window) {
  if (const auto* rule = std::get_if<pf::Average>(&any))
    return average(window, rule->count_padding ? window.padded : window.count);
  if (const auto* rule = std::get_if<pf::LpNorm>(&any)) return lp(window, *rule);
  if (const auto* rule = std::get_if<pf::Lp>(&any)) return lp(window, *rule);
  if (const auto* rule = std::get_if<pf::PowerMean>(&any)) return lp(window, *rule);
  if (const auto* rule = std::get_if<pf::Mixed>(&any))
    return mixed(window, rule->average_probability);
  if (const auto* rule = std::get_if<pf::LogSumExp>(&any)) return log_sum_exp(window, rule->beta);
  if (std::holds_alternative<pf::Sum>(any)) return average(window, 1, false);
  if (std::holds_alternative<pf::Min>(any)) return nth(window.a, 0);
  if (std::holds_alternative<pf::Median>(any)) return nth(window.a, (window.a.size() - 1) / 2);
  if (std::holds_alternative<pf::Deviation>(any)) return deviation(window);
  if (std::holds_alternative<Softmax>(any)) return softmax(window);
  if (std::holds_alternative<pf::LHalf>(any)) return norm(window, 0.5, 1);
  return maximum(window.a);
}

}  // namespace support::formulas

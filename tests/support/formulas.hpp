// Each rule on one window, as its formula is printed, in long double.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/problem.hpp"

namespace support::formulas {

using Real = long double;
inline constexpr Real unbounded = std::numeric_limits<Real>::infinity();
using Reals = std::vector<Real>;

// The elements of a window that are present, and their weights.
struct Window {
  Reals a;
  Reals w;
  Real count = 0;
  Real padded = 0;

  template <class Term>
  Real sum(Term term) const {
    Real total = 0;
    for (std::size_t i = 0; i < a.size(); ++i) total += w[i] * term(a[i]);
    return total;
  }
  template <class Term>
  Reals each(Term term) const {
    Reals terms(a.size());
    std::ranges::transform(a, terms.begin(), term);
    return terms;
  }
  Real largest_magnitude() const {
    Real top = 0;
    for (const Real value : a) top = std::isfinite(value) ? std::max(top, std::abs(value)) : top;
    return top;
  }
  bool is_finite() const {
    return std::ranges::all_of(a, [](Real value) { return std::isfinite(value); });
  }
};

struct Pooled {
  Real y = 0;
  Reals slopes{};  // By each element, for each unit of its weight.
  std::size_t winner = 0;
  Real by_parameter = 0;
  Reals by_weight{};
  // Magnitudes that cancel in y, in each slope, in by_parameter and in each by_weight.
  Real y_scale = 0;
  Real slope_scale = 0;
  Real parameter_scale = 0;
  Real weight_scale = 0;
};

Pooled pick(const Reals& a, std::size_t winner);
Pooled maximum(const Reals& a);
Pooled average(const Window& window, Real divisor, bool is_mean = true);
Pooled mixed(const Window& window, Real q);
/// Whether Stochastic draws from these elements, and does not act as Max.
bool draws(const Reals& a);
Real stochastic_mean(const Window& window);
/// Any rule that draws nothing.
Pooled deterministic(const AnyRule& any, const Window& window);

}  // namespace support::formulas

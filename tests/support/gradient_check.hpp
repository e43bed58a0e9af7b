#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

namespace support {

/// The largest gap between `gradient` and central differences of `loss()` over `values`, which
/// `loss` reads and which are restored afterwards. Gaps are relative for gradients above 1.
template <class Loss>
double gradient_error(std::span<double> values, std::span<const double> gradient, Loss loss,
                      double step = 1e-6) {
  double worst = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double original = values[i];
    values[i] = original + step;
    const double above = loss();
    values[i] = original - step;
    const double below = loss();
    values[i] = original;
    const double estimate = (above - below) / (2 * step);
    const double gap = std::abs(estimate - gradient[i]) / std::max(1.0, std::abs(estimate));
    if (std::isnan(gap)) return gap;
    worst = std::max(worst, gap);
  }
  return worst;
}

}  // namespace support

// Column means that survive any scale and offset, and the rule that merges two sets of rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "poolfold/association/samples.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// Where some rows' columns lie: mean = (centre + offset) / scale.
///
/// `scale` is a power of two that brings a column to about [-1, 1] without rounding, so products
/// neither overflow nor vanish. `centre` is a representable value beside the mean, so subtracting
/// it from a nearby value is exact; `offset` is what it lacks.
struct Location {
  explicit Location(Index columns, Index row_count = 0)
      : rows(row_count),
        scale(Eigen::ArrayXd::Ones(columns)),
        centre(Eigen::ArrayXd::Zero(columns)),
        offset(Eigen::ArrayXd::Zero(columns)) {}

  Index rows;
  Eigen::ArrayXd scale, centre, offset;
};

template <class Scalar>
Scalar scale_for(Scalar largest) {
  // Clamped so that the scale is itself a normal number.
  constexpr int limit = std::numeric_limits<Scalar>::max_exponent - 2;
  return std::ldexp(Scalar{1}, -std::clamp(std::ilogb(largest), -limit, limit));
}

/// Scales and centres `values` in place, and notes how at `column` of `location`. A constant column
/// becomes exactly 0.
template <class Column>
void centre_column(Column&& values, Location& location, Index column) {
  const auto scale = scale_for(values.abs().maxCoeff());
  const auto first = values[0] * scale;
  const auto centre = first + (values * scale - first).mean();
  values = values * scale - centre;
  location.scale[column] = scale;
  location.centre[column] = centre;
  location.offset[column] = values.mean();
}

/// The update of Chan, Golub and LeVeque for co-moments, the sums of products of deviations from
/// the mean: C = C_own + C_other + (n_own n_other / n) d d^T, where d is the gap between the means.
class Merger {
 public:
  /// Moves `own` to the location of both sets of rows together. `other` must have rows.
  Merger(Location& own, const Location& other) {
    const auto own_rows = static_cast<double>(own.rows);
    const double share =
        static_cast<double>(other.rows) / (own_rows + static_cast<double>(other.rows));
    if (own.rows == 0) {
      own = other;
      own.rows = 0;
    }
    const Eigen::ArrayXd scale = own.scale.cwiseMin(other.scale);
    own_factor_ = scale / own.scale;
    other_factor_ = scale / other.scale;
    gap_ = (other.centre * other_factor_ - own.centre * own_factor_) +
           (other.offset * other_factor_ - own.offset * own_factor_);
    gap_weight_ = own_rows * share;

    own.rows += other.rows;
    own.scale = scale;
    own.centre *= own_factor_;
    own.offset = own.offset * own_factor_ + gap_ * share;
  }

  /// Merges the co-moments of `column` with itself and with the columns after it.
  void apply(Index column, Eigen::Ref<Eigen::ArrayXd> own,
             const Eigen::Ref<const Eigen::ArrayXd>& other) const {
    own = own * own_factor_.segment(column, own.size()) * own_factor_[column] +
          other * other_factor_.segment(column, own.size()) * other_factor_[column] +
          gap_.segment(column, own.size()) * (gap_weight_ * gap_[column]);
  }

 private:
  Eigen::ArrayXd own_factor_, other_factor_, gap_;
  double gap_weight_;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail

#pragma once

#include "poolfold/association/blocks.hpp"
#include "poolfold/association/location.hpp"
#include "poolfold/association/samples.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association {

/// Column j enters a pooling as (x - mean[j]) / deviation[j], or as 0 if its deviation is 0.
struct Standardisation {
  Eigen::ArrayXd mean;
  Eigen::ArrayXd deviation;  ///< With the number of rows as its divisor.

  /// Leaves every column as it is.
  static Standardisation none(Index columns) {
    return {Eigen::ArrayXd::Zero(columns), Eigen::ArrayXd::Ones(columns)};
  }
};

namespace detail {

/// `squares` holds each column's co-moment with itself.
inline Standardisation standardisation(const Location& location, const Eigen::ArrayXd& squares) {
  return {(location.centre + location.offset) / location.scale,
          (squares.cwiseMax(0.0) / static_cast<double>(location.rows)).sqrt() / location.scale};
}

/// For checked samples, without the cost of co-moments between columns.
template <class View>
Standardisation standardisation(const View& samples) {
  Location location(samples.cols());
  Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(samples.cols());
  for_each_block(samples, 0, samples.rows(), [&](const auto& block, Index /*first*/) {
    const Merger merger(location, block.location());
    Eigen::ArrayXd sum(1);
    for (Index j = 0; j < samples.cols(); ++j) {
      sum[0] = block.values().col(j).squaredNorm();
      about_means(block.location(), j, sum);
      merger.apply(j, squares.segment(j, 1), sum);
    }
  });
  return standardisation(location, squares);
}

}  // namespace detail
}  // namespace poolfold::inline POOLFOLD_TARGET::association

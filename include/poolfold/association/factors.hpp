// Where many features are noisy views of a few causes, the features alone reveal those causes, and
// more precisely than the labels of a few rows can. The principal components stand for them here.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "poolfold/association/label_aware.hpp"
#include "poolfold/association/rows.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// Gram-Schmidt on the rows. The second pass removes what rounding left of a dependent one.
template <class Scalar>
void orthonormalise(nn::Batch<Scalar>& vectors) {
  for (Index i = 0; i < vectors.rows(); ++i) {
    for (int pass = 0; pass < 2; ++pass) {
      for (Index j = 0; j < i; ++j) {
        vectors.row(i) -= vectors.row(i).dot(vectors.row(j)) * vectors.row(j);
      }
      vectors.row(i).normalize();
    }
  }
}

/// Orthonormal rows that span the `count` directions in which centred samples vary most. A few
/// rounds of subspace iteration do: a direction that emerges later is hardly stronger than noise.
template <class Scalar>
nn::Batch<Scalar> principal_directions(const nn::Batch<Scalar>& centred, Index count) {
  constexpr int rounds = 6;
  nn::Random random(0);
  nn::Batch<Scalar> directions(count, centred.cols());
  for (Index i = 0; i < directions.size(); ++i) {
    directions(i) = static_cast<Scalar>(random.uniform() - 0.5);
  }
  for (int round = 0; round < rounds; ++round) {
    const nn::Batch<Scalar> scores = directions * centred.transpose();
    directions.noalias() = scores * centred;
    orthonormalise(directions);
  }
  return directions;
}

/// The pooling that training starts from.
template <class Scalar>
struct Start {
  Pooling pooling;
  nn::Batch<Scalar> factors{};  ///< Principal directions of the standardised features, or none.
};

/// Label-aware pooling in which a feature's profile also holds its loadings on the factors.
template <class Table, class Scalar>
Start<Scalar> start_from_factors(const Table& x, const SparseRows<Scalar>& labels, Index width) {
  constexpr Index most_factors = 32;     // Each costs a pass over every batch in training.
  constexpr float factor_weight = 1.5F;  // The labels' part of the profiles has a length of 1.
  Standardisation scales = standardisation(view(x));
  const nn::Batch<Scalar> standardised = Pooling(single_columns(x.cols()), scales)(x);
  nn::Batch<Scalar> factors = principal_directions(standardised, (std::min)(width, most_factors));
  const nn::Batch<Scalar> scores = factors * standardised.transpose();
  const nn::Batch<Scalar> loadings = scores.rowwise().norm().asDiagonal() * factors;

  Eigen::MatrixXf profiles(labels.cols() + factors.rows(), x.cols());
  profiles.topRows(labels.cols()) =
      label_profiles(view(x), scales, label_rows(labels)).normalized();
  profiles.bottomRows(factors.rows()) =
      factor_weight * loadings.normalized().template cast<float>();
  return {{group_profiles(profiles, {.width = width}), std::move(scales)}, std::move(factors)};
}

/// What to add to a batch of standardised rows so that each keeps its factors, but only 0.4 of its
/// residual, which is what they do not explain. The next row's residual makes up the variance.
///
/// With hundreds of features and few rows, some mix of the residuals always fits the labels by
/// chance. Weights that are trained on such batches gain little from it.
template <class Scalar>
nn::Batch<Scalar> residual_noise(nn::Batch<Scalar> rows, const nn::Batch<Scalar>& factors) {
  constexpr Scalar kept = static_cast<Scalar>(0.4);
  const nn::Batch<Scalar> scores = rows * factors.transpose();
  rows.noalias() -= scores * factors;
  nn::Batch<Scalar> noise = (kept - 1) * rows;
  for (Index i = 0; i < rows.rows(); ++i) {
    noise.row(i) += std::sqrt(1 - kept * kept) * rows.row((i + 1) % rows.rows());
  }
  return noise;
}

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail

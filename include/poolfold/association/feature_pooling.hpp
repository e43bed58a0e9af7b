// The first stage of a network: which pooling its options ask for.
#pragma once

#include <algorithm>

#include "poolfold/association/fit.hpp"
#include "poolfold/association/label_aware.hpp"
#include "poolfold/association/network_options.hpp"
#include "poolfold/association/rows.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association {
namespace detail {

template <class Table, class Labels>
Pooling pool_features(const Table& x, const Labels& labels, const NetworkOptions& options) {
  PairingOptions limits = options.features;
  if (options.pooling == FeaturePooling::published) return fit(x, limits);
  if (options.pooling == FeaturePooling::none) {
    return {single_columns(x.cols()), standardisation(view(x))};
  }
  if (!limits.threshold && !limits.layers && !limits.width) {
    limits.width = (std::min)(x.cols(), (std::max)(x.cols() / 4, Index{32}));
  }
  return fit(x, labels, limits);
}

}  // namespace detail

/// The feature pooling that a network with these options would start from on these rows, without
/// the cost of training one. Only label-aware pooling reads `labels`. On a small table, the
/// rehearsal may prefer `start_from_factors` to it.
template <Samples T, class Labels>
Pooling fit_features(const T& samples, const Labels& labels, const NetworkOptions& options) {
  detail::check_table("samples", samples);
  return detail::pool_features(
      detail::feature_rows<typename T::Scalar>(samples, options.square_root), labels, options);
}

}  // namespace poolfold::inline POOLFOLD_TARGET::association

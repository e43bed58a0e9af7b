#pragma once

#include <algorithm>

#include "train_cnn/network/layer.hpp"

namespace cnn {

/// Standardises each channel over the pixels of all the images that it is given, then scales and
/// shifts it (Ioffe and Szegedy, 2015). Inference uses moving averages of the moments.
template <class Scalar>
class BatchNorm : public Layer<Scalar> {
 public:
  BatchNorm(Maps maps, double scale)
      : maps_(maps),
        scale_{Batch<Scalar>::Constant(1, maps.channels, static_cast<Scalar>(scale))},
        shift_{Batch<Scalar>::Zero(1, maps.channels)},
        moving_mean_(Batch<Scalar>::Zero(1, maps.channels)),
        moving_variance_(Batch<Scalar>::Ones(1, maps.channels)) {}

  /// Leaves `x` centred.
  Batch<Scalar>& forward(Batch<Scalar>& x, Context& context) override {
    centred_ = &x;
    y_.resizeLike(x);
    auto centred = lines(x);
    const Row mean = context.training ? channel_means(centred) : moving_mean_.array();
    centred.rowwise() -= along_line(mean);
    const Row variance =
        context.training ? channel_means(centred.square()) : moving_variance_.array();
    if (context.training) remember(mean, variance);
    inverse_deviation_ = (variance + static_cast<Scalar>(1e-5)).sqrt().inverse();
    const Row slope = along_line(scale_.value.array() * inverse_deviation_);
    const Row shift = along_line(shift_.value.array());
    for (Index i = 0; i < centred.rows(); ++i) lines(y_).row(i) = centred.row(i) * slope + shift;
    return y_;
  }

  Batch<Scalar>& backward(Batch<Scalar>& dy, Context& /*context*/) override {
    const auto centred = lines(*centred_);
    auto gradient = lines(dy);
    const Row mean = channel_means(gradient);
    const Row projection = channel_means(gradient * centred) * inverse_deviation_;
    const auto count = static_cast<Scalar>(dy.rows() * maps_.pixels());
    shift_.gradient = mean * count;
    scale_.gradient = projection * count;

    // Standardising removes the part of the gradient that would only move the mean or the variance.
    const Row offset = along_line(mean);
    const Row tilt = along_line(projection * inverse_deviation_);
    const Row slope = along_line(scale_.value.array() * inverse_deviation_);
    for (Index i = 0; i < gradient.rows(); ++i) {
      gradient.row(i) = (gradient.row(i) - offset - centred.row(i) * tilt) * slope;
    }
    return dy;
  }

  std::vector<nn::Parameter<Scalar>*> parameters() override { return {&scale_, &shift_}; }
  std::vector<Batch<Scalar>*> statistics() override { return {&moving_mean_, &moving_variance_}; }

 private:
  using Row = Eigen::Array<Scalar, 1, Eigen::Dynamic>;
  using Lines = Eigen::Map<Eigen::Array<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

  /// A pixel has too few channels to fill a vector loop, so the work goes by lines of pixels.
  Lines lines(Batch<Scalar>& batch) const {
    return {batch.data(), batch.rows() * maps_.height, maps_.width * maps_.channels};
  }
  Row along_line(const Row& channels) const { return channels.replicate(1, maps_.width); }

  template <class Values>
  Row channel_means(const Values& values) const {
    Row sums = Row::Zero(values.cols());
    for (Index i = 0; i < values.rows(); ++i) sums += values.row(i);
    return Lines(sums.data(), maps_.width, maps_.channels).colwise().mean() /
           static_cast<Scalar>(values.rows());
  }

  /// Averages about the last tenth of the passes so far, and no more than 100.
  void remember(const Row& mean, const Row& variance) {
    const auto share = static_cast<Scalar>(std::max(10 / (passes_++ + 10), 0.01));
    moving_mean_ += (mean.matrix() - moving_mean_) * share;
    moving_variance_ += (variance.matrix() - moving_variance_) * share;
  }

  Maps maps_;
  nn::Parameter<Scalar> scale_, shift_;
  Batch<Scalar> moving_mean_, moving_variance_, y_;
  Row inverse_deviation_;
  double passes_ = 0;
  Batch<Scalar>* centred_ = nullptr;
};

}  // namespace cnn

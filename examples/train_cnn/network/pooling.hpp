// All that a network needs of poolfold.
#pragma once

#include <variant>

#include "poolfold/poolfold.hpp"
#include "train_cnn/network/layer.hpp"

namespace cnn {

namespace pf = poolfold;

using Rule = std::variant<pf::Max, pf::Average, pf::Stochastic, pf::Hybrid, pf::Lp, pf::LpNorm,
                          pf::PowerMean, pf::LHalf>;

/// 3x3 pooling at stride 2, which halves the maps.
template <class Scalar>
class Pooling : public Layer<Scalar> {
 public:
  Pooling(const Rule& rule, Maps input)
      : pool_(rule, {.size = 3, .stride = 2, .pad = 1}, pf::Layout::channels_last), input_(input) {
    const auto shape =
        pool_.output_shape(std::array{Index{1}, input.height, input.width, Index{1}});
    output_ = {shape[1], shape[2], input.channels};
  }

  Maps output() const { return output_; }

  Batch<Scalar>& forward(Batch<Scalar>& x, Context& context) override {
    const Stopwatch watch(context.profile.pooling);
    x_ = &x;
    y_.resize(x.rows(), output_.size());
    if (context.training) {
      pool_.forward(view(x, input_), view(y_, output_), saved_, context.random);
    } else {
      pool_(view(x, input_), view(y_, output_));
    }
    return y_;
  }

  Batch<Scalar>& backward(Batch<Scalar>& dy, Context& context) override {
    const Stopwatch watch(context.profile.pooling);
    dx_.resizeLike(*x_);
    pool_.backward(view(*x_, input_), view(dy, output_), saved_, view(dx_, input_));
    return dx_;
  }

 private:
  using View = Eigen::TensorMap<Eigen::Tensor<Scalar, 4, Eigen::RowMajor>>;

  static View view(Batch<Scalar>& batch, Maps maps) {
    return {batch.data(), batch.rows(), maps.height, maps.width, maps.channels};
  }

  pf::Pool<Rule, pf::Window<2>> pool_;
  pf::Saved saved_;
  Maps input_, output_{};
  Batch<Scalar> y_, dx_;
  Batch<Scalar>* x_ = nullptr;
};

}  // namespace cnn

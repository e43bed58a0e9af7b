// A feature pooling as the first layer of a network in training.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>
#include <vector>

#include "poolfold/association/factors.hpp"
#include "poolfold/association/nn/adam.hpp"
#include "poolfold/association/pooling.hpp"
#include "poolfold/association/rows.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// What training may change in a pooling.
enum class Learns { nothing, weights, groups };

struct Pace {
  double batches;  ///< In an epoch.
  int epochs;      ///< The most that regrouping may take.
  double balance;  ///< Of the labels: near 0 if all are rare, and up to 1.
};

/// Pools batches of a table's rows, and learns the weights by Adam with a lasso penalty, which
/// silences the features that say nothing about the labels. Given factors, it adds `residual_noise`
/// to the batches instead.
///
/// To learn the groups too, it first gives each feature a weight in every group. A rising penalty
/// on all but a feature's largest weight then leaves it in one group again.
template <class Scalar>
class GroupLayer {
 public:
  using Batch = nn::Batch<Scalar>;

  /// A feature's row of `values` holds its weights in consecutive groups, from `first_group` on.
  struct Weights {
    Batch values;
    Eigen::ArrayXi first_group;
  };

  /// `table` must outlive the layer. `sample` holds some training rows.
  template <class Table>
  GroupLayer(const Table& table, Start<Scalar> start, RowIndices sample, Learns learns)
      : start_(std::move(start.pooling)),
        factors_(std::move(start.factors)),
        learns_(learns),
        group_(table.cols()),
        weights_{Batch::Zero(table.cols(), learns == Learns::groups ? start_.width() : 1)} {
    standardise_with(table);
    for (int g = 0; const Group& group : start_.groups()) {
      for (const auto [column, weight] : group) {
        group_[column] = g;
        weights_.value(column, regrouping() ? g : 0) = static_cast<Scalar>(weight);
      }
      ++g;
    }
    average_ = {weights_.value, group_ * !regrouping()};
    // Pooling changes the variance, and the next layer learns best on inputs of about 1.
    const Scalar mean_square = infer(sample).array().square().mean();
    gain_ = mean_square > Scalar{1} / 4096 ? 1 / std::sqrt(mean_square) : 1;
    average_.values = weights_.value *= gain_;
    optimiser_.add(weights_, false);
  }
  // The optimiser and the reader of rows point into this object.
  GroupLayer(const GroupLayer&) = delete;
  GroupLayer& operator=(const GroupLayer&) = delete;

  bool learns() const { return learns_ != Learns::nothing; }
  /// Until this ends, the weights are no pooling.
  bool regrouping() const { return weights_.value.cols() > 1; }

  /// A moving average of the weights, as nn::Learner keeps for the other layers.
  const Weights& average() const { return average_; }
  void restore(const Weights& weights) {
    average_ = weights;
    weights_.value = weights.values;
  }

  Batch infer(RowIndices rows) const { return pool(standardised_(rows), average_.values); }

  Batch forward(RowIndices rows) {
    batch_ = standardised_(rows);
    if (factors_.size() > 0) {
      Batch x = batch_;
      x += residual_noise<Scalar>(x.rowwise() - shift_.matrix().transpose(), factors_);
      batch_ = x.sparseView();
    }
    return pool(batch_, weights_.value);
  }

  /// Learns from the gradient of the last `forward`'s result.
  void step(const Batch& gradient, const Pace& pace, Scalar average_share) {
    backward(gradient);
    optimiser_.step();
    // Adam moves a weight by the rate times its gradient's mean over its spread. Over an epoch,
    // a weight thus outlasts the penalty if its gradient is this many standard errors from zero.
    // Noise is easier to fit where labels are rare or a feature may choose its group.
    const double evidence = learns_ == Learns::groups ? 1.5 : 2 - 1.5 * pace.balance;
    if (factors_.size() == 0) {
      shrink(weights_.value, rate_ * evidence / std::sqrt((std::max)(pace.batches, 32.0)));
    }
    if (regrouping())
      favour_largest_weights((std::min)(most_regrouping_steps, pace.epochs * pace.batches));
    average_.values += (weights_.value - average_.values) * average_share;
    shrink(average_.values, 1e-15);  // Or it would sink to denormals, which are slow.
  }

  /// The pooling that was learnt. Each group's weights get a length of 1, and `next`, the weights
  /// of the layer that follows, make up for that.
  Pooling finish(Batch& next) const {
    if (!learns()) {
      next *= gain_;
      return start_;
    }
    std::vector<Group> groups(start_.groups().size());
    for (Index j = 0; j < group_.size(); ++j) {
      groups.begin()[group_[j]].push_back({j, average_.values(j, 0)});
    }
    for (Index g = 0; Group & group : groups) {
      double length = 0;
      for (const Member& member : group) length = std::hypot(length, member.weight);
      if (group.size() == 1) length = group[0].weight;  // A feature on its own keeps its sign.
      for (Member& member : group) {
        member.weight = length != 0 ? member.weight / length : 1 / std::sqrt(group.size());
      }
      next.row(g++) *= static_cast<Scalar>(length);
    }
    return {std::move(groups), start_.standardisation()};
  }

 private:
  static constexpr double most_regrouping_steps = 2400;

  /// A column that stores a value in every row is centred, since its mean could dwarf its
  /// deviation. Centring would fill the others, so `shift_` is subtracted after pooling instead.
  template <class Table>
  void standardise_with(const Table& table) {
    const auto& [mean, deviation] = start_.standardisation();
    Eigen::ArrayX<Index> stored = Eigen::ArrayX<Index>::Zero(table.cols());
    for_each_entry(table, 0, table.rows(), [&](Index, Index j, Scalar) { ++stored[j]; });
    const Eigen::ArrayXd centre = (stored == table.rows()).select(mean, 0);
    const Eigen::ArrayXd inverse =
        deviation.unaryExpr([](double value) { return std::isnormal(value) ? 1 / value : 0; });
    shift_ = ((mean - centre) * inverse).template cast<Scalar>();
    standardised_ = [&table, centre, inverse](RowIndices rows) {
      SparseRows<Scalar> batch(std::ssize(rows), table.cols());
      Index entries = 0;
      for (const Index row : rows) entries += entry_count(table.innerVector(row));
      batch.resizeNonZeros(entries);
      int at = 0;
      for (Index i = 0; const Index row : rows) {
        for_each_entry(table, row, 1, [&](Index, Index j, Scalar value) {
          batch.innerIndexPtr()[at] = static_cast<int>(j);
          batch.valuePtr()[at++] = static_cast<Scalar>((value - centre[j]) * inverse[j]);
        });
        batch.outerIndexPtr()[++i] = at;
      }
      return batch;
    };
  }

  Batch pool(const SparseRows<Scalar>& x, const Batch& weights) const {
    Batch pooled(x.rows(), start_.width());
    Eigen::RowVectorX<Scalar> bias = Eigen::RowVectorX<Scalar>::Zero(pooled.cols());
    for (Index j = 0; j < x.cols(); ++j) {
      add_scaled(&bias[average_.first_group[j]], -shift_[j], &weights(j, 0));
    }
    for (Index i = 0; i < x.rows(); ++i) pooled.row(i) = bias;
    for_each_entry(x, 0, x.rows(), [&](Index i, Index j, Scalar value) {
      add_scaled(&pooled(i, average_.first_group[j]), value, &weights(j, 0));
    });
    return pooled;
  }

  void backward(const Batch& gradient) {
    Eigen::RowVectorX<Scalar> sums = Eigen::RowVectorX<Scalar>::Zero(gradient.cols());
    for (Index i = 0; i < gradient.rows(); ++i) sums += gradient.row(i);
    Batch& result = weights_.gradient;
    result.setZero(weights_.value.rows(), weights_.value.cols());
    for (Index j = 0; j < result.rows(); ++j) {
      add_scaled(&result(j, 0), -shift_[j], &sums[average_.first_group[j]]);
    }
    for_each_entry(batch_, 0, batch_.rows(), [&](Index i, Index j, Scalar value) {
      add_scaled(&result(j, 0), value, &gradient(i, average_.first_group[j]));
    });
  }

  /// Over as many values as a feature has weights.
  void add_scaled(Scalar* sums, Scalar factor, const Scalar* values) const {
    using Run = Eigen::ArrayX<Scalar>;
    if (const Index size = weights_.value.cols(); size > 1) {
      Eigen::Map<Run>(sums, size) += factor * Eigen::Map<const Run>(values, size);
    } else {
      *sums += factor * *values;
    }
  }

  /// Moves each value towards 0, and stops there.
  template <class Values>
  static void shrink(Values&& values, double amount) {
    values -= values.cwiseMax(static_cast<Scalar>(-amount)).cwiseMin(static_cast<Scalar>(amount));
  }

  void favour_largest_weights(double steps) {
    constexpr double last_penalty = 0.4;
    Batch& weights = weights_.value;
    const double penalty = rate_ * last_penalty * ++steps_ / steps;
    for (Index j = 0; j < weights.rows(); ++j) {
      if (int g = 0; weights.row(j).cwiseAbs().maxCoeff(&g) > 0) group_[j] = g;
      const Scalar largest = weights(j, group_[j]);
      shrink(weights.row(j), penalty);
      weights(j, group_[j]) = largest;
    }
    if (steps_ >= steps) end_regrouping();
  }

  void end_regrouping() {
    Batch own(group_.size(), 1);
    Eigen::ArrayXi sizes = Eigen::ArrayXi::Zero(start_.width());
    std::vector<std::pair<Scalar, Index>> lightest_first;
    for (Index j = 0; j < own.size(); ++j) {
      own(j) = weights_.value(j, group_[j]);
      ++sizes[group_[j]];
      lightest_first.emplace_back(std::abs(own(j)), j);
    }
    // A group that all features have left takes the one that another group will miss least.
    std::sort(lightest_first.begin(), lightest_first.end());
    auto spare = lightest_first.begin();
    for (int g = 0; g < sizes.size(); ++g) {
      if (sizes[g] > 0) continue;
      while (sizes[group_[spare->second]] < 2) ++spare;
      --sizes[std::exchange(group_[spare->second], g)];
      own(spare++->second) = 0;
    }
    restore({own, group_});
    optimiser_ = {rate_, 0};
    optimiser_.add(weights_, false);
  }

  Pooling start_;
  Batch factors_;
  Learns learns_;
  /// A weight that starts at 0 in another group has further to go.
  double rate_ = learns_ == Learns::groups ? 0.02 : 0.01;
  Eigen::ArrayXi group_;  ///< Where each feature has its largest weight.
  std::function<SparseRows<Scalar>(RowIndices)> standardised_;
  Eigen::ArrayX<Scalar> shift_;
  SparseRows<Scalar> batch_;
  nn::Parameter<Scalar> weights_;
  Weights average_;
  nn::AdamW<Scalar> optimiser_{rate_, 0};
  Scalar gain_ = 1;
  int steps_ = 0;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail

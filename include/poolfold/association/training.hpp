// Decides how long to train, and where to cut probabilities off, on held-out rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "poolfold/association/cutoff.hpp"
#include "poolfold/association/group_layer.hpp"
#include "poolfold/association/hold_out.hpp"
#include "poolfold/association/network_options.hpp"
#include "poolfold/association/nn/learner.hpp"
#include "poolfold/association/unknown.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association::detail {

/// Makes a dense batch of the given rows, so that a sparse table is never dense as a whole.
template <class Scalar>
using Source = std::function<nn::Batch<Scalar>(RowIndices)>;

/// Calls `take` on runs of at most `size` rows.
template <class Take>
void for_each_batch(RowIndices rows, std::size_t size, Take take) {
  for (std::size_t first = 0; first < rows.size(); first += size) {
    take(rows.subspan(first, (std::min)(size, rows.size() - first)));
  }
}

/// Rows at a time where no gradient is taken: enough for fast products, few enough for the cache.
inline constexpr std::size_t inference_rows = 256;

/// One thing to learn.
template <class Scalar>
struct Lesson {
  Source<Scalar> inputs;
  Source<Scalar> targets;  ///< In [0, 1], or negative where unknown.
  /// If set, it is where `inputs` come from, and it learns too.
  GroupLayer<Scalar>* groups = nullptr;
};

template <class Scalar>
class Trainer {
 public:
  Trainer(const SparseRows<Scalar>& labels, const NetworkOptions& options)
      : options_(options),
        random_(options.seed),
        rows_(hold_out(labels, options.validation, random_)) {
    const Eigen::ArrayXd shares = known_means(labels).template cast<double>();
    balance_ = (std::min)(4 * (shares * (1 - shares)).sum(), 1.0);
    // Rare labels give small gradients, against which the full decay would flatten the network.
    options_.weight_decay *= std::sqrt(balance_);
  }

  RowIndices training_rows() const { return rows_.training; }
  /// Some training rows, in random order.
  RowIndices some_rows(std::size_t most) const {
    return training_rows().first((std::min)(rows_.training.size(), most));
  }

  /// A new perceptron, trained. Its last layer gives logits.
  nn::Perceptron<Scalar> fit(const std::vector<Index>& hidden, const Lesson<Scalar>& lesson) {
    const double gain = 0.5 * stretch();  // Small first weights leave less noise to unlearn.
    nn::Perceptron<Scalar> layers;
    Index width = lesson.inputs({}).cols();
    for (const Index next : hidden) {
      layers.push_back(
          {nn::Dense<Scalar>::random(width, next, gain, random_), options_.activation});
      width = next;
    }
    const nn::Batch<Scalar> prior = prior_logits(lesson.targets);
    layers.push_back({nn::Dense<Scalar>::random(width, prior.cols(), gain, random_), {}});
    layers.back().dense.bias.value = prior;
    refine(layers, lesson);
    return layers;
  }

  /// Trains `layers` further: until the held-out rows stop improving, and then back to their best;
  /// or, after `use_all_rows`, for as long as the same call took in the rehearsal.
  void refine(nn::Perceptron<Scalar>& layers, const Lesson<Scalar>& lesson) {
    // Decay stands in for evidence, so it fades as rows grow.
    const double scarcity =
        (std::min)(std::sqrt(1000 / static_cast<double>(rows_.training.size())), 2.0);
    nn::Learner<Scalar> learner(layers, options_.dropout, options_.learning_rate,
                                options_.weight_decay * scarcity / (stretch() * stretch()));
    GroupLayer<Scalar>* const groups = lesson.groups;
    while (groups && groups->regrouping()) run_epoch(learner, lesson);
    layers = learner.average();
    if (rehearsed_) {
      for (int epoch = 0; epoch < best_epochs_.front(); ++epoch) run_epoch(learner, lesson);
      best_epochs_.erase(best_epochs_.begin());
      layers = learner.average();
      loss(layers, lesson, some_rows(1));  // To notice one that is no longer finite.
      return;
    }
    constexpr double least_gain = 3e-4;  // Of the loss; a smaller one does not restart patience.
    const RowIndices judged = judged_rows();
    const std::vector<Index> fixed(judged.begin(), judged.end());  // Epochs shuffle training rows.
    double best = loss(layers, lesson, fixed);
    typename GroupLayer<Scalar>::Weights best_groups;
    if (groups) best_groups = groups->average();
    best_epochs_.push_back(0);
    for (int epoch = 0, idle = 0; epoch < options_.epochs && idle < options_.patience; ++epoch) {
      run_epoch(learner, lesson);
      const double now = loss(learner.average(), lesson, fixed);
      idle = now < best * (1 - least_gain) ? 0 : idle + 1;
      if (now < best) {
        best = now;
        best_epochs_.back() = epoch + 1;
        layers = learner.average();
        if (groups) best_groups = groups->average();
      }
    }
    if (groups) groups->restore(best_groups);
    best_loss_ = best;
  }

  bool holds_rows_out() const { return !rows_.held_out.empty(); }
  /// Of the rehearsal's last `refine`.
  double best_loss() const { return best_loss_; }

  /// Ends the rehearsal and returns the held-out rows to training.
  void use_all_rows() {
    rows_.training.insert(rows_.training.end(), rows_.held_out.begin(), rows_.held_out.end());
    random_.shuffle(rows_.training);
    rehearsed_ = true;
  }

  /// The probability from which to predict a label: the best in the rehearsal, unless these layers
  /// would then predict some label far too often.
  double cutoff(const nn::Perceptron<Scalar>& layers, const Lesson<Scalar>& lesson) {
    if (!rehearsed_) {
      best_cutoff_ =
          best_cutoff(logits(layers, lesson, judged_rows()), lesson.targets(judged_rows()));
    }
    const RowIndices rows = some_rows(most_judged_rows);
    const double lowest = lowest_cutoff(logits(layers, lesson, rows), lesson.targets(rows));
    return 1 / (1 + std::exp(-(std::max)(best_cutoff_, lowest)));
  }

 private:
  /// A sigmoid's slope is a quarter of the others', so it needs four times their weights.
  double stretch() const { return options_.activation == Activation::sigmoid ? 4 : 1; }

  RowIndices judged_rows() const {
    return rows_.held_out.empty() ? some_rows(most_judged_rows) : rows_.held_out;
  }

  void run_epoch(nn::Learner<Scalar>& learner, const Lesson<Scalar>& lesson) {
    random_.shuffle(rows_.training);
    const auto size = std::clamp<std::size_t>(rows_.training.size() / 32, 16, 128);
    const double batches = static_cast<double>(rows_.training.size()) / static_cast<double>(size);
    GroupLayer<Scalar>* const groups = lesson.groups;
    for_each_batch(rows_.training, size, [&](RowIndices rows) {
      nn::Batch<Scalar> gradient;
      const bool both = groups && groups->learns();
      learner.step(both ? groups->forward(rows) : lesson.inputs(rows), lesson.targets(rows),
                   random_, both ? &gradient : nullptr);
      if (both)
        groups->step(gradient, {batches, options_.epochs, balance_}, learner.average_share());
    });
  }

  /// Starting from each label's frequency spares the first epochs from learning that most are rare.
  nn::Batch<Scalar> prior_logits(const Source<Scalar>& targets) const {
    Eigen::ArrayXd yes = Eigen::ArrayXd::Constant(targets({}).cols(), 0.5);
    Eigen::ArrayXd no = yes;
    for_each_batch(rows_.training, inference_rows, [&](RowIndices rows) {
      const Eigen::ArrayXXd batch = targets(rows).transpose().template cast<double>();
      for (Index i = 0; i < batch.cols(); ++i) {
        yes += batch.col(i).cwiseMax(0.0);
        no += 1 - batch.col(i).abs();
      }
    });
    return (yes / no).log().matrix().transpose().template cast<Scalar>();
  }

  static nn::Batch<Scalar> logits(const nn::Perceptron<Scalar>& layers,
                                  const Lesson<Scalar>& lesson, RowIndices rows) {
    nn::Batch<Scalar> result(std::ssize(rows), layers.back().dense.outputs());
    for_each_batch(rows, inference_rows, [&](RowIndices some) {
      result.middleRows(some.data() - rows.data(), std::ssize(some)) =
          nn::infer(layers, lesson.inputs(some));
    });
    return result;
  }

  static double loss(const nn::Perceptron<Scalar>& layers, const Lesson<Scalar>& lesson,
                     RowIndices rows) {
    double sum = 0;
    for_each_batch(rows, inference_rows, [&](RowIndices some) {
      sum += nn::binary_cross_entropy(logits(layers, lesson, some), lesson.targets(some)) *
             static_cast<double>(some.size());
    });
    if (!std::isfinite(sum)) {
      fail<std::runtime_error>("the loss is no longer finite; try a lower learning_rate");
    }
    return sum;
  }

  NetworkOptions options_;
  nn::Random random_;
  Split rows_;
  double balance_ = 1;
  std::vector<int> best_epochs_;  ///< One for each call of `refine` in the rehearsal.
  double best_cutoff_ = 0;        ///< As a logit.
  double best_loss_ = 0;
  bool rehearsed_ = false;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::association::detail

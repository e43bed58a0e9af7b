#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <optional>
#include <utility>

#include "poolfold/association/feature_pooling.hpp"
#include "poolfold/association/fit.hpp"
#include "poolfold/association/labels.hpp"
#include "poolfold/association/network_options.hpp"
#include "poolfold/association/steps.hpp"
#include "poolfold/association/training.hpp"
#include "poolfold/association/unknown.hpp"

namespace poolfold::inline POOLFOLD_TARGET::association {

/// The bidirectional network, a multi-label classifier:
/// features -> pooled features -> hidden layers [-> pooled labels -> decoder] -> labels.
///
///     const auto network = Network<float>::fit(samples, labels, {.features = {.width = 20}});
///     const Metrics score = metrics(test_labels, network.predict(test_samples));
///
/// A fitted network is an immutable value, safe to share between threads.
template <std::floating_point Scalar = float>
class Network {
 public:
  using Batch = nn::Batch<Scalar>;

  /// `labels` holds 0, 1, and NaN where unknown; it may be dense or sparse and of any scalar type.
  template <Samples T, class Labels>
  static Network fit(const T& samples, const Labels& labels, const NetworkOptions& options = {}) {
    detail::check_table("samples", samples);
    detail::check_size("labels", "rows", labels.rows(), samples.rows());
    options.check(samples.cols(), labels.cols());
    const SparseRows<Scalar> y = detail::binary_label_rows(labels).template cast<Scalar>();
    auto x = detail::feature_rows<Scalar>(samples, options.square_root);
    std::vector<Step> steps = options.steps ? detail::find_steps(x, y) : std::vector<Step>{};
    detail::apply_steps(steps, x);
    Network network = fit_rows(x, y, options);
    network.steps_ = std::move(steps);
    return network;
  }

  /// The pooled features, which are what the hidden layers see.
  template <Samples T>
  Batch pooled(const T& samples) const {
    return feature_pooling_(inputs(samples));
  }

  /// One row a sample, one column a label.
  template <Samples T>
  Batch probabilities(const T& samples) const {
    const auto x = inputs(samples);
    Batch result(x.rows(), label_count());
    const Index work = x.rows() * parameter_count() / 32;
    nn::for_each_piece(x.rows(), detail::inference_rows, work, [&](Index first, Index rows) {
      Batch logits = nn::infer(layers_, feature_pooling_(x.middleRows(first, rows)));
      nn::activate(Activation::sigmoid, logits);
      result.middleRows(first, rows) = logits;
    });
    detail::check_finite("probabilities", result);  // Huge samples or weights can overflow.
    return result;
  }

  /// Whether each probability reaches `cutoff()`.
  template <Samples T>
  nn::Batch<bool> predict(const T& samples) const {
    return probabilities(samples).array() >= static_cast<Scalar>(cutoff_);
  }

  /// Its input is the features, or their square roots if `square_root()`, after `steps()`.
  const Pooling& feature_pooling() const { return feature_pooling_; }
  /// Empty unless some labels were pooled.
  const std::optional<Pooling>& label_pooling() const { return label_pooling_; }
  bool square_root() const { return square_root_; }
  const std::vector<Step>& steps() const { return steps_; }
  double cutoff() const { return cutoff_; }
  Index label_count() const { return layers_.back().dense.outputs(); }

  /// The weights and biases of the dense layers, the decoder's included.
  Index parameter_count() const {
    Index count = 0;
    for (const auto& layer : layers_) count += (layer.dense.inputs() + 1) * layer.dense.outputs();
    return count;
  }

  void save(std::ostream& out) const {
    archive::Writer writer;
    writer.integer(square_root_);
    writer.real(cutoff_);
    feature_pooling_.write(writer);
    writer.integer(label_pooling_.has_value());
    if (label_pooling_) label_pooling_->write(writer);
    writer.integer(std::ssize(layers_));
    for (const auto& [dense, activation] : layers_) {
      writer.integer(dense.outputs());
      writer.integer(static_cast<Index>(activation));
      writer.reals(dense.weights.value);
      writer.reals(dense.bias.value);
    }
    writer.integer(std::ssize(steps_));
    for (const auto& [column, threshold, height] : steps_) {
      writer.integer(column);
      writer.real(threshold);
      writer.real(height);
    }
    writer.save(out, format);
  }

  /// Throws FormatError unless the stream continues with a whole network, of either scalar type.
  static Network load(std::istream& in) { return archive::Reader(in, format).whole(read); }

 private:
  using Lesson = detail::Lesson<Scalar>;

  static constexpr archive::Format format{"network", 2};

  Network(Pooling feature_pooling, bool square_root)
      : feature_pooling_(std::move(feature_pooling)), square_root_(square_root) {}

  static Network read(archive::Reader& reader) {
    const bool square_root = reader.integer("the square-root flag", 0, 1) != 0;
    const double cutoff = reader.real();
    if (cutoff < 0 || cutoff > 1) reader.damaged("the cut-off is no probability");
    Network network(Pooling::read(reader), square_root);
    network.cutoff_ = cutoff;
    if (reader.integer("the label-pooling flag", 0, 1) != 0) {
      network.label_pooling_ = Pooling::read(reader);
    }
    Index inputs = network.feature_pooling_.width();
    for (Index left = reader.count("the number of layers"); left > 0; --left) {
      const Index outputs = reader.integer("a layer's width", 1, max_columns);
      const auto activation = static_cast<Activation>(reader.integer("an activation", 0, 3));
      network.layers_.push_back(
          {{{reader.reals<Batch>(inputs, outputs)}, {reader.reals<Batch>(1, outputs)}},
           activation});
      inputs = outputs;
    }
    if (network.layers_.empty()) reader.damaged("it has no layers");
    const Index last = network.feature_pooling_.input_width() - 1;
    for (Index left = reader.version() < 2 ? 0 : reader.count("the number of steps"); left > 0;
         --left) {
      network.steps_.push_back(
          {reader.integer("a step's column", 0, last), reader.real(), reader.real()});
    }
    if (network.label_pooling_) {
      detail::check_size("label pooling", "columns", network.label_pooling_->input_width(), inputs);
    }
    return network;
  }

  template <Samples T>
  auto inputs(const T& samples) const {
    detail::check_size("samples", "columns", samples.cols(), feature_pooling_.input_width());
    auto x = detail::feature_rows<Scalar>(samples, square_root_);
    detail::apply_steps(steps_, x);
    return x;
  }

  /// A rehearsal, in which not even the feature pooling sees the held-out rows, finds the epochs
  /// and the cut-off. The network that is kept then learns from every row. Both have one label
  /// pooling, and so the same stages.
  template <class Table>
  static Network fit_rows(const Table& x, const SparseRows<Scalar>& y,
                          const NetworkOptions& options) {
    std::optional<Pooling> label_pooling;
    if (options.labels) label_pooling = fit_labels(y, *options.labels);
    if (label_pooling && label_pooling->width() == y.cols()) label_pooling.reset();
    std::optional<detail::Learns> learns;
    Index width = 0;
    const auto fit_once = [&](detail::Trainer<Scalar>& trainer, bool with_factors) {
      const RowIndices rows = trainer.training_rows();
      detail::Start<Scalar> start =
          with_factors ? detail::start_from_factors(take_rows(x, rows), take_rows(y, rows), width)
                       : detail::Start<Scalar>{detail::pool_features(take_rows(x, rows),
                                                                     take_rows(y, rows), options)};
      Network network(start.pooling, options.square_root);
      network.label_pooling_ = label_pooling;
      width = start.pooling.width();
      if (!learns) learns = network.what_to_learn(y.cols(), options);
      detail::GroupLayer<Scalar> groups(x, std::move(start),
                                        trainer.some_rows(4 * detail::inference_rows), *learns);
      nn::with_serial_products(nn::least_parallel_work,
                               [&] { network.train(trainer, groups, y, options); });
      return network;
    };
    detail::Trainer<Scalar> plain(y, options);
    detail::Trainer<Scalar> factored = plain;  // It holds out the same rows.
    Network rehearsal = fit_once(plain, false);
    if (!plain.holds_rows_out()) return rehearsal;
    bool with_factors = false;
    if (learns == detail::Learns::weights && rehearsal.may_gain_by_factors(x.rows(), options)) {
      fit_once(factored, true);
      with_factors = factored.best_loss() < plain.best_loss();
    }
    detail::Trainer<Scalar>& winner = with_factors ? factored : plain;
    winner.use_all_rows();
    return fit_once(winner, with_factors);
  }

  static bool is_paired(const NetworkOptions& options) {
    return options.features.threshold || options.features.layers;
  }

  /// Factors help where the rows are too few to settle a weight for each feature. They harm where
  /// the labels follow something else, so a second rehearsal has to tell.
  bool may_gain_by_factors(Index rows, const NetworkOptions& options) const {
    constexpr Index ample_rows_per_feature = 20;
    constexpr Index most_values = 1 << 22;  // Finding them takes a dense copy of the table.
    const Index features = feature_pooling_.input_width();
    return options.pooling == FeaturePooling::label_aware && !is_paired(options) &&
           feature_pooling_.width() < features && rows < ample_rows_per_feature * features &&
           rows * features <= most_values && !detail::is_wide(rows, features);
  }

  /// Moving features between groups pays where labels outnumber the groups and compete for them.
  /// Elsewhere the freedom only fits noise. Groups that the user asked to be paired stay as they
  /// are.
  detail::Learns what_to_learn(Index labels, const NetworkOptions& options) const {
    if (options.pooling == FeaturePooling::published) return detail::Learns::nothing;
    const Index width = feature_pooling_.width();
    const bool crowded = width < labels && width < feature_pooling_.input_width();
    constexpr Index most_weights = 1 << 20;  // Every step visits each feature in each group.
    const bool affordable = width * feature_pooling_.input_width() <= most_weights;
    return crowded && affordable && !is_paired(options) ? detail::Learns::groups
                                                        : detail::Learns::weights;
  }

  void train(detail::Trainer<Scalar>& trainer, detail::GroupLayer<Scalar>& groups,
             const SparseRows<Scalar>& y, const NetworkOptions& options) {
    const Eigen::ArrayX<Scalar> unknown =
        Eigen::ArrayX<Scalar>::Constant(y.cols(), nn::unknown_target);
    const Lesson whole{[&](RowIndices rows) { return groups.infer(rows); },
                       [&](RowIndices rows) {
                         return Batch(detail::with_unknown_as(take_rows(y, rows), unknown));
                       },
                       &groups};
    if (label_pooling_) {
      const auto pooled = [&](RowIndices rows) { return pool_targets(whole.targets(rows)); };
      layers_ = trainer.fit(options.hidden, {whole.inputs, pooled, &groups});
      // The decoder learns from predicted pooled labels, since those are what it will be given.
      const auto predicted = [&](RowIndices rows) {
        return nn::infer(layers_, whole.inputs(rows));
      };
      const nn::Perceptron<Scalar> decoder =
          trainer.fit(options.decoder, {predicted, whole.targets});
      layers_.insert(layers_.end(), decoder.begin(), decoder.end());
      trainer.refine(layers_, whole);
    } else {
      layers_ = trainer.fit(options.hidden, whole);
    }
    cutoff_ = options.cutoff ? *options.cutoff : trainer.cutoff(layers_, whole);
    feature_pooling_ = groups.finish(layers_.front().dense.weights.value);
  }

  /// A pooled label is unknown if any of its members is.
  Batch pool_targets(const Batch& targets) const {
    Batch pooled = (*label_pooling_)(targets);
    if (targets.size() == 0 || targets.minCoeff() >= 0) return pooled;
    for (Index g = 0; const Group& group : label_pooling_->groups()) {
      for (const Member& member : group) {
        for (Index i = 0; i < targets.rows(); ++i) {
          if (targets(i, member.column) < 0) pooled(i, g) = nn::unknown_target;
        }
      }
      ++g;
    }
    return pooled;
  }

  Pooling feature_pooling_;
  std::optional<Pooling> label_pooling_;
  nn::Perceptron<Scalar> layers_;
  bool square_root_;
  std::vector<Step> steps_;
  double cutoff_ = 0.5;
};

}  // namespace poolfold::inline POOLFOLD_TARGET::association

#include <cmath>

#include "association/tables.hpp"

namespace {

using Network = pa::Network<float>;

struct Task {
  MatrixXf samples;
  Eigen::MatrixXi labels;
};

/// Three hidden causes, each seen through four noisy features and deciding two opposed labels.
Task make_task(Eigen::Index rows, std::uint64_t seed) {
  const MatrixXd causes = support::noise(rows, 3, seed);
  Task task{(causes.replicate(1, 4) + 0.2 * support::noise(rows, 12, seed + 1)).cast<float>(),
            Eigen::MatrixXi(rows, 6)};
  task.labels << (causes.array() > 0.2).cast<int>(), (causes.array() < 0).cast<int>();
  return task;
}

double held_out_f1(const Network& network) {
  const Task test = make_task(400, 50);
  return pa::metrics(test.labels, network.predict(test.samples)).micro_f1;
}

TEST(Metrics, MatchAHandCount) {
  const Eigen::MatrixXi truth{{1, 0, 0}, {1, 1, 0}, {0, 1, 0}, {1, 0, 0}};
  const MatrixXf guess{{1, 1, 0}, {0, 1, 0}, {0, 0, 0}, {1, 0, 0}};
  pa::Tally halves(3);
  halves.add(truth.topRows(1), guess.topRows(1)).add(truth.bottomRows(3), guess.bottomRows(3));
  for (const pa::Metrics& score : {pa::metrics(truth, guess), halves.metrics()}) {
    EXPECT_DOUBLE_EQ(score.accuracy, 9.0 / 12);
    EXPECT_DOUBLE_EQ(score.micro_f1, 6.0 / 9);
    EXPECT_DOUBLE_EQ(score.macro_f1, (0.8 + 0.5 + 0) / 3);
  }
  EXPECT_EQ(pa::metrics(0 * truth, 0 * truth).micro_f1, 0);
  EXPECT_REFUSED(pa::metrics(truth, guess.topRows(2)), "expected 4 rows, got 2");
  EXPECT_REFUSED(pa::metrics(truth, guess / 2), "is 0.5, not 0 or 1");
}

TEST(Metrics, LeaveOutUnknownLabels) {
  const float unknown = std::nanf("");
  const MatrixXf truth{{1, unknown}, {unknown, unknown}, {0, unknown}, {1, unknown}};
  const pa::Metrics score = pa::metrics(truth, MatrixXf{{1, 1}, {1, 0}, {1, 0}, {1, 1}});
  EXPECT_DOUBLE_EQ(score.accuracy, 2.0 / 3);
  EXPECT_DOUBLE_EQ(score.micro_f1, 0.8);
  EXPECT_DOUBLE_EQ(score.macro_f1, 0.8);
}

TEST(Network, LearnsWithEveryActivation) {
  const Task task = make_task(500, 1);
  for (const auto activation :
       {pa::Activation::relu, pa::Activation::sigmoid, pa::Activation::tanh}) {
    const auto network = Network::fit(
        task.samples, task.labels,
        {.features = {.width = 3}, .hidden = {32, 16}, .activation = activation, .epochs = 40});
    EXPECT_GT(held_out_f1(network), 0.93);
    EXPECT_EQ(network.feature_pooling().width(), 3);
    EXPECT_FALSE(network.label_pooling());
    EXPECT_EQ(network.parameter_count(), 4 * 32 + 33 * 16 + 17 * 6);
  }
}

TEST(Network, LearnsWhatNoLinearModelCan) {
  const MatrixXf x = support::noise(1200, 2, 2).cast<float>();
  const Eigen::MatrixXi y = (x.col(0).array() * x.col(1).array() > 0).cast<int>();
  const auto network = Network::fit(x.topRows(800), y.topRows(800), {.epochs = 30});
  EXPECT_GT(pa::metrics(y.bottomRows(400), network.predict(x.bottomRows(400))).accuracy, 0.95);
}

TEST(Network, PoolsBothEndsAndDecodes) {
  const Task task = make_task(500, 3);
  auto options = pa::NetworkOptions::paper();
  options.features.threshold = options.labels->threshold = 0.5;
  options.hidden = {16};
  options.decoder = {32, 24};
  options.epochs = 30;
  const auto network =
      Network::fit(pa::SparseRows<float>(task.samples.sparseView()), task.labels, options);
  EXPECT_EQ(network.feature_pooling().width(), 3);
  ASSERT_TRUE(network.label_pooling());
  EXPECT_EQ(network.label_pooling()->groups()[0], (pa::Group{{0, 0.5}, {3, -0.5}}));
  EXPECT_EQ(network.parameter_count(), 4 * 16 + 17 * 3 + 4 * 32 + 33 * 24 + 25 * 6);
  EXPECT_EQ(network.cutoff(), 0.5);
  EXPECT_GT(held_out_f1(network), 0.9);
  EXPECT_EQ(support::loaded<Network>(support::saved(network)).probabilities(task.samples),
            network.probabilities(task.samples));
}

TEST(Network, TheTunedCutoffFindsARareLabel) {
  // The label is never more likely than not, so a cut-off of 0.5 would never predict it.
  const MatrixXf draws = support::noise(3000, 3, 4).cast<float>();
  const Eigen::MatrixXi y =
      (draws.col(0).array() > 0.6F && draws.col(2).array() > 0.4F).cast<int>();
  const auto network = Network::fit(draws.leftCols(2), y, {.hidden = {16}, .epochs = 20});
  EXPECT_LT(network.cutoff(), 0.4);
  EXPECT_GT(pa::metrics(y, network.predict(draws.leftCols(2))).micro_f1, 0.38);
}

TEST(Network, FindsRareLabelsThatOneFeatureDecides) {
  MatrixXf x = support::noise(6000, 12, 7).cast<float>();
  x.col(1).array() += 1;  // Its low end is on the near side of 0.
  Eigen::MatrixXi y(6000, 5);
  y << (x.col(0).array() > 0.98F).cast<int>(), (x.col(1).array() < 0.04F).cast<int>(),
      (x.col(3).array().abs() > 0.98F).cast<int>(), (x.col(4).array().abs() < 0.02F).cast<int>(),
      (x.col(2).array() > 0).cast<int>();
  const auto network =
      Network::fit(x.topRows(2000), y.topRows(2000), {.hidden = {32}, .epochs = 30});
  ASSERT_EQ(network.steps().size(), 6);
  const auto predicted = network.predict(x.bottomRows(4000));
  EXPECT_GT(pa::metrics(y.bottomRows(4000), predicted).macro_f1, 0.95);
  const auto loaded = support::loaded<Network>(support::saved(network));
  EXPECT_EQ(loaded.predict(pa::SparseRows<float>(x.bottomRows(4000).sparseView())), predicted);
}

TEST(Network, DoesNotPredictARareLabelEverywhere) {
  const MatrixXf x = support::noise(400, 12, 8).cast<float>();
  Eigen::MatrixXi y = Eigen::MatrixXi::Zero(400, 1);
  y.topRows(5).setOnes();
  const auto network = Network::fit(x, y, {.hidden = {32}, .epochs = 20});
  EXPECT_TRUE(network.steps().empty());
  EXPECT_LT(network.predict(x).count(), 20);
}

TEST(Network, UnknownLabelsAreLeftOutOfTheLoss) {
  // Taken for 0, they would hold every probability below a half.
  const Task task = make_task(600, 9);
  const MatrixXf y =
      (support::noise(600, 6, 11).array() > 0.3).select(task.labels.cast<float>(), std::nanf(""));
  pa::NetworkOptions options{.hidden = {32}, .epochs = 30, .cutoff = 0.5};
  EXPECT_GT(held_out_f1(Network::fit(task.samples, y, options)), 0.9);
  options.labels = {.width = 3};
  EXPECT_GT(held_out_f1(Network::fit(task.samples, y, options)), 0.9);
}

TEST(Network, TrainsTheWeightsOfItsGroups) {
  // The label follows x0 alone. x1 is x0 plus x2, so the covariances give it a large weight.
  MatrixXf x = support::noise(1000, 3, 12).cast<float>();
  x.col(1) = x.col(0) + x.col(2);
  const Eigen::MatrixXi y = (x.col(0).array() > 0).cast<int>();
  const pa::NetworkOptions options{.features = {.width = 1}, .hidden = {16}, .epochs = 30};
  EXPECT_GT(pa::metrics(y, Network::fit(x, y, options).predict(x)).accuracy, 0.97);
}

TEST(Factors, SpanTheCausesAndSurviveTheNoise) {
  using Batch = poolfold::nn::Batch<float>;
  const Batch loadings = support::noise(2, 40, 13).cast<float>();
  const Batch x = support::noise(50, 2, 14).cast<float>() * loadings +
                  (0.05 * support::noise(50, 40, 15)).cast<float>();
  const Batch factors = pa::detail::principal_directions(x, 2);
  const auto residual = [&](const Batch& rows) {
    const Batch scores = rows * factors.transpose();
    return Batch(rows - scores * factors);
  };
  EXPECT_LT(residual(loadings).norm(), 0.05 * loadings.norm());
  const Batch noisy = x + pa::detail::residual_noise(x, factors);
  EXPECT_LT((noisy - x - residual(noisy - x)).norm(), 1e-4);
  EXPECT_NEAR(residual(noisy).norm() / residual(x).norm(), 1, 0.05);
  EXPECT_NEAR(residual(noisy).cwiseProduct(residual(x)).sum() / residual(x).squaredNorm(), 0.4,
              0.1);
}

TEST(Network, LeansOnFactorsOnlyWhereTheLabelsFollowThem) {
  // Each of 150 features sees two causes through noise, and there are few rows to learn from.
  const MatrixXd causes = support::noise(100, 2, 13);
  const MatrixXf x =
      (0.6 * causes * support::noise(2, 150, 14) + support::noise(100, 150, 15)).cast<float>();
  pa::NetworkOptions options{.features = {.width = 2}, .hidden = {16}, .epochs = 30};
  const auto in_first_group = [](const pa::Pooling& pooling) {
    std::vector<Index> columns;
    for (const pa::Member& member : pooling.groups()[0]) columns.push_back(member.column);
    return columns;
  };
  // Here training moves no feature, so the groups show which start won the rehearsal.
  const auto factors_win = [&](const Eigen::MatrixXi& y, std::uint64_t seed) {
    options.seed = seed;
    return in_first_group(Network::fit(x, y, options).feature_pooling()) !=
           in_first_group(pa::fit_features(x, y, options));
  };
  // Twenty held-out rows now and then pick the worse of two good starts.
  const Eigen::MatrixXi by_causes = (causes.array() > 0).cast<int>();
  EXPECT_TRUE(factors_win(by_causes, 1) || factors_win(by_causes, 2) || factors_win(by_causes, 3));
  EXPECT_FALSE(factors_win((x.leftCols(2).array() > 0).cast<int>(), 1));
}

TEST(Network, OneSeedGivesOneNetworkFittedOnEveryRow) {
  const Task task = make_task(100, 5);
  pa::NetworkOptions options{.features = {.width = 5}, .hidden = {400, 64}, .epochs = 3};
  const auto fit = [&] { return Network::fit(task.samples, task.labels, options); };
  const std::string first = support::saved(fit());
  const int threads = Eigen::nbThreads();
  Eigen::setNbThreads(threads == 1 ? 3 : 1);
  EXPECT_EQ(support::saved(fit()), first);
  Eigen::setNbThreads(threads);
  EXPECT_LT(
      support::gap(fit().feature_pooling().standardisation().mean,
                   pa::fit_features(task.samples, task.labels, options).standardisation().mean),
      1e-6);
  options.seed = 1;
  EXPECT_NE(support::saved(fit()), first);
}

TEST(Network, SurvivesTwoRowsAndConstantColumns) {
  const auto network = Network::fit(MatrixXf::Ones(2, 3), Eigen::MatrixXi::Zero(2, 2));
  EXPECT_EQ(network.predict(MatrixXf::Ones(4, 3)).count(), 0);
  EXPECT_EQ(network.predict(MatrixXf(0, 3)).rows(), 0);
}

TEST(Network, NamesBadInput) {
  Task task = make_task(40, 6);
  const auto fit = [&](const pa::NetworkOptions& options) {
    return Network::fit(task.samples, task.labels, options);
  };
  EXPECT_REFUSED(fit({.hidden = {0}}), "hidden");
  EXPECT_REFUSED(fit({.decoder = {}}), "decoder: needs at least one");
  EXPECT_REFUSED(fit({.dropout = 1}), "dropout: must be in [0, 1), got 1");
  EXPECT_REFUSED(fit({.epochs = 0}), "epochs");
  EXPECT_REFUSED(Network::fit(task.samples, task.labels.topRows(39)), "expected 40 rows, got 39");
  EXPECT_THAT(support::error_of<std::runtime_error>(
                  [&] { fit({.learning_rate = 1e30, .weight_decay = 0}); }),
              testing::HasSubstr("lower learning_rate"));
  const Network network = fit({.epochs = 1});
  EXPECT_REFUSED(network.predict(task.samples.leftCols(11)), "expected 12 columns, got 11");
  task.samples(31, 4) = std::nanf("");
  EXPECT_REFUSED(network.predict(task.samples), "row 31, column 4 is NaN");
  EXPECT_REFUSED(fit({}), "row 31, column 4 is NaN");
}

TEST(Network, RefusesToReturnProbabilitiesThatOverflowed) {
  // Two hidden units reach infinity, and the output is their difference.
  pa::archive::Writer writer;
  writer.integer(0);
  writer.real(0.5);
  pa::Pooling({{{0, 1.0}}}, pa::Standardisation::none(1)).write(writer);
  for (const Index field : {0, 2, 2, 0}) writer.integer(field);
  for (const double value : {1e30, 1e30, 0.0, 0.0}) writer.real(value);
  for (const Index field : {1, 0}) writer.integer(field);
  for (const double value : {1, -1, 0}) writer.real(value);
  std::stringstream file;
  writer.save(file, {"network", 1});
  const Network network = Network::load(file);
  EXPECT_EQ(network.probabilities(MatrixXf::Zero(1, 1))(0), 0.5);
  EXPECT_REFUSED(network.predict(MatrixXf{{0}, {1e30F}}), "probabilities: row 1, column 0 is NaN");
}

TEST(Network, VersionOneLoadsInEitherScalarType) {
  // Trained so that labels 0 and 1 are x0 > 0 and its opposite, and label 2 is x1 > 0.
  const std::string bytes = support::contents_of(SAVED_FOLDER "/network.v1");
  const MatrixXd x{{0.8, -0.8, 0.8}, {-0.8, 0.8, -0.8}};
  const MatrixXd expected{{0.840800, 0.152760, 0.211703}, {0.168447, 0.838677, 0.790297}};
  EXPECT_LT(support::gap(support::loaded<Network>(bytes).probabilities(x).cast<double>(), expected),
            1e-5);
  EXPECT_LT(support::gap(support::loaded<pa::Network<double>>(bytes).probabilities(x), expected),
            1e-5);
  support::expect_damage_is_refused<Network>(bytes);
}

}  // namespace

#include <poolfold/masks.hpp>

#include "family/helpers.hpp"

namespace family {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

const pf::Pool mean{pf::Average{}, pf::Global<1>{}, pf::Layout::channels_last};
const pf::Pool largest{pf::Max{}, pf::Global<1>{}, pf::Layout::channels_last};
// Two samples of three tokens with two features.
const Rows<3> tokens = filled(Rows<3>(2, 3, 2), {not_a_number, 9, 1, 2, 3, 6, 4, 0, 5, 1, 9, 2});

TEST(Mask, LeavesOutElementsWhateverTheirValue) {
  const auto real = filled(Rows<3, bool>(2, 3, 1), {0, 1, 1, 0, 0, 0});
  const auto x = pf::with_mask(tokens, real);
  pf::Saved saved;
  const Rows<3> y = mean.forward(x, saved);
  EXPECT_THAT(values(y), ElementsAre(2, 4, 0, 0));
  EXPECT_THAT(values(mean.backward(x, filled(y, {2, 4, not_a_number, 1}), saved)),
              ElementsAre(0, 0, 1, 2, 1, 2, 0, 0, 0, 0, 0, 0));
  largest.forward(x, saved);
  EXPECT_THAT(values(largest.indices(x, saved)), ElementsAre(2, 2, -1, -1));
}

TEST(Mask, MayBeAnExpressionAndNestsWithOtherWrappers) {
  EXPECT_THAT(values(mean(pf::with_mask(tokens, tokens > 2.0F))), ElementsAre(3, 7.5, 6, 0));
  EXPECT_THAT(values(mean(pf::skipping_nan(tokens))),
              Pointwise(DoubleNear(1e-6), {2.0, 17.0 / 3, 6.0, 1.0}));
  EXPECT_THAT(values(mean(pf::skipping_nan(pf::with_lengths(tokens, std::array{2, 1})))),
              ElementsAre(1, 5.5, 4, 0));
}

// Without its weight, the gradient of the second element is past the range of float.
TEST(Weights, BringAGradientBackIntoRange) {
  const auto gradient = [](auto rule, float small, float dy) {
    const pf::Pool pool{rule, pf::Global<1>{}};
    const Eigen::VectorXf x{{1e30F, small}};
    const Eigen::VectorXf weights{{0x1p-30F, 0x1p-100F}};
    pf::Saved saved;
    pool.forward(pf::with_weights(x, weights), saved);
    return pool.backward(pf::with_weights(x, weights), Eigen::VectorXf{{dy}}, saved)[1];
  };
  const double share = 0x1p-70;
  EXPECT_NEAR(gradient(pf::LHalf{}, 1e-30F, 1e12F) / (1e42 * 0x1p-100), 1, 1e-5);
  EXPECT_NEAR(gradient(pf::PowerMean{0.5}, 1e-10F, 1e20F) / (1e40 * share), 1, 1e-5);
  EXPECT_NEAR(gradient(pf::Average{}, 1, 1e35F) / (1e35 * share), 1, 1e-5);
}

TEST(Mask, NeverWinsATieWithARealInfinity) {
  const float low = -std::numeric_limits<float>::infinity();
  const Eigen::VectorXf x{{5, low, 7, 1}};
  const Eigen::Matrix<bool, 4, 1> real{false, true, false, false};
  const pf::Pool pool{pf::Max{}, pf::Window<1>{.size = 2}};
  pf::Saved saved;
  EXPECT_THAT(values(pool.forward(pf::with_mask(x, real), saved)), ElementsAre(low, 0));
  EXPECT_THAT(values(pool.indices(pf::with_mask(x, real), saved)), ElementsAre(1, -1));
}

TEST(Weights, CountAnElementThatOftenAndHaveAGradient) {
  const auto w = filled(Rows<3>(2, 3, 1), {0, 3, 1, 1, 1, 2});
  const auto x = pf::with_weights(tokens, w);
  pf::Saved saved;
  const Rows<3> y = mean.forward(x, saved);
  EXPECT_THAT(values(y), ElementsAre(1.5, 3, 6.75, 1.25));
  const auto dy = filled(y, {4, 0, 0, 4});
  EXPECT_THAT(values(mean.backward(x, dy, saved)), ElementsAre(0, 0, 3, 0, 1, 0, 0, 1, 0, 1, 0, 2));
  const Rows<3> dw = mean.weight_gradient(x, dy, saved);
  EXPECT_EQ(dw.dimension(2), 1);
  EXPECT_THAT(values(dw), ElementsAre(0, -0.5, 1.5, -1.25, -0.25, 0.75));
}

TEST(Weights, AreRefusedByPlaceOrAxisBeforeAnythingIsWritten) {
  Rows<3> y(2, 1, 2);
  y.setConstant(7);
  const auto with = [&](const Rows<3>& w) { mean(pf::with_weights(tokens, w), y); };
  expect_refusal("the weight at (0, 2, 0) is -1", [&] {
    with(filled(Rows<3>(1, 3, 1), {1, 0, -1}));
  });
  expect_refusal("the weight at (1, 0, 0) is nan", [&] {
    with(filled(Rows<3>(2, 1, 1), {1, not_a_number}));
  });
  expect_refusal("the weight at (0, 0, 0) is inf",
                 [&] { with(filled(Rows<3>(1, 1, 1), {HUGE_VAL})); });
  expect_refusal("weights has the length 2 on axis 1", [&] {
    with(filled(Rows<3>(1, 2, 1), {1, 1}));
  });
  expect_refusal("mask has the length 3 on axis 2",
                 [&] { mean(pf::with_mask(tokens, Rows<3, bool>(1, 1, 3)), y); });
  expect_refusal("y overlaps weights", [&] { with(y); });
  EXPECT_THAT(values(y), ElementsAre(7, 7, 7, 7));

  const auto w = filled(Rows<3>(1, 1, 1), {1});
  const auto under = [&](auto rule) {
    pf::Pool{rule, pf::Global<1>{}}(pf::with_weights(tokens, w));
  };
  expect_refusal("the rule max does not take weights", [&] { under(pf::Max{}); });
  expect_refusal("with count_padding", [&] { under(pf::Average{.count_padding = true}); });
  expect_refusal("at an infinite p", [&] { under(pf::Lp{HUGE_VAL}); });
  pf::Saved saved;
  mean.forward(pf::with_weights(tokens, w), saved);
  expect_refusal("masks or weights", [&] { mean.backward(tokens, y, saved); });
}

TEST(Lengths, MakeAdaptiveBinsIndependentOfThePadding) {
  const pf::Pool halves{pf::Average{}, pf::Adaptive<1>{.output = 2}};
  const Eigen::VectorXf padded{{1, 3, 5, 7, 100, 100, 100}};
  EXPECT_THAT(values(halves(pf::with_lengths(padded, std::array{4}))), ElementsAre(2, 6));
}

TEST(Mask, AllocatesNothingOnceWarm) {
  const Rows<3> x = shuffled(Rows<3>(4, 50, 20));
  const Rows<3, bool> real = x > 900.0F;
  const pf::Pool sliding{pf::Average{}, pf::Window<1>{.size = 3}};
  for (const auto& step : {std::function<void()>([&, y = Rows<3>(4, 1, 20)]() mutable {
                             mean(pf::with_mask(x, real), y);
                           }),
                           std::function<void()>([&, y = Rows<3>(4, 50, 6)]() mutable {
                             sliding(pf::with_mask(x, real), y);
                           })}) {
    EXPECT_EQ(bytes_once_warm(step), 0);
  }
}

}  // namespace
}  // namespace family

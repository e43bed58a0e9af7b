#include "support/checks.hpp"

#include <cmath>

#include "support/reference.hpp"

namespace support {

testing::AssertionResult close(const Values& actual, const Values& expected, double relative,
                               double absolute) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << actual.size() << " values instead of " << expected.size();
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool right =
        std::isfinite(expected[i])
            ? std::abs(actual[i] - expected[i]) <= absolute + relative * std::abs(expected[i])
            : actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    if (!right) {
      return testing::AssertionFailure()
             << "value " << i << " is " << actual[i] << " instead of " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

template <class T>
void expect_like_reference(const Problem& problem, double absolute, bool with_gradient) {
  const double relative = sizeof(T) == 4 ? 1e-5 : 1e-12;
  const double slack = absolute * relative + 4 * std::numeric_limits<T>::denorm_min();
  const auto rounded = [](Values values) {
    for (double& value : values) value = static_cast<T>(value);
    return values;
  };
  Problem exact = problem;
  exact.x = rounded(problem.x);
  // One expectation for all arrangements also shows that the draws do not depend on them.
  const Outcome expected = reference(exact, run<T>(exact));
  for (const Setup& setup : arrangements()) {
    SCOPED_TRACE(describe(problem) + ", " + describe(setup));
    const Outcome actual = run<T>(exact, setup);
    ASSERT_EQ(actual.shape, expected.shape);
    ASSERT_TRUE(close(actual.inferred, rounded(expected.inferred), relative, slack));
    ASSERT_TRUE(close(actual.trained, rounded(expected.trained), relative, slack));
    ASSERT_TRUE(close(actual.indices, expected.indices, 0));
    if (with_gradient) {
      ASSERT_TRUE(close(actual.dx, rounded(expected.dx), relative, slack));
    }
  }
}

template void expect_like_reference<float>(const Problem&, double, bool);
template void expect_like_reference<double>(const Problem&, double, bool);

Values coarse_values(Index count, std::mt19937_64& generator) {
  Values values(static_cast<std::size_t>(count));
  for (double& value : values) {
    value = generator() % 3 == 0 ? 0 : static_cast<double>(generator() % 25) / 4 - 2;
  }
  return values;
}

std::vector<AnyRule> all_rules() {
  return {pf::Max{},          pf::Average{}, pf::Average{true},  pf::Stochastic{},
          pf::Hybrid{0.4},    pf::LHalf{},   pf::Lp{1},          pf::LpNorm{2},
          pf::PowerMean{3.5}, pf::Lp{0.7},   pf::PowerMean{0.5}, pf::LpNorm{12.3},
          pf::Lp{inf}};
}

}  // namespace support

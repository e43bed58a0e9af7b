#include "poolfold/simd/power.hpp"

#include <gtest/gtest.h>

#include <random>

namespace {

namespace simd = poolfold::simd;

template <class T>
class Power : public testing::Test {};
using Scalars = testing::Types<float, double>;
TYPED_TEST_SUITE(Power, Scalars);

TYPED_TEST(Power, IsWithinAFewUlpsOverTheWholeRange) {
  using T = TypeParam;
  using V = simd::Pack<T>;
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 generator(1);
  std::uniform_real_distribution<double> binades(Limits::min_exponent - Limits::digits + 1,
                                                 Limits::max_exponent - 1);
  for (const double exponent : {-0.9, -0.5, 0.0, 0.02, 1.0 / 3, 0.5, 1.0, 1.7, 2.5, 8.0, 9.25}) {
    const simd::Power<T> power(exponent);
    for (int trial = 0; trial < 3000; ++trial) {
      const auto x = static_cast<T>(std::exp2(binades(generator) / (trial % 2 == 0 ? 1 : 10)));
      const auto factor = static_cast<T>(std::exp2(binades(generator) / 2));
      const auto expected =
          static_cast<T>(factor * std::pow(static_cast<long double>(x), exponent));
      const T actual =
          simd::lane(power(simd::splat<V>(x), simd::splat<V>(factor)), simd::lanes<V> - 1);
      if (actual == expected) continue;
      const double slack =
          (4 + std::abs(exponent)) * Limits::epsilon() * expected + 2 * Limits::denorm_min();
      ASSERT_NEAR(actual, expected, slack) << factor << " * " << x << "^" << exponent;
    }
  }
}

TYPED_TEST(Power, KeepsZeroInfinityAndNan) {
  using V = simd::Pack<TypeParam>;
  const auto raised = [](double x) {
    return simd::lane(simd::Power<TypeParam>(0.3)(simd::splat<V>(x), simd::splat<V>(1)), 0);
  };
  EXPECT_EQ(raised(0), 0);
  EXPECT_EQ(raised(1), 1);
  EXPECT_EQ(raised(HUGE_VAL), HUGE_VAL);
  EXPECT_TRUE(std::isnan(raised(std::nan(""))));
}

}  // namespace

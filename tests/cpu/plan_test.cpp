// Each route, on a problem that is meant to take it.
#include <gmock/gmock.h>

#include <cfenv>

#include "support/checks.hpp"
#include "support/reference.hpp"

namespace support {
namespace {

struct Route {
  const char* words;
  Problem problem;
  pf::Layout layout = pf::Layout::channels_first;
};

Problem masked(Problem problem) {
  problem.valid.assign(static_cast<std::size_t>(problem.shape[0]),
                       Lengths(problem.shape.size() - 2, 9));
  return problem;
}

TEST(Routes, AreTakenWhereTheyAreMeantToBeAndMatchTheReference) {
  constexpr auto last = pf::Layout::channels_last;
  const Sliding stem{{3, 3}, {2, 2}, {1, 1}};
  const Sliding wide{{21, 21}, {1, 1}, {10, 10}};
  std::vector<Route> routes{
      {"by direct (fixed-size)", {pf::Max{}, stem, {1, 32, 12, 12}, {}}, last},
      {"by mapped then direct (fixed-size)",
       {pf::LHalf{}, Sliding{{3, 3}, {1, 1}}, {1, 32, 12, 12}, {}},
       last},
      {"by pairwise", {pf::Average{}, Global{}, {2, 3, 40, 40}, {}}},
      {"by scanned then scanned", {pf::Average{}, wide, {1, 32, 30, 30}, {}}, last},
      {"then doubled then doubled",
       {pf::Max{}, Sliding{{3, 300}, {1, 1}, {1, 20}}, {1, 2, 4, 700}, {}}},
      {"scatter", {pf::Max{}, wide, {1, 2, 30, 30}, {}}},
      {"lists", {pf::Deviation{}, wide, {1, 1, 30, 30}, {}}},
      {"staged tiles", masked({pf::Max{}, stem, {2, 3, 20, 20}, {}})},
      {"lists", masked({pf::Average{}, Global{}, {2, 32, 20}, {}}), last},
      {"lists", {pf::Median{}, Global{}, {2, 16, 3, 3}, {}}},
      {"selection", {pf::Median{}, Global{}, {2, 1, 40, 40}, {}}},
      {"sliding ranks", {pf::Median{}, Sliding{{301}, {1}}, {1, 1, 3000}, {}}},
      {"lists", {pf::Sum{}, Segments{{0, 3, 90}}, {1, 5, 100}, {}}, last},
  };
  if (pf::simd::permutes_quickly) {
    routes.push_back({"by permuted (fixed-size)", {pf::Max{}, stem, {1, 2, 40, 40}, {}}});
    routes.push_back({"then transposed then scanned then transposed",
                      {pf::Average{}, Sliding{{101}, {1}}, {1, 1, 40000}, {}}});
  }
  std::mt19937_64 generator(2);
  for (Route& route : routes) {
    route.problem.x = coarse_values(product(route.problem.shape), generator);
    std::string steps;
    const support::Setup setup{.layout = route.layout, .steps = &steps};
    EXPECT_TRUE(is_like_reference<float>(route.problem, setup, run<float>(route.problem, setup)))
        << describe(route.problem);
    EXPECT_THAT(steps, testing::HasSubstr(route.words)) << describe(route.problem);
  }
}

// With one pixel, a view's channels can be slower than its batch, and both lie outside the pixel.
TEST(Routes, RunSamplesApartOnlyIfTheyAreConsecutive) {
  Problem problem{pf::PowerMean{12}, Global{}, {3, 4, 1}, {1, 2, 3, 4}};
  for (const double unit : {0x1p20, 0x1p-20}) {
    for (const double value : {1, 2, 3, 4}) problem.x.push_back(value * unit);
  }
  support::Setup setup{.layout = pf::Layout::channels_last, .column_major = true};
  for (setup.strides = 1; setup.strides < 20; ++setup.strides) {
    EXPECT_TRUE(is_like_reference<float>(problem, setup, run<float>(problem, setup)))
        << describe(setup);
  }
}

// Long rows have regular blocks between those at their borders, and a last block that steps back.
template <class T>
void check_long_rows(const std::vector<AnyRule>& rules) {
  std::mt19937_64 generator(3);
  for (const AnyRule& rule : rules) {
    for (const Sliding& window : {Sliding{{3, 3}, {1, 1}, {1, 1}}, Sliding{{3, 3}, {2, 2}, {1, 1}},
                                  Sliding{{2, 2}, {2, 2}}, Sliding{{1, 2}, {1, 2}}}) {
      for (const Index width : {37, 150}) {
        for (const bool column_major : {false, true}) {
          Problem problem{rule, window, {1, 2, 9, width}, {}};
          if (column_major) problem.shape = {1, 2, width, 9};
          problem.x = coarse_values(product(problem.shape), generator);
          problem = rounded<T>(problem);
          const support::Setup setup{
              .layout = column_major ? pf::Layout::spatial_first : pf::Layout::channels_first,
              .column_major = column_major};
          EXPECT_TRUE(is_like_reference<T>(problem, setup, run<T>(problem, setup)))
              << describe(problem) << ", " << describe(setup);
        }
      }
    }
  }
}

TEST(Routes, ReadLongRowsWithoutPermutations) {
  check_long_rows<float>({pf::Max{}, pf::Average{}, pf::LHalf{}, pf::Hybrid{}});
  check_long_rows<double>({pf::Max{}, pf::Average{}});
  check_long_rows<std::int8_t>({pf::Min{}, pf::Average{}});
}

// Half of each map is so small that its powers underflow in float.
TEST(Routes, RedoAMapWithManyFlaggedWindowsInDouble) {
  std::mt19937_64 generator(4);
  for (const double p : {3.0, 12.5, 100.0}) {
    Problem problem{pf::PowerMean{p}, Sliding{{7, 7}, {1, 1}, {3, 3}}, {2, 2, 24, 24}, {}};
    problem.x = coarse_values(product(problem.shape), generator);
    for (std::size_t at = 0; at < problem.x.size(); ++at)
      problem.x[at] *= at % 576 < 288 ? 0x1p-60 : 1;
    std::string steps;
    const support::Setup setup{.steps = &steps};
    EXPECT_TRUE(is_like_reference<float>(problem, setup, run<float>(problem, setup))) << p;
    EXPECT_THAT(steps, testing::HasSubstr("map in double")) << p;
  }
}

#if !defined(__FAST_MATH__)
// The second element's slope is past the range even of double, and its weight brings it back.
TEST(Routes, WeighASlopeBeforeItOverflows) {
  for (const AnyRule& rule : std::vector<AnyRule>{pf::LHalf{}, pf::PowerMean{0.5}}) {
    Problem problem{rule, Global{}, {1, 1, 2}, {1e306, 0x1p-1044}};
    problem.weights = {{1, 1, 2}, {0x1p-50, 0x1p-90}};
    EXPECT_TRUE(is_like_reference<double>(problem, {}, run<double>(problem, {})));
  }
}

// Kernels learn of a NaN from the invalid flag, which the caller may have raised before.
TEST(Routes, FindNanWhateverTheFlagsAndLeaveThemSet) {
  for (const bool has_nan : {false, true}) {
    Problem problem{pf::Max{}, Sliding{{2, 2}}, {1, 1, 4, 64}, Values(256, 1)};
    if (has_nan) problem.x[101] = std::nan("");
    std::feraiseexcept(FE_INVALID);
    const Outcome outcome = run<float>(problem, {});
    EXPECT_NE(std::fetestexcept(FE_INVALID), 0);
    std::feclearexcept(FE_INVALID);
    EXPECT_TRUE(is_like_reference<float>(problem, {}, outcome));
  }
}
#endif

TEST(Routes, PrefetchOnlyPastTheCaches) {
  for (const bool tiny_caches : {false, true}) {
    std::string steps;
    run<float>({pf::Max{}, Sliding{{3, 3}}, {2, 4, 32, 32}, Values(8192)},
               {.tiny_caches = tiny_caches, .steps = &steps});
    EXPECT_EQ(steps.find("prefetched") != std::string::npos, tiny_caches) << steps;
  }
}

}  // namespace
}  // namespace support

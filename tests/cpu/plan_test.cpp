// Each route, on a problem that is meant to take it.
#include <gmock/gmock.h>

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
    routes.push_back({"by permuted (fixed-size)",
                      {pf::Average{}, Sliding{{3, 3}, {1, 1}, {1, 1}}, {1, 2, 9, 70}, {}}});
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

TEST(Routes, PrefetchOnlyPastTheCaches) {
  for (const bool tiny_caches : {false, true}) {
    std::string steps;
    run<float>({pf::Max{}, Sliding{{2, 2}}, {2, 4, 32, 32}, Values(8192)},
               {.tiny_caches = tiny_caches, .steps = &steps});
    EXPECT_EQ(steps.find("prefetched") != std::string::npos, tiny_caches) << steps;
  }
}

}  // namespace
}  // namespace support

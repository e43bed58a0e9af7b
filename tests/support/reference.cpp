#include "support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "support/formulas.hpp"

namespace support {
namespace {

using namespace formulas;

// The element of a factor that is broadcast to element `at` of x.
std::size_t place_in(const Factor& factor, const Lengths& shape, std::size_t at) {
  auto rest = static_cast<Index>(at);
  Index place = 0;
  Index stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;
       rest /= shape[axis], stride *= factor.shape[axis]) {
    place += factor.shape[axis] == 1 ? 0 : rest % shape[axis] * stride;
  }
  return static_cast<std::size_t>(place);
}

// The one thing that the reference takes from the library: its generator of uniform numbers.
bool hybrid_averages(const pf::Hybrid& rule, std::uint64_t seed, std::size_t map) {
  std::mt19937_64 generator(seed);
  const std::uint64_t key = std::uniform_int_distribution<std::uint64_t>{}(generator);
  return pf::simd::uniform<double>(key, static_cast<std::uint32_t>(map)) < rule.average_probability;
}

// Sums, and the magnitudes of their terms.
struct Sums {
  explicit Sums(std::size_t count) : values(count), scales(count) {}
  void add(std::size_t at, Real term, Real scale) {
    values[at] += term;
    scales[at] += std::abs(term) + std::abs(scale);
  }
  void round_to(Values& right, Values& scale) const {
    right.assign(values.begin(), values.end());
    for (const Real own : scales) scale.push_back(std::isnan(own) ? inf : static_cast<double>(own));
  }

  Reals values;
  Reals scales;
};

class Reference {
 public:
  Reference(const Problem& problem, const Outcome& drawn, std::uint64_t seed)
      : problem_(problem), drawn_(drawn), seed_(seed) {
    for (std::size_t at = 0; at < problem.x.size(); ++at)
      weights_.push_back(weight_of(problem, at));
  }

  Expected run() && {
    const auto* const regions = std::get_if<Regions>(&problem_.window);
    const auto channels = static_cast<std::size_t>(problem_.shape[1]);
    const auto plane =
        static_cast<std::size_t>(product({problem_.shape.begin() + 2, problem_.shape.end()}));
    for (std::size_t group = 0; group < static_cast<std::size_t>(geometry_.shape[0]); ++group) {
      const std::size_t sample =
          regions != nullptr ? static_cast<std::size_t>(regions->boxes[group].sample) : group;
      if (regions != nullptr || !problem_.valid.empty()) {
        geometry_ = reference_windows(problem_.window, problem_.shape, group,
                                      problem_.valid.empty() ? Lengths{} : problem_.valid[sample]);
      }
      for (std::size_t channel = 0; channel < channels; ++channel)
        pool_map((sample * channels + channel) * plane, group * channels + channel);
    }
    const Values earlier = upstream_gradient(problem_.accumulates ? std::ssize(problem_.x) : 0);
    for (std::size_t at = 0; at < earlier.size(); ++at) dx_.add(at, earlier[at], 0);
    expected_.shape = geometry_.shape;
    dx_.round_to(expected_.dx, expected_.scale.dx);
    dw_.round_to(expected_.dw, expected_.scale.dw);
    if (drawn_.indices.empty()) expected_.indices.clear();
    return std::move(expected_);
  }

 private:
  // Sets `present` to the numbers of the listed elements that the window has.
  Window window_at(const ReferenceWindow& listed, std::size_t origin,
                   std::vector<std::size_t>& present) const {
    const auto element = [&](std::size_t place) -> Real {
      return problem_.after_relu && problem_.x[origin + place] < 0 ? 0 : problem_.x[origin + place];
    };
    Window window{{}, {}, 0, static_cast<Real>(listed.padded_count)};
    present.clear();
    for (std::size_t i = 0; i < listed.places.size(); ++i) {
      if (weights_[origin + listed.places[i]] == 0) continue;
      present.push_back(i);
      window.a.push_back(listed.blends.empty() ? element(listed.places[i]) : 0);
      window.count += window.w.emplace_back(weights_[origin + listed.places[i]]);
      if (listed.blends.empty()) continue;
      for (const auto& [place, weight] : listed.blends[i])
        window.a.back() += weight * element(place);
    }
    return window;
  }

  void pool_map(std::size_t origin, std::size_t map) {
    const bool averaged = std::holds_alternative<pf::Hybrid>(problem_.rule) &&
                          hybrid_averages(std::get<pf::Hybrid>(problem_.rule), seed_, map);
    std::vector<std::size_t> present;
    for (const ReferenceWindow& listed : geometry_.windows) {
      const std::size_t output = expected_.trained.size();
      const Window window = window_at(listed, origin, present);
      Pooled pooled = present.empty() ? Pooled{} : deterministic(problem_.rule, window);
      Pooled inferred{.y = pooled.y, .y_scale = pooled.y_scale};
      if (const auto* hybrid = std::get_if<pf::Hybrid>(&problem_.rule);
          hybrid != nullptr && !present.empty()) {
        inferred = mixed(window, hybrid->average_probability);
        if (averaged) pooled = average(window, window.count);
      } else if (std::holds_alternative<pf::Stochastic>(problem_.rule) && !present.empty()) {
        inferred.y = stochastic_mean(window);
        pooled = stochastic_draw(window, listed, present, output);
      }
      expected_.inferred.push_back(static_cast<double>(inferred.y));
      expected_.trained.push_back(static_cast<double>(pooled.y));
      expected_.scale.inferred.push_back(static_cast<double>(inferred.y_scale));
      expected_.scale.trained.push_back(static_cast<double>(pooled.y_scale));
      expected_.indices.push_back(
          present.empty() ? -1 : static_cast<double>(listed.places[present[pooled.winner]]));
      if (present.empty()) continue;
      const Real dy = dy_[output];
      if (is_learnable(problem_.rule))
        expected_.by_parameter += static_cast<double>(dy * pooled.by_parameter);
      expected_.scale.by_parameter += static_cast<double>(std::abs(dy) * pooled.parameter_scale);
      for (std::size_t i = 0; i < present.size(); ++i)
        send_back(listed, present[i], origin, dy * window.w[i], pooled.slopes[i],
                  pooled.slope_scale);
      for (std::size_t i = 0; i < present.size() && !dw_.values.empty(); ++i) {
        const std::size_t at =
            place_in(problem_.weights, problem_.shape, origin + listed.places[present[i]]);
        dw_.add(at, dy * pooled.by_weight[i],
                window.is_finite() ? dy * pooled.weight_scale : unbounded);
      }
    }
  }

  // Interpolated elements have no index, so their draw is known only by its value.
  Pooled stochastic_draw(const Window& window, const ReferenceWindow& listed,
                         const std::vector<std::size_t>& present, std::size_t output) const {
    const bool can_draw = draws(window.a);
    for (std::size_t i = 0; i < present.size() && can_draw; ++i) {
      const bool is_drawn =
          listed.blends.empty()
              ? static_cast<double>(listed.places[present[i]]) == drawn_.indices[output]
              : window.a[i] == drawn_.trained[output];
      if (!is_drawn || !(window.a[i] > 0)) continue;
      Pooled pooled = pick(window.a, i);
      if (!listed.blends.empty() && std::ranges::count(window.a, window.a[i]) > 1)
        pooled.slope_scale = unbounded;
      return pooled;
    }
    return maximum(window.a);
  }

  void send_back(const ReferenceWindow& listed, std::size_t element, std::size_t origin, Real dy,
                 Real slope, Real scale) {
    const auto add = [&](std::size_t place, Real weight) {
      if (!(problem_.after_relu && problem_.x[origin + place] <= 0))
        dx_.add(origin + place, dy * weight * slope, dy * weight * scale);
    };
    if (listed.blends.empty()) return add(listed.places[element], 1);
    for (const auto& [place, weight] : listed.blends[element]) add(place, weight);
  }

  const Problem& problem_;
  const Outcome& drawn_;
  std::uint64_t seed_;
  ReferenceGeometry geometry_ = reference_windows(problem_.window, problem_.shape, 0, {});
  Values dy_ = problem_.dy.empty() ? upstream_gradient(product(geometry_.shape)) : problem_.dy;
  Values weights_;
  Sums dx_{problem_.x.size()};
  Sums dw_{problem_.weights.values.size()};
  Expected expected_;
};

}  // namespace

double weight_of(const Problem& problem, std::size_t at) {
  const Lengths& shape = problem.shape;
  auto rest = static_cast<Index>(at);
  const std::size_t sample = at / (problem.x.size() / static_cast<std::size_t>(shape[0]));
  for (std::size_t axis = shape.size(); !problem.valid.empty() && axis-- > 2; rest /= shape[axis]) {
    if (rest % shape[axis] >= problem.valid[sample][axis - 2]) return 0;
  }
  if (problem.skips_nan && std::isnan(problem.x[at])) return 0;
  if (!problem.mask.shape.empty() && problem.mask.values[place_in(problem.mask, shape, at)] == 0)
    return 0;
  return problem.weights.shape.empty()
             ? 1
             : problem.weights.values[place_in(problem.weights, shape, at)];
}

Expected reference(const Problem& problem, const Outcome& drawn, std::uint64_t seed) {
  return Reference(problem, drawn, seed).run();
}

}  // namespace support

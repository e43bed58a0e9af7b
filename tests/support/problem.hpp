// A pooling problem described at run time, so that one compiled harness serves every test. All
// values are flat and row-major in (batch, channel, spatial...) order.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <poolfold/regions.hpp>
#include <string>
#include <variant>
#include <vector>

#include "../../examples/own_rule/softmax.hpp"

namespace support {

using Eigen::Index;
using Lengths = std::vector<Index>;
using Values = std::vector<double>;
using AnyRule = std::variant<pf::Max, pf::Average, pf::Stochastic, pf::Hybrid, pf::Lp, pf::LpNorm,
                             pf::PowerMean, pf::LHalf, pf::Min, pf::Sum, pf::Median, pf::Mixed,
                             pf::Deviation, pf::LogSumExp, Softmax>;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Empty lists take the library's defaults.
struct Sliding {
  Lengths size{};
  Lengths stride{};
  Lengths pad{};
  Lengths pad_end{};
  Lengths dilation{};
  pf::Padding padding = pf::Padding::given;
  bool ceil_mode = false;
};
struct Global {};
struct Adaptive {
  Lengths output;
};
struct Fractional {
  Lengths size;
  Lengths output;
  Lengths offset_in_eighths;
};
/// Its bins lie along the last spatial axis of the output, and the others have the length 1.
struct Pyramid {
  std::vector<Lengths> levels;
};
/// By ids if it has a count, and else by offsets.
struct Segments {
  Lengths offsets_or_ids;
  Index count = -1;
};
struct Regions {
  std::vector<pf::Box> boxes;
  Lengths output;
  double scale = 1;
  bool aligned = false;
  Index samples = 0;
  bool half_pixel = true;
};
using AnyWindow = std::variant<Sliding, Global, Adaptive, Fractional, Pyramid, Segments, Regions>;

/// A mask or weights, unless its shape is empty.
struct Factor {
  Lengths shape{};
  Values values{};
};

struct Problem {
  AnyRule rule;
  AnyWindow window;
  Lengths shape;
  Values x;
  Values dy{};                   ///< If empty, upstream_gradient().
  std::vector<Lengths> valid{};  ///< Each sample's lengths.
  Factor mask{};
  Factor weights{};
  bool skips_nan = false;
  bool after_relu = false;
  bool accumulates = false;  ///< dx starts as upstream_gradient(), and is added to.
};

struct Outcome {
  Lengths shape;
  Values inferred;
  Values trained;
  Values dx;
  Values indices;           ///< Of rules that have them.
  double by_parameter = 0;  ///< Of rules that can learn theirs.
  Values dw{};              ///< If there are weights.
};

/// How the library is called.
struct Setup {
  pf::Layout layout = pf::Layout::channels_first;
  bool column_major = false;
  std::uint64_t seed = 1;
  int pool_threads = 0;  ///< 0 for no device.
  /// If not 0, it seeds strides for each tensor: gaps, axes that run backwards, and axes out of
  /// order.
  std::uint64_t strides = 0;
  /// If not 0, an executor with this many threads, which takes even the smallest work.
  int executor_threads = 0;
  bool tiny_caches =
      false;  ///< So that small tensors are tiled, prefetched and streamed like large ones.
  std::string* steps = nullptr;  ///< Takes a line for each step of each call, with its plan.
};

/// Every layout in both storage orders.
std::vector<Setup> arrangements();

Index product(const Lengths& lengths);
/// Positive values that float holds exactly.
Values upstream_gradient(Index count);

bool has_indices(const AnyRule& rule);
bool is_learnable(const AnyRule& rule);

std::string describe(const Problem& problem);
std::string describe(const Setup& setup);

/// Inference, training, backward and indices, in buffers that end at a guard page.
template <class T>
Outcome run(const Problem& problem, const Setup& setup = {});

/// Every rule costs compile time in every harness, so the rarer ones take a rule of each family.
template <class T>
struct Harnessed {
  using Rules = AnyRule;
};
template <>
struct Harnessed<double> {
  using Rules = std::variant<pf::Max, pf::Average, pf::Stochastic, pf::Hybrid, pf::Lp, pf::LpNorm,
                             pf::PowerMean, pf::LHalf, pf::Deviation, pf::LogSumExp>;
};
template <>
struct Harnessed<Eigen::half> {
  using Rules = std::variant<pf::Max, pf::Average, pf::LpNorm>;
};
template <>
struct Harnessed<Eigen::bfloat16> {
  using Rules = std::variant<pf::LHalf, pf::Max>;
};
template <>
struct Harnessed<std::int8_t> {
  using Rules = std::variant<pf::Min, pf::Average>;
};
template <>
struct Harnessed<std::uint8_t> {
  using Rules = std::variant<pf::Max, pf::Average, pf::Median>;
};
template <>
struct Harnessed<std::int16_t> {
  using Rules = std::variant<pf::Median, pf::Average>;
};
template <>
struct Harnessed<std::uint16_t> {
  using Rules = std::variant<pf::Max>;
};

/// The rule as one of `Rules`, if they have it.
template <class Rules>
std::optional<Rules> narrowed(const AnyRule& any) {
  return std::visit(
      [](const auto& rule) -> std::optional<Rules> {
        if constexpr (std::is_constructible_v<Rules, decltype(rule)>) return rule;
        return std::nullopt;
      },
      any);
}

}  // namespace support

// A pooling problem described at run time, so that one compiled harness serves every test. All
// values are flat and row-major in (batch, channel, spatial...) order.
#pragma once

#include <cstdint>
#include <limits>
#include <poolfold/poolfold.hpp>
#include <string>
#include <variant>
#include <vector>

namespace pf = poolfold;

namespace support {

using Eigen::Index;
using Lengths = std::vector<Index>;
using Values = std::vector<double>;
using AnyRule = std::variant<pf::Max, pf::Average, pf::Stochastic, pf::Hybrid, pf::Lp, pf::LpNorm,
                             pf::PowerMean, pf::LHalf>;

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
using AnyWindow = std::variant<Sliding, Global, Adaptive>;

struct Problem {
  AnyRule rule;
  AnyWindow window;
  Lengths shape;
  Values x;
  Values dy{};  ///< If empty, upstream_gradient().
};

struct Outcome {
  Lengths shape;
  Values inferred;
  Values trained;
  Values dx;
  Values indices;  ///< Of rules that have them.
};

/// How the library is called.
struct Setup {
  pf::Layout layout = pf::Layout::channels_first;
  bool column_major = false;
  std::uint64_t seed = 1;
  int pool_threads = 0;  ///< 0 for no device.
};

/// Every layout in both storage orders.
std::vector<Setup> arrangements();

Index product(const Lengths& lengths);
/// Positive values that float holds exactly.
Values upstream_gradient(Index count);

std::string describe(const Problem& problem);
std::string describe(const Setup& setup);

/// Inference, training, backward and indices, in buffers that end at a guard page.
template <class T>
Outcome run(const Problem& problem, const Setup& setup = {});

}  // namespace support

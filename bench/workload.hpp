// One case of the suite with its data, and what every contender has to offer for it.
#pragma once

#include <array>
#include <functional>
#include <poolfold/poolfold.hpp>
#include <string>
#include <vector>

namespace pf = poolfold;

namespace bench {

using Eigen::Index;
using Tensor = Eigen::Tensor<float, 4, Eigen::RowMajor>;
using Rule = std::variant<pf::Max, pf::Average, pf::Stochastic, pf::Hybrid, pf::Lp, pf::LHalf>;

struct Case {
  std::string name;
  Index batch, channels, side, size, stride, pad;
};

enum class Phase { infer, train, backward };

struct Workload {
  /// x is like the output of a ReLU: half zeros.
  Workload(Case of, pf::Layout in, Rule with);

  Case shape;
  pf::Layout layout;
  Rule rule;
  pf::Window<2> window;
  Tensor x, y, dy, dx;
};

/// Does its set-up, and returns the call to time, which writes the workload's y or dx. Returns
/// nothing if it has no such call.
using Contender = std::function<void()> (*)(Workload&, Phase);

std::function<void()> poolfold_call(Workload& work, Phase phase);
/// Reads the inputs once and writes the outputs once, computing nothing.
std::function<void()> floor_call(Workload& work, Phase phase);
/// Eigen's extract_image_patches and a reduction.
std::function<void()> patches_call(Workload& work, Phase phase);
std::function<void()> onednn_call(Workload& work, Phase phase);

}  // namespace bench

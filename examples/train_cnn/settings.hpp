#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cnn {

/// Everything that decides the result of a run, but for the data. The optimiser's values here are
/// the paper's; `resolve` sets those of the default preset.
struct Settings {
  std::string pool = "l_half";
  std::optional<double> pool_parameter{};  ///< p, or the probability that hybrid averages.
  std::array<int, 2> maps{16, 32};
  int hidden = 128;
  double weight_scale = 1;  ///< Initial weights, as a multiple of He's.

  double dropout = 0;
  double drop_connect = 0;
  bool augment = false;
  bool batch_norm = false;

  std::int64_t steps = 190;
  int batch = 128;
  double rate = 0.01;
  std::int64_t warm_up = 0;  ///< Steps over which the rate first rises from 0.
  double clip = 0;           ///< A gradient longer than this is shortened to it; 0 for never.
  double momentum = 0.9;
  double decay = 0.0004;
  std::uint64_t seed = 1;
};

/// The names that `Settings::pool` may have.
std::vector<std::string> rule_names();

/// What the rule makes of a 3x3 window of ones: 9 for l^1/2, and 1 for max and average.
double pooling_gain(const Settings& settings);

/// The steps that pass over `images` training images `epochs` times.
std::int64_t steps_for(double epochs, int images, int batch);

/// The options of train_cnn that give exactly these settings.
std::string command_line(const Settings& settings);

}  // namespace cnn

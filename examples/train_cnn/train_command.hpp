#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "train_cnn/settings.hpp"

namespace cnn {

/// What a user asks of one run. The optional fields override the preset, which sets their twins in
/// `settings`.
struct TrainOptions {
  std::filesystem::path folder;
  Settings settings;
  std::string preset = "default";
  std::optional<double> epochs, rate, decay, clip, weight_scale;
  std::optional<std::int64_t> steps, warm_up;
  std::optional<int> validation;
  std::optional<std::string> curves;
  bool json = false;
};

Settings resolve(const TrainOptions& options, int training_images);

/// Trains one network, and prints its results on standard output.
void train_command(const TrainOptions& options);

}  // namespace cnn

// A comparison of pooling rules in which each picks its own initial weights and rate.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "train_cnn/settings.hpp"
#include "train_cnn/study/journal.hpp"

namespace cnn {

struct StudyOptions {
  std::vector<std::filesystem::path> folders;  ///< One a data set.
  std::filesystem::path out = "study";
  std::array<int, 2> maps{8, 16};
  int hidden = 64;
  double epochs = 5;
  double trial_epochs = 1;
  int seeds = 3;
};

struct StudyRow {
  std::string variant;
  Settings settings;             ///< With the weight scale and rate that it picked.
  std::vector<Accuracies> runs;  ///< One a seed, less those that diverged.
  int diverged = 0;
};

struct StudyTable {
  std::string data_set;
  std::vector<StudyRow> rows;
};

/// Runs what the journals in `options.out` lack. After each seed it writes tables.md and
/// accuracy.svg there.
std::vector<StudyTable> run_study(const StudyOptions& options);

}  // namespace cnn

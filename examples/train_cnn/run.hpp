#pragma once

#include <string>
#include <vector>

#include "train_cnn/data.hpp"
#include "train_cnn/measures.hpp"
#include "train_cnn/settings.hpp"

namespace cnn {

struct CurvePoint {
  std::int64_t step;
  double epoch;
  Score training;  ///< Over the batches since the last point, regularisers and all.
  Score held_out;
};

struct Outcome {
  Score training;  ///< By inference, after the last step.
  Score held_out;
  double seconds = 0;  ///< Wall time of the steps alone.
  Profile profile;
  std::vector<CurvePoint> curve;
};

struct Reporting {
  std::string title;  ///< Of the progress bar on standard error.
  int curve_points = 0;
  bool scores_training = true;
};

/// Trains and scores one network. May throw Diverged.
Outcome run(const Settings& settings, const DataSet& data, const Reporting& reporting);

}  // namespace cnn

#pragma once

#include <memory>
#include <stdexcept>

#include "train_cnn/data.hpp"
#include "train_cnn/measures.hpp"
#include "train_cnn/settings.hpp"

namespace cnn {

/// The loss stopped being finite. The message names the likely cause.
struct Diverged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The paper's schedule, stretched to the run: of every 190 steps, 130 take the full rate, 40 a
/// tenth and 20 a hundredth. A warm-up scales that. Steps count from 0.
double rate_at(const Settings& settings, std::int64_t step);

/// Trains a network by SGD with momentum and weight decay. The results depend on the settings and
/// the data, and not on the number of threads.
class Trainer {
 public:
  /// `data` must outlive the trainer.
  Trainer(const Settings& settings, const DataSet& data);
  ~Trainer();

  /// Trains on the next batch, and returns its score before the update. May throw Diverged.
  Score step();
  /// Scores by inference, which changes nothing that training reads. May throw Diverged.
  Score evaluate(const Samples& samples);

  /// Of the steps so far.
  const Profile& profile() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cnn

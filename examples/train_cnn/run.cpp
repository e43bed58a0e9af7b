#include "train_cnn/run.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <utility>

#include "train_cnn/trainer.hpp"

namespace cnn {
namespace {

/// Whether `step`, counted from 1, ends one of `parts` equal parts of a run.
bool ends_part(std::int64_t step, std::int64_t steps, int parts) {
  return step * parts / steps > (step - 1) * parts / steps;
}

/// Redraws itself on a terminal, and gives a log ten lines.
class ProgressBar {
 public:
  ProgressBar(std::string title, std::int64_t steps) : title_(std::move(title)), steps_(steps) {}
  ~ProgressBar() {
    if (terminal_) std::fputc('\n', stderr);
  }

  void advance(const Score& batch) {
    recent_ += batch;
    if (!ends_part(++step_, steps_, terminal_ ? 500 : 10)) return;
    const double done = static_cast<double>(step_) / static_cast<double>(steps_);
    const long left = std::lround(seconds_since(start_) * (1 - done) / done);
    constexpr int width = 20;
    const std::string bar(static_cast<std::size_t>(done * width), '#');
    std::fprintf(stderr, "%s [%-*s] %3.0f%%  loss %.4f  %ld:%02ld left%s", title_.c_str(), width,
                 bar.c_str(), 100 * done, recent_.loss(), left / 60, left % 60,
                 terminal_ ? "\033[K\r" : "\n");
    recent_ = {};
  }

 private:
  std::string title_;
  std::int64_t steps_;
  std::int64_t step_ = 0;
  Score recent_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

Outcome run(const Settings& settings, const DataSet& data, const Reporting& reporting) {
  Trainer trainer(settings, data);
  ProgressBar bar(reporting.title, settings.steps);
  Outcome outcome;
  Score recent;
  double epoch = 0;
  for (std::int64_t step = 1; step <= settings.steps; ++step) {
    const auto start = Clock::now();
    const Score batch = trainer.step();
    outcome.seconds += seconds_since(start);
    bar.advance(batch);
    recent += batch;
    if (ends_part(step, settings.steps, reporting.curve_points)) {
      epoch += static_cast<double>(recent.images) / data.training.images.count;
      outcome.curve.push_back(
          {step, epoch, std::exchange(recent, {}), trainer.evaluate(data.held_out)});
    }
  }
  outcome.held_out = trainer.evaluate(data.held_out);
  if (reporting.scores_training) outcome.training = trainer.evaluate(data.training);
  outcome.profile = trainer.profile();
  return outcome;
}

}  // namespace cnn

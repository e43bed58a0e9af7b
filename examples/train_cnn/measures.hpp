#pragma once

#include <chrono>
#include <cstdint>

namespace cnn {

/// Sums over some images.
struct Score {
  double total_loss = 0;
  std::int64_t correct = 0;
  std::int64_t images = 0;

  double loss() const { return total_loss / static_cast<double>(images); }
  double accuracy() const { return static_cast<double>(correct) / static_cast<double>(images); }

  Score& operator+=(const Score& other) {
    total_loss += other.total_loss;
    correct += other.correct;
    images += other.images;
    return *this;
  }
};

/// Seconds of work, summed over threads.
struct Profile {
  double pooling = 0;
  double convolution_products = 0;
  double total = 0;
};

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Adds the seconds that it lives to `total`.
class Stopwatch {
 public:
  explicit Stopwatch(double& total) : total_(total) {}
  ~Stopwatch() { total_ += seconds_since(start_); }

 private:
  double& total_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace cnn

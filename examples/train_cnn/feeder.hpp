#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "train_cnn/data.hpp"
#include "train_cnn/network/layer.hpp"

namespace cnn {

/// Turns bytes into the network's input, in which the training pixels have mean 0 and variance 1.
class Feeder {
 public:
  explicit Feeder(const examples::IdxImages& training) {
    std::int64_t sum = 0;
    std::int64_t squares = 0;
    for (const std::int64_t pixel : training.pixels) {
      sum += pixel;
      squares += pixel * pixel;
    }
    const auto count = static_cast<double>(training.pixels.size());
    const double mean = static_cast<double>(sum) / count;
    const double variance = static_cast<double>(squares) / count - mean * mean;
    mean_ = static_cast<float>(mean);
    scale_ = static_cast<float>(variance > 0 ? 1 / std::sqrt(variance) : 1);
  }

  /// Writes an image moved `down` and `right`. The pixels at its edge fill what that uncovers.
  void write(const examples::IdxImages& images, Index image, Index down, Index right,
             float* to) const {
    const Index height = images.height;
    const Index width = images.width;
    for (Index row = 0; row < height; ++row) {
      const std::uint8_t* line =
          images.pixels.data() + (image * height + nearest(row - down, height)) * width;
      for (Index column = 0; column < width; ++column) {
        *to++ = (static_cast<float>(line[nearest(column - right, width)]) - mean_) * scale_;
      }
    }
  }

  /// Data augmentation: a move of up to a fourteenth of `size` either way, so 2 pixels of 28.
  static Index random_shift(Index size, nn::Random& random) {
    const Index most = std::max<Index>(size / 14, 1);
    return static_cast<Index>(random.uniform() * static_cast<double>(2 * most + 1)) - most;
  }

 private:
  static Index nearest(Index position, Index size) {
    return std::clamp<Index>(position, 0, size - 1);
  }

  float mean_;
  float scale_;
};

}  // namespace cnn

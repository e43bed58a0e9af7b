// A data set that a small network learns in a few dozen steps.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>

#include "support/folder.hpp"
#include "train_cnn/data.hpp"

namespace support {

/// Noise with a bright row, column or diagonal, which is the class.
inline cnn::Samples strokes(int count, int height, int width, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int end) { return static_cast<int>(random() % unsigned(end)); };
  cnn::Samples samples{{count, height, width, {}}, {}};
  for (int image = 0; image < count; ++image) {
    const int label = below(3);
    const int through_row = height / 2 + below(3) - 1;
    const int through_column = width / 2 + below(3) - 1;
    samples.labels.push_back(static_cast<std::uint8_t>(label));
    for (int pixel = 0; pixel < height * width; ++pixel) {
      const int down = pixel / width - through_row;
      const int right = pixel % width - through_column;
      const bool lit = (label == 0 ? down : label == 1 ? right : down - right) == 0;
      samples.images.pixels.push_back(static_cast<std::uint8_t>((lit ? 190 : 0) + below(60)));
    }
  }
  return samples;
}

inline cnn::DataSet stroke_data(int count = 150, int height = 9, int width = 11) {
  return {strokes(count, height, width, 1), strokes(50, height, width, 2), 3};
}

inline std::string idx_header(std::initializer_list<std::int64_t> sizes) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const std::int64_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(size >> shift);
  }
  return bytes;
}

/// A test whose folder starts with the four files of `stroke_data()`.
class IdxFolderTest : public FolderTest {
 protected:
  void SetUp() override {
    FolderTest::SetUp();
    write_samples("train", data.training);
    write_samples("t10k", data.held_out);
  }

  void write_samples(const std::string& prefix, const cnn::Samples& samples) const {
    const auto& [count, height, width, pixels] = samples.images;
    write(prefix + "-images-idx3-ubyte",
          idx_header({count, height, width}) + std::string(pixels.begin(), pixels.end()));
    write(prefix + "-labels-idx1-ubyte",
          idx_header({std::ssize(samples.labels)}) +
              std::string(samples.labels.begin(), samples.labels.end()));
  }

  const cnn::DataSet data = stroke_data();
};

}  // namespace support

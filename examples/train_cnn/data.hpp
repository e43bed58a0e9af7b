#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "support/idx.hpp"

namespace cnn {

/// The hidden layer grows with the image, so larger images need another kind of network.
inline constexpr int most_pixels = 256 * 256;

struct Samples {
  examples::IdxImages images;
  std::vector<std::uint8_t> labels;
};

struct DataSet {
  Samples training;
  Samples held_out;  ///< The test set, or a validation set.
  int classes = 0;
};

/// Reads the four standard IDX files. Throws std::runtime_error unless they fit each other.
DataSet read_data_set(const std::filesystem::path& folder);

/// Holds out `count` training images in place of the test set. They are a fixed random choice, as
/// a file may be sorted by class or alternate between sources.
DataSet validation_split(const DataSet& data, int count);

}  // namespace cnn

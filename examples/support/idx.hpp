#pragma once

// Readers for the IDX files of MNIST and its relatives, gzipped or not. Every failure is a
// std::runtime_error that names the file and the cause.

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace examples {

/// A header that announces more bytes than this is refused. The largest EMNIST file has 547 MB.
inline constexpr std::int64_t most_idx_bytes = std::int64_t{1} << 32;

struct IdxImages {
  int count = 0;
  int height = 0;
  int width = 0;
  std::vector<std::uint8_t> pixels;  ///< Image after image, row after row.
};

IdxImages read_idx_images(const std::filesystem::path& path);
std::vector<std::uint8_t> read_idx_labels(const std::filesystem::path& path);

/// The file `name` or else `name.gz` in `folder`.
std::filesystem::path find_idx_file(const std::filesystem::path& folder, const std::string& name);

}  // namespace examples

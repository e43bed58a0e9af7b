#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace support {

/// A path inside the folder of outside cases and data, or nothing when it is absent and the test
/// should skip. CTest passes the folder on from the CMake option of the same name.
inline std::optional<std::filesystem::path> shared_file(const std::filesystem::path& relative) {
  const char* folder = std::getenv("POOLFOLD_SHARED_DIR");
  if (folder == nullptr || *folder == '\0') return std::nullopt;
  const std::filesystem::path path = folder / relative;
  return std::filesystem::exists(path) ? std::optional{path} : std::nullopt;
}

}  // namespace support

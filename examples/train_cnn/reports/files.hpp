#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "support/replace_file.hpp"

namespace cnn {

using examples::check_destination;

/// Afterwards `path` holds either all of `text` or what it held before.
inline void write_text(const std::filesystem::path& path, const std::string& text) {
  examples::replace_file(path, [&](const std::filesystem::path& temporary) {
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(temporary, std::ios::binary);
    file << text;
    file.close();
  });
}

}  // namespace cnn

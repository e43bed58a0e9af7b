#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/input_file.hpp"

namespace multilabel {

/// The lines of a text file, gzipped or not, ended by LF, CRLF or CR.
class LineReader {
 public:
  static constexpr std::size_t longest_line = std::size_t{64} << 20;

  explicit LineReader(const std::filesystem::path& path);

  /// The view lasts until the next call.
  std::optional<std::string_view> next();

  /// Throws std::runtime_error, as "file:line: message".
  [[noreturn]] void fail(const std::string& message) const;

 private:
  /// Drops what was handed out and appends more of the file. False at its end.
  bool refill();

  std::string name_;
  examples::InputFile file_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t number_ = 0;
  bool after_return_ = false;
};

/// Text from a file, in quotes and cut short, for a message.
std::string in_quotes(std::string_view text);

bool equal_ignoring_case(std::string_view a, std::string_view b);

}  // namespace multilabel

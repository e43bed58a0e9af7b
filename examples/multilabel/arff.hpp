// Reads Weka's attribute-relation file format, one row at a time.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "multilabel/lines.hpp"

namespace multilabel {

/// The position of each name in its declaration.
using Positions = std::map<std::string, int, std::less<>>;

struct Attribute {
  enum class Type { numeric, nominal, date, string, relational };

  std::string name;
  Type type = Type::numeric;
  std::vector<std::string> levels{};
  Positions level_positions{};
  /// Empty unless this is a date whose format can be read.
  std::string date_format{};

  /// Other values are checked for their form only, and read as 0.
  bool has_values() const {
    return type == Type::numeric || type == Type::nominal || !date_format.empty();
  }
};

struct Header {
  std::string relation;
  std::vector<Attribute> attributes;
  Positions positions;
};

struct Cell {
  int attribute;
  /// A number, a level's position, or days since 1970; NaN if missing.
  double value;
};

struct Row {
  /// In the order of the attributes. Those that a sparse row omits have the value 0.
  std::vector<Cell> cells;
  double weight = 1;
};

class Scanner;

/// Failures throw std::runtime_error, as "file:line: cause".
class ArffReader {
 public:
  /// Attributes and their levels together.
  static constexpr std::size_t most_declarations = 1'000'000;
  static constexpr std::size_t longest_header = std::size_t{64} << 20;

  /// Reads the header.
  explicit ArffReader(const std::filesystem::path& path);

  const Header& header() const { return header_; }
  /// False at the end of the file.
  bool next(Row& row);
  /// Blames the last line read.
  [[noreturn]] void fail(const std::string& message) const { lines_.fail(message); }

 private:
  /// The next line that is neither blank nor a comment.
  std::optional<std::string_view> next_line();
  void count_declaration();
  Attribute read_attribute(Scanner& scanner);
  void read_dense(Scanner& scanner, Row& row) const;
  void read_sparse(Scanner& scanner, Row& row) const;
  double read_value(Scanner& scanner, const Attribute& attribute) const;

  LineReader lines_;
  Header header_;
  std::size_t declarations_ = 0;
};

}  // namespace multilabel

// From the rows of an ARFF file to matrices of numbers.
#pragma once

#include <filesystem>
#include <limits>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "multilabel/arff.hpp"
#include "multilabel/labels.hpp"
#include "poolfold/association/rows.hpp"

namespace multilabel {

namespace pa = poolfold::association;
using pa::Index;
using Matrix = pa::SparseRows<float>;

/// A numeric attribute or a date, or whether a nominal attribute has one of its levels.
struct Feature {
  std::string attribute;
  std::optional<std::string> level{};

  std::string name() const { return level ? attribute + "=" + *level : attribute; }
};

/// What the columns mean. It goes by name, so it fits any file that has these attributes.
struct Schema {
  std::vector<Feature> features;
  std::vector<std::string> labels;
};

/// Every attribute that is no label becomes features: one for each level of a nominal attribute,
/// but only one for two levels. Those without a numeric meaning are left out, and named in `notes`.
Schema make_schema(const Header& header, std::vector<std::string> labels, std::ostream& notes);

struct Table {
  Schema schema;
  Matrix features;  ///< NaN where a value is missing.
  Matrix labels;

  Index rows() const { return features.rows(); }
  Table take(pa::RowIndices indices) const {
    return {schema, pa::take_rows(features, indices), pa::take_rows(labels, indices)};
  }
};

/// Codes the rows of `arff` by `schema`, a chunk at a time.
class TableReader {
 public:
  static constexpr Index most_entries = 1'000'000'000;

  TableReader(ArffReader& arff, Schema schema);

  /// The next rows; none at the end of the file.
  Table read(Index most_rows = most_entries);
  /// Mentions the missing values and the row weights met so far.
  void write_notes(std::ostream& notes) const;

 private:
  /// Where an attribute's values go.
  struct Route {
    bool is_label = false;
    int column = -1;                 ///< Of a label or a number.
    std::vector<int> level_columns;  ///< Of a nominal feature; -1 for a level without one.
    std::vector<int> all_columns;    ///< Which a missing value leaves unknown.
  };
  class Builder;

  const Attribute& attribute_named(const std::string& name, Route*& route);
  void code(Cell cell, Builder& features, Builder& labels);

  ArffReader* arff_;
  Schema schema_;
  std::vector<Route> routes_;
  std::vector<int> nonzero_when_omitted_;
  Index missing_ = 0;
  Index weighted_ = 0;
};

/// A whole file. It has no labels if nothing names them.
Table read_table(const std::filesystem::path& path, const LabelChoice& choice, std::ostream& notes);

/// Each column's mean over its known values; 0 if it has none.
Eigen::ArrayXf known_means(const Matrix& features);
Matrix with_missing_as(Matrix features, const Eigen::ArrayXf& means);

}  // namespace multilabel
